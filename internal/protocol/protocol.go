// Package protocol turns a status, headers and bytes into live, refused, cursor and version. It reads no
// clock and does no I/O, so the fleet, which speaks a protocol, and the tap, which only follows it, agree.
package protocol

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"stormwatch/model"
)

// Session reads one connection.
type Session interface {
	// Receive takes what the server sent next: one message of a WebSocket, or any bytes of another
	// transport. After an error it must not be called again.
	Receive(data []byte, to Listener) error
}

// Listener is told what a session's bytes mean.
type Listener interface {
	// Live says that the attempt has become a stream. It may be said again.
	Live()
	// Event passes on what the server has published.
	Event(Event)
	// Cursor says where the client would resume from.
	Cursor(string)
}

// Event is one message of the application, out of its envelope.
type Event struct {
	// ID is empty unless the event has one of its own.
	Type, ID string
	// Data is valid only during the call.
	Data []byte
}

// IsHeartbeat reports whether servers use the event's type for a sign of life that is not news.
func (e Event) IsHeartbeat() bool {
	return slices.Contains([]string{"heartbeat", "keepalive", "keep-alive", "ping", "open"}, strings.ToLower(strings.TrimSpace(e.Type)))
}

// Version returns what the event's data has at a gjson path, or its id if there is no path. It is "" for none.
func (e Event) Version(path string) string {
	switch {
	case e.IsHeartbeat():
		return ""
	case path == "":
		return e.ID
	}
	return model.Plain(gjson.GetBytes(e.Data, path).String())
}
