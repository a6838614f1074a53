// Package flagset is the payload of the reference protocol: the flag state, its deltas and its hash.
// The server and the fleet share it, so that they can only disagree about what was delivered.
package flagset

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Event names, on every transport.
const (
	EventSnapshot = "snapshot"
	EventDelta    = "delta"
)

// Headers of the protocol.
const (
	HeaderClient = "X-Client-Id"
	HeaderCohort = "X-Client-Cohort"
	// HeaderSlots says on a poll or HEAD answer how many more streams the server would take.
	HeaderSlots = "X-Stream-Slots"
	// HeaderIDs says, with [SharedIDs] on a stream's answer, that its event ids are versions of one shared state.
	HeaderIDs = "X-Event-Ids"
	SharedIDs = "shared"
)

// Flags maps each flag's name to its value.
type Flags map[string]string

// Update is an event's data. A snapshot's Flags replace what the client holds; a delta's are laid over it.
type Update struct {
	Version uint64 `json:"version"`
	// Hash is that of the whole state at Version.
	Hash  string `json:"hash"`
	Flags Flags  `json:"flags"`
}

// Message is an event outside SSE: a WebSocket text message, or an element of a poll's answer.
type Message struct {
	Event string          `json:"event"`
	ID    string          `json:"id"`
	Data  json.RawMessage `json:"data"`
}

// Poll is the answer of /flags/poll. Events is empty for a cursor that is current.
type Poll struct {
	Events []Message `json:"events"`
}

// With returns a copy of f with delta laid over it.
func (f Flags) With(delta Flags) Flags {
	next := make(Flags, len(f))
	maps.Copy(next, f)
	maps.Copy(next, delta)
	return next
}

// Hash is the first 16 hex digits of the SHA-256 of a "name=value\n" line per flag, sorted by name.
func (f Flags) Hash() string {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(f)) {
		lines = fmt.Appendf(lines, "%s=%s\n", name, f[name])
	}
	sum := sha256.Sum256(lines)
	return hex.EncodeToString(sum[:8])
}
