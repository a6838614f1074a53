// Package follow reads a real client's conversation with its server, without taking part in it. The tap and the
// audit both learn from it when a stream is live, whether it was refused, and its cursors.
package follow

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
)

// Config says what a [Follower] starts from.
type Config struct {
	// Protocol is nil if it is not known.
	Protocol *protocol.Protocol
	// Recognised, if set, lets the first message give an unknown protocol away, and is then told of it.
	Recognised func(*protocol.Protocol)
	// Extensions is the Sec-WebSocket-Extensions of the server's answer.
	Extensions  string
	VersionPath string
	// Thorough also keeps the [protocol.Agreement], and reads every message of a plain WebSocket.
	Thorough bool
	// AfterGrace is called when there is news that no bytes brought: a subscription has gone unrefused for long enough.
	AfterGrace func()
}

// Follower reads one stream. It only notes what it hears, and its owner takes the news under the owner's own
// lock. So the client's side never waits for a relay that is stuck writing to the same client.
type Follower struct {
	config Config

	mu sync.Mutex
	// protocol and session are nil until one is known.
	protocol  *protocol.Protocol
	session   protocol.Session
	agreement *protocol.Agreement
	news      News
	grace     *time.Timer
	down, up  ws.Reader
	// undecided is set until the first message, and stopped once the bytes could not be read.
	undecided, stopped bool
	// upgraded is set when Socket.IO has moved from long-polling to this WebSocket.
	upgraded, clientClosed bool
}

// News is what a follower has heard since it was last asked.
type News struct {
	Live    bool
	Refusal *protocol.Refusal
	// Unreadable says why no more will be heard.
	Unreadable error
	// Cursor is the latest that the server gave, and Presented the one that the client resumes from.
	Cursor, Presented, Version string
	// Events counts the application's messages.
	Events int
	// CloseCode is that of the server's close frame, or 0.
	CloseCode int
}

var errNothingToFollow = errors.New("a plain WebSocket, whose messages are not read")

// New returns a follower for a stream that has carried nothing yet.
func New(config Config) *Follower {
	f := &Follower{config: config, undecided: config.Protocol == nil && config.Recognised != nil}
	f.down.Inflater, f.up.Inflater = ws.NewInflaters(config.Extensions)
	if config.Thorough {
		f.agreement = &protocol.Agreement{}
	}
	if config.Protocol != nil {
		f.begin(config.Protocol)
	}
	return f
}

func (f *Follower) begin(p *protocol.Protocol) {
	f.protocol, f.session = p, p.New(nil, nil)
	f.session.Track(f.agreement)
	f.down.InParts, f.up.InParts = p.ByteStream, p.ByteStream
}

// Protocol returns the one that is followed, or nil.
func (f *Follower) Protocol() *protocol.Protocol {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.protocol
}

// Take returns what has been heard, and forgets it.
func (f *Follower) Take() (news News) {
	f.mu.Lock()
	defer f.mu.Unlock()
	news, f.news = f.news, News{}
	return news
}

// Agreement shows a thorough follower's notes to read, which must not keep them.
func (f *Follower) Agreement(read func(*protocol.Agreement)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	read(f.agreement)
}

// Upgraded reports whether a Socket.IO client has moved from long-polling to this WebSocket.
func (f *Follower) Upgraded() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.upgraded
}

// ClientClosed reports whether the client has sent a close frame.
func (f *Follower) ClientClosed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.clientClosed
}

// Continue takes over the session of a follower that will be given no more.
func (f *Follower) Continue(from *Follower) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.session = from.session
}

// Stop cancels any call of AfterGrace.
func (f *Follower) Stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopGrace()
}

func (f *Follower) stopGrace() {
	if f.grace != nil {
		f.grace.Stop()
		f.grace = nil
	}
}

// listener is the protocol.Client of a session that only follows. It is called with the follower's lock held.
type listener struct{ *Follower }

func (l listener) Live() { l.news.Live = l.news.Live || l.news.Refusal == nil }

func (l listener) Joined() {
	if l.grace != nil || l.config.AfterGrace == nil {
		return
	}
	l.grace = time.AfterFunc(protocol.JoinGrace, func() {
		l.mu.Lock()
		if l.grace != nil {
			l.Live()
		}
		l.mu.Unlock()
		l.config.AfterGrace()
	})
}

func (l listener) Refused(r protocol.Refusal) {
	if l.stopGrace(); l.news.Refusal == nil {
		r.Reason = protocol.Redact(r.Reason)
		l.news.Refusal = &r
	}
}

func (l listener) Event(e protocol.Event) {
	l.news.Events++
	l.news.Version = cmp.Or(e.Version(l.config.VersionPath), l.news.Version)
}

func (l listener) Cursor(cursor string)        { l.news.Cursor = cursor }
func (l listener) Presented(cursor string)     { l.news.Presented = cursor }
func (listener) Send([]byte)                   {}
func (listener) Heartbeats(_, _ time.Duration) {}
