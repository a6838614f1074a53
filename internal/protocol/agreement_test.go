package protocol

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAFollowedSessionKeepsWhatIsStillSubscribed(t *testing.T) {
	// Messages that start with < are the server's.
	for name, messages := range map[string][]string{
		"mqtt":        {"\x82\x0a\x00\x01\x00\x01a\x00\x00\x01b\x01", "\xa2\x05\x00\x02\x00\x01b"},
		"nats":        {"SUB a 1\r\nSUB b workers 2\r\nSUB _INBOX.x 3\r\n", "UNSUB 2\r\n"},
		"phoenix":     {`["1","1","a","phx_join",{}]`, `["2","2","b","phx_join",{}]`, `["2","3","b","phx_leave",{}]`},
		"centrifugo":  {`{"id":2,"subscribe":{"channel":"a"}}` + "\n" + `{"id":3,"subscribe":{"channel":"b"}}`, `{"id":4,"unsubscribe":{"channel":"b"}}`},
		"actioncable": {`{"command":"subscribe","identifier":"{\"channel\":\"a\"}"}`, `{"command":"message","identifier":"{\"channel\":\"b\"}"}`},
		"graphql-ws": {
			`{"id":"1","type":"subscribe","payload":{"query":"a"}}`, `{"id":"2","type":"subscribe","payload":{"query":"{me}"}}`, `<{"id":"2","type":"complete"}`,
		},
		"socket.io": {"40", `42["join",["a","b"]]`, `42["typing","c"]`, `42["leave","b"]`},
		"signalr":   {`{"type":1,"target":"JoinGroup","arguments":["a"]}` + recordEnd + `{"type":1,"target":"Send","arguments":["b"]}` + recordEnd},
	} {
		p, _ := Lookup(name)
		session, notes := p.New(nil, nil), &Agreement{}
		session.Track(notes)
		for _, message := range messages {
			if text, fromServer := strings.CutPrefix(message, "<"); fromServer {
				_ = session.Receive([]byte(text), &transcript{})
			} else if err := session.Follow([]byte(message), &transcript{}); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		if topics := notes.Topics(); len(topics) != 1 || !slices.Contains(strings.Fields(topics[0]), "a") {
			t.Errorf("%s: %q", name, topics)
		}
	}
}

func TestSubscriptionsInNoKnownProtocol(t *testing.T) {
	for message, want := range map[string]int{
		`{"type":"subscribe","channel":"a"}`: 1, `{"op":"SUB"}`: 1, `{"subscribe":["a"]}`: 1, `["join","a"]`: 1, "SUBSCRIBE\nid:1\n\n\x00": 1,
		`{"method":"SUBSCRIBE","params":["a","b","c"]}`: 3, `{"type":"auth","subscriberId":7}`: 0,
		`{"type":"chat","text":"please subscribe"}`: 0, `{"type":"unsubscribe"}`: 0, "ping": 0, "": 0,
	} {
		var notes Agreement
		if notes.PlainFromClient([]byte(message)); len(notes.Topics()) != want {
			t.Errorf("%q: %q", message, notes.Topics())
		}
	}
}

func TestSTOMPAgreesOnTheSlowerHeartbeat(t *testing.T) {
	for offer, want := range map[string]time.Duration{"10000,0": 10 * time.Second, "1000,0": 4 * time.Second, "0,5000": 0} {
		var notes Agreement
		notes.PlainFromClient([]byte("CONNECT\naccept-version:1.2\nheart-beat:0,4000\n\n\x00"))
		notes.PlainFromServer([]byte("CONNECTED\r\nheart-beat:" + offer + "\r\n\r\n\x00"))
		if beat := notes.Heartbeat; beat.Declared != (want > 0) || beat.DeadAfter != 3*want {
			t.Errorf("%s: %+v", offer, beat)
		}
	}
}
