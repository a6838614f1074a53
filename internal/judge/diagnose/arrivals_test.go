package diagnose_test

import (
	"encoding/csv"
	"os"
	"strconv"
	"strings"
	"testing"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

// The wanted findings follow from each library's own policy. A fixed delay that queueing has blurred
// cannot be told from narrow jitter in one drop, so both are undecided.
func TestRealArrivalLogs(t *testing.T) {
	for name, want := range map[string]string{
		"chromium-drop":                    "lockstep",
		"chromium-503":                     "lockstep stranded",
		"eventsource-drop":                 "lockstep",
		"eventsource-503":                  "lockstep stranded",
		"fetch-event-source-503":           "narrow-jitter? no-backoff retry-after-ignored",
		"fetch-event-source-eof":           "stranded",
		"launchdarkly-drop":                "narrow-jitter?",
		"launchdarkly-503long":             "narrow-jitter? retry-after-ignored",
		"reconnecting-websocket-tabs-drop": "narrow-jitter",
		"socketio-drop":                    "narrow-jitter?",
		"socketio-503":                     "narrow-jitter? retry-after-ignored",
	} {
		t.Run(name, func(t *testing.T) {
			c := playLog(t, name)
			c.expect(want)
			if ever := c.everRaised(); ever != strings.TrimSpace(strings.TrimPrefix(want, "narrow-jitter?")) {
				t.Errorf("raised along the way: %q, want %q", ever, want)
			}
			if name == "fetch-event-source-503" && !strings.Contains(c.evidence("narrow-jitter"), "may be lockstep") {
				t.Errorf("evidence %q does not allow for lockstep", c.evidence("narrow-jitter"))
			}
		})
	}
}

func readLog(t *testing.T, name string) (attempts []observe.ClientEvent) {
	t.Helper()
	file, err := os.Open("testdata/arrivals/" + name + ".csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		after, err := strconv.ParseFloat(row[2], 64)
		if err != nil {
			t.Fatal(err)
		}
		e := observe.ClientEvent{Kind: observe.EventAttempt, Client: row[0], At: observe.Millis(after), Outcome: observe.Accepted, Cursor: row[4]}
		if row[3] == "503" {
			e.Outcome, e.Status, e.RetryAfter = observe.Shed, 503, 10_000
		}
		attempts = append(attempts, e)
	}
	return attempts
}

// playLog reports a log as a tap would: four times a second, and with the silent gone in the end.
func playLog(t *testing.T, name string) *casebook {
	t.Helper()
	const dropAt, patience observe.Millis = 5000, 150_000
	c, attempts, streaming := newCasebook(t), readLog(t, name), map[string]bool{}
	for now := observe.Millis(250); now < dropAt+patience+1000; now += 250 {
		page := &observe.ProbePage{Kind: observe.ProbeTap, Epoch: "log", Now: now}
		report := func(id string, transport observe.Transport) {
			streaming[id] = transport == observe.Streaming
			page.Clients = append(page.Clients, observe.ClientReport{ID: id, Transport: transport})
		}
		for i := range 300 {
			switch id := strconv.Itoa(i); {
			case now == 250:
				report(id, observe.Streaming)
			case now == dropAt:
				report(id, observe.Waiting)
				end := observe.ClientEvent{Kind: observe.EventEnd, Client: id, At: now, Outcome: observe.Reset, Lifetime: now}
				if len(attempts) > 0 {
					end.Cursor = attempts[0].Cursor
				}
				page.Events = append(page.Events, end)
			case now == dropAt+patience && !streaming[id]:
				report(id, observe.Gone)
			}
		}
		for _, e := range attempts {
			if e.At += dropAt; e.At <= now && e.At > now-250 {
				if page.Events = append(page.Events, e); e.Outcome == observe.Accepted {
					report(e.Client, observe.Streaming)
				}
			}
		}
		at := sim.Start.Add(now.Duration())
		c.apply(observe.Observation{At: at, Source: "tap", Probe: page})
		c.apply(observe.Observation{At: at, Source: "tap", Contact: &observe.Contact{State: observe.ContactUp}})
		c.apply(observe.Observation{At: at, Tick: true})
	}
	return c
}
