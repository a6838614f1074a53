package fleet

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// idleFleet makes clients that never run, to draw delays from.
func idleFleet(t *testing.T, clients int, profile string, seed uint64) []*client {
	t.Helper()
	config := configFor(t, "http://127.0.0.1:0", clients, profile)
	config.Seed = &seed
	f, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return f.cohorts[0].members
}

// nextDelay is the wait after one more failure, whatever the limit on attempts.
func nextDelay(c *client) time.Duration {
	p := *c.profile()
	p.MaxAttempts = 0
	return p.Next(&c.retry, policy.Event{Kind: policy.Refused, Outcome: observe.Failed}, 0, &c.rng).At
}

// delaysOf returns each retry's delays, in seconds, in the order of the clients.
func delaysOf(clients []*client, retries int) [][]float64 {
	delays := make([][]float64, retries)
	for _, c := range clients {
		for n := range delays {
			delays[n] = append(delays[n], nextDelay(c).Seconds())
		}
	}
	return delays
}

func TestABaseRangeIsDrawnOncePerClient(t *testing.T) {
	delays := delaysOf(idleFleet(t, 50, "reconnecting-websocket", 1), 2)
	for i, first := range delays[0] {
		if math.Abs(delays[1][i]-1.3*first) > 1e-6 {
			t.Fatalf("%vs is followed by %vs", first, delays[1][i])
		}
	}
}

func TestASeedRepeatsTheDelays(t *testing.T) {
	draw := func(seed uint64) [][]float64 { return delaysOf(idleFleet(t, 20, policy.DefaultProfile, seed), 5) }
	if first := draw(0); !reflect.DeepEqual(first, draw(0)) || reflect.DeepEqual(first, draw(1)) {
		t.Error("the delays do not follow from the seed")
	}
}

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	clean, err := ParseCohort("name=a,clients=5,profile=r3labs-sse,jitter=0.2,retry_on=429 529,reset_after=never,retry_after=honour,resume=false", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	typed, err := ParseCohort(" Jitter = ±20% , NAME = a, Retry-On=[429, 529], Clients= 5,Reset-After=Never, retry_after=Honor,resume=No,",
		" R3labs/SSE ", []string{"jitter=full"})
	if err != nil || !reflect.DeepEqual(typed, clean) {
		t.Errorf("got %+v, %v; want %+v", typed, err, clean)
	}
}

func TestBadSettingsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"clients=1,base=500":         "base: duration 500 has no unit",
		"clients=1,bse=1s":           `unknown profile key "bse": did you mean base?`,
		"clients=1,jitter=half":      "not none, full, equal, decorrelated or a share",
		"clients=1,multiplier=NaN":   "not a number from 1 to 1000",
		"clients=1,retry_on=200":     "not a status from 400 to 599",
		"clients=1,steps=":           "the list is empty",
		"clients=1,poll_interval=0s": "longer than 0s",
		"clients=1,ceiling=100h":     "longer than a day",
		"clients=1,on_close=maybe":   "not one of retry, stop",
		"clients=1,profile=fast":     `unknown profile "fast": use recommended,`,
		"clients=1,name=a b":         "letters, digits",
		"clients=many":               "clients: \"many\" is not a count",
		"name=a":                     "cohort a has 0 clients",
		"legacy:100":                 "write it like name=legacy",
	} {
		if _, err := ParseCohort(text, policy.DefaultProfile, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestBaseReplacesSteps(t *testing.T) {
	if got := delaysOf(idleFleet(t, 1, "phoenix base=7s", 1), 1)[0][0]; got != (7 * time.Second).Seconds() {
		t.Errorf("the first delay is %vs", got)
	}
}
