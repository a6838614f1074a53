package protocol

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Agreement is what a real client has asked for on one connection, and what the handshake has promised.
// A session fills it in after [Session.Track]. A nil Agreement takes no notes.
type Agreement struct {
	// topics holds each subscription under the id by which the client would end it.
	topics map[string]string
	// Denied counts those of Topics that are not held after all: the server refused them, or the client left one that cannot be named.
	Denied int
	// Restored is set if the connection goes on with the subscriptions of an earlier one.
	Restored bool
	// Pinged is set if a client with no known protocol has sent a heartbeat of its own, to which it may expect an answer.
	Pinged bool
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
	joinWord   = regexp.MustCompile(`(?i)subscri|join|listen|watch|follow|addtogroup|\bsub\b`)
	leaveWord  = regexp.MustCompile(`(?i)un(subscri|join|listen|watch|follow|sub\b)|leave`)
	resumeWord = regexp.MustCompile(`(?i)resume|restore|recover`)
	pingWord   = regexp.MustCompile(`(?i)\bping|heart.?beat|keep.?alive`)
	// stompHeartbeat finds the two intervals, in milliseconds, at which one side can send and wants to hear.
	stompHeartbeat = regexp.MustCompile(`^(?:CONNECT|STOMP|CONNECTED)\r?\n(?:.+\n)*?heart-beat:(\d{1,9}),(\d{1,9})`)
)

// call notes a message of a protocol that has no subscriptions of its own, if its name says that it is one.
func (a *Agreement) call(name string, argument gjson.Result) {
	if a == nil {
		return
	}
	topics := listedIn(argument)
	if topics == nil {
		topics = []string{cmp.Or(argument.Str, argument.Get("room").Str, argument.Get("channel").Str)}
	}
	for _, topic := range topics {
		switch {
		case leaveWord.MatchString(name):
			maps.DeleteFunc(a.topics, func(id, _ string) bool { return strings.HasSuffix(id, " "+topic) })
		case joinWord.MatchString(name):
			a.subscribe(name+" "+topic, strings.TrimSpace(name+" "+topic))
		}
	}
}

// listedIn returns the items of an array, or of the longest one in an object. A client that has subscribed to its
// topics one by one may subscribe to them all at once when it comes back.
func listedIn(value gjson.Result) (items []string) {
	value.ForEach(func(_, member gjson.Result) bool {
		if value.IsArray() {
			items = append(items, member.String())
		} else if member.IsArray() || (member.IsObject() && len(member.Raw) < 4096) {
			if inner := listedIn(member); len(inner) > len(items) {
				items = inner
			}
		}
		return len(items) < maxRequests
	})
	return items
}

// PlainFromClient notes a message in no known protocol.
func (a *Agreement) PlainFromClient(message []byte) {
	if a == nil {
		return
	}
	a.stomp(message, true)
	a.Pinged = a.Pinged || matches(pingWord, message)
	items := 1
	if body := parse(message); body.IsObject() {
		items = max(len(listedIn(body)), 1)
	}
	switch name := nameOf(message); {
	case leaveWord.MatchString(name):
		a.Denied += items
	case joinWord.MatchString(name):
		for i := range items {
			a.subscribe(strconv.Itoa(i)+string(message[:min(len(message), 1024)]), name) // the rest may hold a token, and is not shown
		}
	case resumeWord.MatchString(name):
		a.Restored = true
	}
}

// nameOf finds what kind of message this is: by its first word, or in JSON by a key or the value of a usual one.
func nameOf(message []byte) (name string) {
	body := parse(message)
	switch {
	case body.IsArray():
		return body.Get("0").Str
	case !body.IsObject():
		return append(strings.Fields(string(message[:min(len(message), 64)])), "")[0]
	}
	kinds := []string{"type", "action", "op", "event", "method", "command", "cmd"}
	body.ForEach(func(key, value gjson.Result) bool {
		if slices.Contains(kinds, strings.ToLower(key.Str)) && value.Type == gjson.String {
			name = value.Str
			return false
		}
		if joinWord.MatchString(key.Str) || leaveWord.MatchString(key.Str) {
			name = key.Str
		}
		return true
	})
	return name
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
