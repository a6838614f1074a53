package protocol

import (
	"regexp"
	"strings"

	"stormwatch/internal/protocol/flagset"
)

// Plain is a session of a WebSocket with no protocol above it, which is live from its 101. Each message
// is an event. Only the reference server's have ids: an "id" elsewhere is rarely a version.
type Plain struct{}

// Receive takes one message. The envelope is only skimmed: decoding a large snapshot once for each
// client would swamp a fleet.
func (Plain) Receive(message []byte, to Listener) error {
	envelope := parse(message)
	event := Event{Type: envelope.Get("event").Str, Data: message}
	if event.Type == flagset.EventSnapshot || event.Type == flagset.EventDelta {
		event.ID, event.Data = strings.Clone(envelope.Get("id").String()), raw(envelope.Get("data"))
	}
	to.Event(event)
	if event.ID != "" {
		to.Cursor(event.ID)
	}
	return nil
}

var referenceID = regexp.MustCompile(`^\{"event":"(?:snapshot|delta)","id":"([^"\\]+)"`)

// CursorInHead returns the cursor that the first bytes of a message show, or "", for a reader that keeps no more of it.
func (Plain) CursorInHead(head []byte) string {
	if match := referenceID.FindSubmatch(head); match != nil {
		return string(match[1])
	}
	return ""
}
