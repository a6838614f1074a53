package policy

import (
	"strings"
	"testing"
	"time"

	"stormwatch/model/observe"
)

func TestLibrariesDifferOnWhatIsSaidInsideASocket(t *testing.T) {
	closedWith := func(code int) Event { return Event{Kind: Ended, Outcome: observe.Closed, CloseCode: code} }
	denied := Event{Kind: Refused, Outcome: observe.Rejected, Status: 101, Within: AtSubscription, Fatal: true}
	busy := Event{Kind: Refused, Outcome: observe.Shed, Status: 101, Within: AtConnect}
	noAnswer, cutShort := Event{Kind: Refused, Outcome: observe.Failed}, Event{Kind: Refused, Outcome: observe.Failed, Status: 101, Connected: true}
	const s = time.Second
	for _, c := range []struct {
		profile string
		events  []Event
		want    []time.Duration
	}{
		{"graphql-ws added_delay=0s", []Event{closedWith(1000), closedWith(1001), closedWith(1011)}, []time.Duration{0, s, stops}},
		{"graphql-ws added_delay=0s", []Event{closedWith(1012), noAnswer}, []time.Duration{s, stops}},
		{"graphql-ws added_delay=0s", []Event{{Kind: Refused, Outcome: observe.Failed, Fatal: true, NewToken: true}}, []time.Duration{s}},
		{"phoenix", []Event{denied, denied, denied, denied, denied}, []time.Duration{s, 2 * s, 5 * s, 10 * s, 10 * s}},
		{"phoenix", []Event{{Kind: Ended, Outcome: observe.Closed, Within: AtCompletion}}, []time.Duration{stops}},
		{"fixed", []Event{busy, denied}, []time.Duration{s, stops}},
		{"mqtt.js", []Event{closedWith(1011), busy}, []time.Duration{s, stops}},
		{"signalr", []Event{noAnswer}, []time.Duration{stops}},
		{"signalr", []Event{closedWith(1000), noAnswer, cutShort, noAnswer}, []time.Duration{0, 2 * s, 0, 2 * s}},
		{"fixed stop_on_codes=1000,4400..4499", []Event{closedWith(1001), closedWith(4500), closedWith(4499)}, []time.Duration{s, s, stops}},
	} {
		client := clientOf(t, c.profile)
		for i, e := range c.events {
			if got := client.after(e); got != c.want[i] {
				t.Errorf("%s, event %d (%+v): waits %s, want %s", c.profile, i, e, got, c.want[i])
			}
		}
	}
}

func TestBadCloseCodesAreRefused(t *testing.T) {
	for _, text := range []string{"999", "5000", "4500..4400", "1000-1002", "normal"} {
		if err := new(Profile).Set("stop_on_codes", text); err == nil || !strings.Contains(err.Error(), "4400..4499") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
