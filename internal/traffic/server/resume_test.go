package server

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/testkit/streamtest"
)

func poll(t *testing.T, url string, headers ...string) (names []string) {
	t.Helper()
	var answer flagset.Poll
	if err := json.NewDecoder(streamtest.Get(t, url, headers...).Body).Decode(&answer); err != nil || answer.Events == nil {
		t.Fatalf("poll: %+v, %v", answer, err)
	}
	for _, e := range answer.Events {
		names = append(names, e.Event+" "+e.ID)
	}
	return names
}

func TestEveryTransportResumesAlike(t *testing.T) {
	for cursor, want := range map[string][]string{
		"":                        {"snapshot 6"},
		"2":                       {"snapshot 6"},
		"3":                       {"delta 4", "delta 5", "delta 6"},
		"5":                       {"delta 6"},
		"6":                       nil,
		"7":                       {"snapshot 6"},
		"-1":                      {"snapshot 6"},
		"1712:0":                  {"snapshot 6"},
		"99999999999999999999999": {"snapshot 6"},
	} {
		t.Run("cursor "+cursor, func(t *testing.T) {
			t.Parallel()
			in := start(t, "retain=3")
			in.publish(5)
			if got := poll(t, in.url+"/flags/poll?cursor="+cursor); !slices.Equal(got, want) {
				t.Errorf("a poll got %q, want %q", got, want)
			}
			stream, socket := in.open("Last-Event-ID: "+cursor), streamtest.Dial(t, in.url+"/flags/ws?cursor="+cursor)
			in.publish(1)
			for _, name := range append(want, "delta 7") {
				wantEvents(t, stream, name)
				var message flagset.Message
				if err := json.Unmarshal([]byte(streamtest.Message(t, socket)), &message); err != nil || message.Event+" "+message.ID != name {
					t.Errorf("a WebSocket got %s %s (%v), want %s", message.Event, message.ID, err, name)
				}
			}
		})
	}
}

func TestTheHeaderOutranksTheQuery(t *testing.T) {
	in := start(t)
	in.publish(2)
	if got := poll(t, in.url+"/flags/poll?cursor=1", "Last-Event-ID: 2"); !slices.Equal(got, []string{"delta 3"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnExpiredCursorCanGet410AndHoldsNoSlot(t *testing.T) {
	in := start(t, "retain=1", "refuse_expired=true", "max_streams=1")
	in.publish(2)
	for _, path := range []string{"/flags/stream", "/flags/poll"} {
		wantStatus(t, streamtest.Get(t, in.url+path, "Last-Event-ID: 1"), http.StatusGone)
	}
	wantEvents(t, in.open("Last-Event-ID: 9"), "snapshot 3")
	in.wantMetric("streams_accepted_total", 1)
}

func TestInstancesOfOneOriginDeliverTheSameStateWhateverIsRetained(t *testing.T) {
	config := configured(t, "flags=10000", "retain=0")
	config.Origin = NewOrigin(config)
	a, b := startWith(t, config), startWith(t, config)
	stream := b.open()
	_, held := next(t, stream)
	a.publish(3)
	for range 3 {
		name, delta := next(t, stream)
		held.Flags = held.Flags.With(delta.Flags)
		if !strings.HasPrefix(name, "delta") || held.Flags.Hash() != delta.Hash {
			t.Fatalf("after %s the client holds %s, and the server %s", name, held.Flags.Hash(), delta.Hash)
		}
	}
	b.wantMetric(`flags_version{hash="`+held.Flags.Hash()+`"}`, 4)

	apart := start(t, "flags=10000")
	apart.publish(3)
	apart.wantMetric(`flags_version{hash="`+held.Flags.Hash()+`"}`, 4)
}

func TestBrokenReplayLeavesAClientOnTheRightVersionWithTheWrongState(t *testing.T) {
	in := start(t, "break=replay")
	_, held := next(t, in.open())
	in.publish(1)
	stream := in.open("Last-Event-ID: 1")
	in.publish(1)
	name, delta := next(t, stream)
	if name != "delta 3" || held.Flags.With(delta.Flags).Hash() == delta.Hash {
		t.Errorf("got %s, and the hashes agree: %t", name, held.Flags.With(delta.Flags).Hash() == delta.Hash)
	}
}

func TestAThousandResyncsCostOneOriginRead(t *testing.T) {
	for setting, want := range map[string]float64{"cache_ttl=1h": 1, "break=cache": 1000} {
		in := start(t, setting)
		var polls sync.WaitGroup
		for range 1000 {
			polls.Go(func() {
				answer, err := streamtest.Try(t, streamtest.Client, http.MethodGet, in.url+"/flags/poll")
				if err != nil {
					t.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, answer.Body)
			})
		}
		polls.Wait()
		in.wantMetric("polls_total", 1000)
		in.wantMetric("origin_reads_total", want)
	}
}

func TestHeartbeatsCarryNoVersion(t *testing.T) {
	in := start(t, "heartbeat=10ms")
	in.open("Last-Event-ID: 1").Expect(": heartbeat\n\n: heartbeat\n\n")
	if got := streamtest.Message(t, streamtest.Dial(t, in.url+"/flags/ws?cursor=1")); got != `{"event":"heartbeat"}` {
		t.Errorf("got %s", got)
	}
}
