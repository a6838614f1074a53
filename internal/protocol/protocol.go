// Package protocol turns a status, headers and bytes into live, refused, cursor and version. It reads no
// clock and does no I/O, so the fleet, which speaks a protocol, and the tap, which only follows it, agree.
package protocol

import (
	"slices"
	"strings"
	"time"

	"stormwatch/model"
)

// Protocol is one that runs above WebSocket or TCP. A new one is a file and a line in [known].
type Protocol struct {
	// Name is what --protocol takes, and Title what its makers call it.
	Name, Title string
	// Profile names the built-in profile of its usual client, if there is one.
	Profile string
	// Subprotocol is offered in the WebSocket handshake.
	Subprotocol string
	// Path is for a URL that has none, and Query is what the URL must have.
	Path, Query string
	// Binary sends binary frames. ByteStream says that frames mean nothing: messages may span or share them.
	Binary, ByteStream bool
	// Topic says what a client must subscribe to, such as "a channel". It is empty if it need not.
	Topic string
	// TokenKey is where a token goes in the connect payload. It is empty for one that goes in a header.
	TokenKey string
	// HasToken is set if the protocol's own messages have a place for one.
	HasToken bool
	// TokenInQuery sends it as ?token=. SendsOrigin is for servers that refuse a request with no Origin.
	TokenInQuery, SendsOrigin bool
	// Negotiate, if set, is a request that comes before each WebSocket.
	Negotiate *Negotiation
	// VersionPath is where the payload has the version, unless the user says otherwise.
	VersionPath string
	// Shed, if set, is how a server says "later" inside an open socket.
	Shed *Shed

	// New begins a session. previous is the same client's last one, to resume from, or nil.
	New func(options *Options, previous Session) Session
	// check, if set, says what is wrong with options.
	check func(*Options) error
	// closed, if set, reads the protocol's own close codes.
	closed func(code int, refusal *Refusal)
	signs  signs
}

// Shed is an in-band refusal that asks a client to come back.
type Shed struct {
	// Answer returns what to send, given the client's first message, before a close frame with Code.
	Answer func(first []byte) []byte
	Code   int
	// ServerFirst is set if the client sends nothing before the answer.
	ServerFirst bool
	// Strands is set if well-known clients take even this for final, though they retry a 503.
	Strands bool
}

// Options are what a client says of itself. A session without any only follows a real client.
type Options struct {
	ClientID  string
	Subscribe []string
	// Payload is a JSON object for the protocol's connect message, or empty.
	Payload        string
	User, Password string
	Token          string
	// Resumes is set for a client that asks for what it missed.
	Resumes bool
}

// Session reads one connection. What it is given is a whole WebSocket message or, for a stream of
// bytes, any part. After an error it must not be given more.
type Session interface {
	// Open says what the client says first.
	Open(to Client)
	// Receive takes what the server sent.
	Receive(data []byte, to Client) error
	// Follow takes what a real client sent, in a session that has no options.
	Follow(data []byte, to Client) error
	// Ping sends the heartbeat that Client.Heartbeats asked for.
	Ping(to Client)
	// Track has a session that follows keep notes.
	Track(notes *Agreement)
}

// Resubscriber is a test client's session that can ask again, on the same socket, for what was refused or revoked.
type Resubscriber interface {
	Resubscribe(to Client)
}

// Client is the owner of a session. One that only follows ignores Send and Heartbeats.
type Client interface {
	Listener
	// Joined says that no confirmation need come: the attempt is live unless it is refused within [JoinGrace].
	Joined()
	// Refused ends the attempt, or the stream if it was live. The socket may stay open.
	Refused(Refusal)
	// Presented gives the cursor that a real client resumes from.
	Presented(cursor string)
	Send(message []byte)
	// Heartbeats asks for a Ping at an interval, and gives the silence that means a dead server. 0 is none.
	// It is called at the point where the protocol's own library counts itself as connected.
	Heartbeats(every, timeout time.Duration)
}

// JoinGrace is how long a server gets to refuse a subscription that it would not confirm.
const JoinGrace = time.Second

// pingInterval is for a protocol that leaves it to the client. It is within common idle limits.
const pingInterval = 25 * time.Second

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
	ID string
	// Type and Data are valid only during the call.
	Type string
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
	return model.Plain(strings.Clone(parse(e.Data).Get(path).String()))
}
