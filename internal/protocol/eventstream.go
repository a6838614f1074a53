package protocol

import (
	"time"

	"stormwatch/internal/protocol/sse"
)

// EventStream is a session of server-sent events. It is live from its first content, of which a comment
// is enough; until then it may be a shed with retry:.
type EventStream struct{ sse.Parser }

// Receive takes the stream's next bytes. After an error it must not be called again.
func (s *EventStream) Receive(chunk []byte, to Listener) error {
	previous, _ := s.LastID()
	err := s.Feed(chunk, func(e sse.Event) {
		// An id that is only carried over may be a heartbeat's, and is no new version.
		event := Event{Type: e.Type, Data: e.Data}
		if e.ID != previous {
			event.ID, previous = e.ID, e.ID
		}
		to.Event(event)
	})
	if s.HasContent() {
		to.Live()
	}
	if id, ok := s.LastID(); ok {
		to.Cursor(id)
	}
	return err
}

// Shed reports whether a stream that ends cleanly here was a shed with retry:, and the wait that it asked for.
func (s *EventStream) Shed() (wait time.Duration, shed bool) {
	wait, asked := s.Retry()
	return wait, asked && !s.HasContent()
}
