package fleet

import (
	"cmp"
	"encoding/json"
	"hash/maphash"
	"sync"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/model"
)

// held is what a client has made of the events that it got.
type held struct {
	cursor, version string
	// flags is nil unless the server speaks the reference protocol.
	flags *state
}

func (h *held) hash() string {
	if h.flags == nil {
		return ""
	}
	return h.flags.hash
}

// Live implements protocol.Listener for a poll, which is no stream.
func (c *client) Live() {}

// Cursor implements protocol.Listener.
func (c *client) Cursor(cursor string) { c.cursor = cursor }

// Event implements protocol.Listener, for every transport.
func (c *client) Event(e protocol.Event) {
	path := c.fleet.config.VersionPath
	c.version = cmp.Or(e.Version(path), c.version)
	switch {
	case path != "":
	case e.Type == flagset.EventSnapshot:
		c.take(nil, e.Data)
	case e.Type == flagset.EventDelta && c.rng.Float64() >= float64(c.profile().SkipDeltas):
		c.take(c.flags, e.Data)
	}
}

// take lays an update over a state. One that cannot be read leaves the old flags under the new version,
// which is what divergence is.
func (c *client) take(base *state, update []byte) {
	if next := c.fleet.states.after(base, update); next != nil {
		c.flags = next
	} else if c.flags != nil {
		c.lastError = "the update to version " + model.Plain(c.version) + " cannot be read"
	}
}

// state is a set of flags with its hash. It never changes, so any number of clients can hold one.
type state struct {
	flags flagset.Flags
	hash  string
}

// stateCache lets clients that lay the same bytes over the same flags share the work and the result.
type stateCache struct {
	mu sync.Mutex
	// recent becomes old, and old is let go, when recent weighs more than stateCacheBytes.
	recent, old map[step]*state
	weight      int
}

const stateCacheBytes = 32 << 20

// step names an update applied to a state, by the hashes of both.
type step struct {
	from   string
	update uint64
}

var updateSeed = maphash.MakeSeed()

// after returns base with update laid over it, or nil if update is not a flagset.Update.
func (s *stateCache) after(base *state, update []byte) *state {
	if base == nil {
		base = &state{}
	}
	key := step{base.hash, maphash.Bytes(updateSeed, update)}
	s.mu.Lock()
	defer s.mu.Unlock() // held while decoding, so that a storm's clients wait for one result
	next, known := s.recent[key]
	if known {
		return next
	}
	if next, known = s.old[key]; !known {
		next = base.with(update)
	}
	if s.recent == nil || s.weight > stateCacheBytes {
		s.recent, s.old, s.weight = map[step]*state{}, s.recent, 0
	}
	s.recent[key] = next
	const perEntry, perFlag = 8 << 10, 64 // the first also bounds the number of entries
	s.weight += perEntry
	if next != nil {
		s.weight += len(update) + perFlag*len(next.flags)
	}
	return next
}

func (s *state) with(data []byte) *state {
	var update flagset.Update
	if json.Unmarshal(data, &update) != nil || update.Hash == "" {
		return nil
	}
	flags := s.flags.With(update.Flags)
	return &state{flags, flags.Hash()}
}
