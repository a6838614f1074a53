package protocol

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Agreement is what a real client has asked for on one connection, and what the handshake has promised.
// A session fills it in after [Session.Track]. A nil Agreement takes no notes.
type Agreement struct {
	// topics holds each subscription under the id by which the client would end it.
	topics map[string]string
	// Denied counts those of Topics that are not held after all: the server refused them, or the client left one that cannot be named.
	Denied int
	// Restored is set if the server says that it has kept the subscriptions of an earlier connection.
	Restored bool
	// Leaving is set once the client has said goodbye, though the server may be the first to close the connection.
	Leaving   bool
	Heartbeat Heartbeat
	// wanted is the heartbeat that a STOMP client has asked for.
	wanted time.Duration
}

// Heartbeat is what a handshake declares about signs of life.
type Heartbeat struct {
	// Declared with no interval means that heartbeats were switched off.
	Declared bool
	Every    time.Duration
	// DeadAfter is the silence after which the client can know that the link is dead.
	DeadAfter time.Duration
	// FromClient is set if the client must send something in each interval, without being asked.
	FromClient bool
}

// Topics lists what the client is subscribed to. A topic that it has asked for twice over is there twice.
func (a *Agreement) Topics() []string { return slices.Sorted(maps.Values(a.topics)) }

func (a *Agreement) subscribe(id, topic string) {
	if a == nil || len(a.topics) >= maxRequests {
		return
	}
	if a.topics == nil {
		a.topics = map[string]string{}
	}
	a.topics[strings.Clone(id)] = strings.Clone(topic)
}

func (a *Agreement) unsubscribe(id string) {
	if a != nil {
		delete(a.topics, id)
	}
}

// confirm notes a subscription that only the server's answer has shown.
func (a *Agreement) confirm() {
	if a != nil && len(a.topics) == 0 {
		a.subscribe("", "its channel")
	}
}

func (a *Agreement) leave() {
	if a != nil {
		a.Leaving = true
	}
}

func (a *Agreement) deny() {
	if a != nil {
		a.Denied++
	}
}

func (a *Agreement) restore(restored bool) {
	if a != nil {
		a.Restored = a.Restored || restored
	}
}

func (a *Agreement) declare(h Heartbeat) {
	if a != nil {
		a.Heartbeat = h
		a.Heartbeat.Declared = true
	}
}

var (
	joinWord  = regexp.MustCompile(`(?i)subscri|join|listen|watch|follow|addtogroup|\bsub\b`)
	leaveWord = regexp.MustCompile(`(?i)un(subscri|join|listen|watch|follow|sub\b)|leave`)
	// stompHeartbeat finds the two intervals, in milliseconds, at which one side can send and wants to hear.
	stompHeartbeat = regexp.MustCompile(`^(?:CONNECT|STOMP|CONNECTED)\r?\n(?:.+\n)*?heart-beat:(\d{1,9}),(\d{1,9})`)
)

// call notes a message of a protocol that has no subscriptions of its own, if its name says that it is one.
func (a *Agreement) call(name, topic string) {
	switch {
	case a == nil:
	case leaveWord.MatchString(name):
		for id := range a.topics {
			if strings.HasSuffix(id, " "+topic) {
				delete(a.topics, id)
			}
		}
	case joinWord.MatchString(name):
		a.subscribe(name+" "+topic, strings.TrimSpace(name+" "+topic))
	}
}

// PlainFromClient notes a message in no known protocol. Its name is the value of a usual key, or its first word.
func (a *Agreement) PlainFromClient(message []byte) {
	if a == nil {
		return
	}
	a.stomp(message, true)
	name, _, _ := strings.Cut(strings.Join(strings.Fields(string(message[:min(len(message), 64)])), " "), " ")
	if body := parse(message); body.IsObject() || body.IsArray() {
		name = body.Get("0").Str
		for key, value := range body.Map() {
			if slices.Contains([]string{"type", "action", "op", "event", "method", "command", "cmd"}, strings.ToLower(key)) {
				key = value.Str
			}
			if joinWord.MatchString(key) || leaveWord.MatchString(key) {
				name = max(name, key)
			}
		}
	}
	switch {
	case leaveWord.MatchString(name):
		a.Denied++
	case joinWord.MatchString(name):
		a.subscribe(string(message[:min(len(message), 1024)]), name) // the rest may hold a token
	}
}

// PlainFromServer notes a message in no known protocol.
func (a *Agreement) PlainFromServer(message []byte) {
	if a != nil {
		a.stomp(message, false)
	}
}

// stomp reads STOMP's two offers of a heartbeat. The server sends at the slower of them, if neither is 0.
func (a *Agreement) stomp(message []byte, fromClient bool) {
	offer := stompHeartbeat.FindSubmatch(message[:min(len(message), 4096)])
	if offer == nil {
		return
	}
	milliseconds := func(text []byte) time.Duration {
		n, _ := strconv.Atoi(string(text))
		return time.Duration(n) * time.Millisecond
	}
	if fromClient {
		a.wanted = milliseconds(offer[2])
	} else if wanted, sent := a.wanted, milliseconds(offer[1]); wanted > 0 && sent > 0 {
		a.declare(Heartbeat{Every: max(wanted, sent), DeadAfter: 3 * max(wanted, sent)})
	}
}
