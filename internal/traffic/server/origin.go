package server

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/sse"
)

// liveBacklog is how many deltas an open stream may fall behind before it needs a snapshot, whatever Retain is.
const liveBacklog = 1000

// Origin owns the flags and their one sequence of versions, as a database would. The state at a version
// depends only on the number of flags, so separate processes agree too.
type Origin struct {
	mu    sync.Mutex
	flags flagset.Flags
	head  head
	// log holds the latest deltas, oldest first. Readers keep slices of it, so it is only appended to.
	log  []*event
	keep int
}

// head is the newest version. Knowing it costs no read, as a database's change notification does not.
type head struct {
	version uint64
	hash    string
	// superseded is closed by the next publish.
	superseded chan struct{}
}

// NewOrigin returns an origin at version 1, with the flags and retention of a valid config.
func NewOrigin(config Config) *Origin {
	o := &Origin{flags: make(flagset.Flags, config.Flags), keep: max(config.Retain, liveBacklog)}
	for i := range config.Flags {
		o.flags[flagName(i)] = flagValue(1)
	}
	o.head = head{1, o.flags.Hash(), make(chan struct{})}
	return o
}

func flagName(i int) string { return fmt.Sprintf("flag-%05d", i) }

// flagValue never repeats, so a client that misses a delta cannot end on the right hash by chance.
func flagValue(version uint64) string { return fmt.Sprintf("variant-%08d", version) }

// Publish changes the next flag in turn, for every instance.
func (o *Origin) Publish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	previous := o.head
	version := previous.version + 1
	name := flagName(int((version - 2) % uint64(len(o.flags))))
	o.flags[name] = flagValue(version)
	o.head = head{version, o.flags.Hash(), make(chan struct{})}
	o.log = append(o.log, newEvent(flagset.EventDelta, o.head, flagset.Flags{name: o.flags[name]}))
	o.log = o.log[max(len(o.log)-o.keep, 0):]
	close(previous.superseded)
}

func (o *Origin) latest() head {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.head
}

// read is the expensive call that the cache exists to spare.
func (o *Origin) read() *state {
	o.mu.Lock()
	defer o.mu.Unlock()
	return &state{head: o.head, snapshot: newEvent(flagset.EventSnapshot, o.head, o.flags), deltas: o.log}
}

// state is one read of the origin. It never changes.
type state struct {
	head
	snapshot *event
	deltas   []*event
}

// since returns what brings a client from cursor to this state: the deltas, if it is at most reach
// versions back, and otherwise the snapshot. Cursor 0 is none.
func (s *state) since(cursor uint64, reach int) (events []*event, expired bool) {
	if cursor == 0 || cursor > s.version {
		return []*event{s.snapshot}, false
	}
	missed := s.version - cursor
	if missed > uint64(min(reach, len(s.deltas))) {
		return []*event{s.snapshot}, true
	}
	return s.deltas[len(s.deltas)-int(missed):], false
}

// event is serialised once, however many clients get it.
type event struct {
	sse []byte
	// message is a flagset.Message, for WebSocket and polls.
	message []byte
}

func newEvent(name string, at head, flags flagset.Flags) *event {
	id := strconv.FormatUint(at.version, 10)
	data, _ := json.Marshal(flagset.Update{Version: at.version, Hash: at.hash, Flags: flags}) // strings and numbers always encode
	message, _ := json.Marshal(flagset.Message{Event: name, ID: id, Data: data})
	return &event{sse: sse.AppendEvent(nil, name, id, data), message: message}
}

var heartbeat = &event{sse: sse.AppendComment(nil, "heartbeat"), message: []byte(`{"event":"heartbeat"}`)}
