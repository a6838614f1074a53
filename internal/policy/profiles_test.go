package policy

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// client follows a profile, on a clock that jumps to each of its attempts.
type client struct {
	Profile
	state State
	rng   RNG
	now   time.Duration
}

// clientOf takes a profile's name and any settings, apart by spaces.
func clientOf(t *testing.T, words string) *client {
	t.Helper()
	name, settings, _ := strings.Cut(words, " ")
	p, err := LookupProfile(name)
	if err == nil {
		err = p.SetAll(strings.Fields(settings))
	}
	if err != nil {
		t.Fatal(err)
	}
	c := &client{Profile: p, rng: NewRNG(1, 0)}
	c.state = NewState(&c.rng, false)
	return c
}

// after returns the delay that follows an event, or stops.
func (c *client) after(e Event) time.Duration {
	c.now += e.Lifetime
	d := c.Next(&c.state, e, c.now, &c.rng)
	if d.Step == GiveUp {
		return stops
	}
	delay := d.At - c.now
	c.now = d.At
	return delay
}

const stops = time.Duration(-1)

var (
	failed = Event{Kind: Refused, Outcome: observe.Failed}
	lost   = Event{Kind: Ended, Outcome: observe.Reset, Lifetime: time.Second}
)

func TestEveryProfileDrawsItsDelaysUniformly(t *testing.T) {
	// The ranges of the first, third and twentieth delay, in seconds.
	want := map[string][3][2]float64{
		"recommended":            {{0, 0.5}, {0, 2}, {0, 30}},
		"equal-jitter":           {{0.25, 0.5}, {1, 2}, {15, 30}},
		"watchdog":               {{0.8, 1.2}, {3.2, 4.8}, {48, 72}},
		"conservative":           {{1, 3}, {2.25, 6.75}, {60, 180}},
		"fixed":                  {{1, 1}, {1, 1}, {1, 1}},
		"bare":                   {{1, 1}, {1, 1}, {1, 1}},
		"eventsource":            {{3, 3}, {3, 3}, {3, 3}},
		"eventsource-firefox":    {{5, 5}, {5, 5}, {5, 5}},
		"fetch-event-source":     {{1, 1}, {1, 1}, {1, 1}},
		"launchdarkly":           {{0.5, 1}, {2, 4}, {15, 30}},
		"r3labs-sse":             {{0.25, 0.75}, {0.5625, 1.6875}, {30, 90}},
		"go-sse":                 {{0.25, 0.75}, {0.5625, 1.6875}, {554.2, 1662.7}},
		"socket.io":              {{0.5, 1.5}, {}, {5, 5}}, // the third is part jitter, part ceiling
		"reconnecting-websocket": {{1, 5}, {1.69, 8.45}, {10, 10}},
		"partysocket":            {{3, 3}, {5.07, 5.07}, {10, 10}},
		"phoenix":                {{0.01, 0.01}, {0.1, 0.1}, {5, 5}},
		"signalr":                {{0, 0}, {10, 10}, {30, 30}},
		"grpc":                   {{1, 1}, {2.048, 3.072}, {96, 144}},
		"mqtt.js":                {{1, 1}, {1, 1}, {1, 1}},
		"graphql-ws":             {{1.3, 4}, {4.3, 7}, {86400.3, 86403}},
		"centrifuge":             {{0.5, 1}, {0.5, 2.5}, {0.5, 20}},
	}
	const clients = 900
	for _, name := range ProfileNames() {
		var delays [20][]float64
		first := clientOf(t, name+" max_attempts=0 give_up_after=never on_first_failure=retry on_no_answer=retry")
		for number := range clients {
			c := client{Profile: first.Profile, rng: NewRNG(1, number)}
			c.state = NewState(&c.rng, false)
			for n := range delays {
				delays[n] = append(delays[n], c.after(failed).Seconds())
			}
		}
		for i, n := range []int{0, 2, 19} {
			if name == "socket.io" && n == 2 {
				continue
			}
			low, high := want[name][i][0], want[name][i][1]
			slices.Sort(delays[n])
			for rank, d := range delays[n] {
				if even := low + (high-low)*float64(rank)/clients; d < low-1e-6 || d > high+1e-6 || math.Abs(d-even) > 0.065*(high-low)+1e-6 {
					t.Errorf("%s: delay %d at rank %d is %vs, want about %vs, within %v to %v", name, n, rank, d, even, low, high)
					break
				}
			}
		}
	}
}

func TestWhatARetryFieldDoesToTheBackoff(t *testing.T) {
	const ms = time.Millisecond
	// The delays after three failures and a short stream with retry: 100, after a failure, and after a stream without.
	for profile, want := range map[string][3]time.Duration{
		"launchdarkly retry_hint=ignore": {8000 * ms, 16000 * ms, 30000 * ms},
		"launchdarkly retry_hint=honour": {800 * ms, 1600 * ms, 3200 * ms},
		"launchdarkly":                   {100 * ms, 200 * ms, 400 * ms},
		"go-sse":                         {100 * ms, 150 * ms, 500 * ms},
		"eventsource":                    {100 * ms, 100 * ms, 100 * ms},
	} {
		c := clientOf(t, profile+" jitter=none")
		for range 3 {
			c.after(failed)
		}
		c.state.SetHint(100 * ms)
		if got := [3]time.Duration{c.after(lost), c.after(failed), c.after(lost)}; got != want {
			t.Errorf("%s: got %v, want %v", profile, got, want)
		}
	}
}

func TestShedsWithRetryDoNotGrowABackoffThatTheyReset(t *testing.T) {
	for _, profile := range []string{"launchdarkly", "go-sse"} {
		c := clientOf(t, profile+" jitter=none")
		for n := range 5 {
			c.state.SetHint(2 * time.Second)
			if got := c.after(Event{Kind: Refused, Outcome: observe.Shed, Status: 200, Wait: 2 * time.Second}); got != 2*time.Second {
				t.Errorf("%s: after shed %d it waits %v", profile, n, got)
			}
		}
	}
}

func TestLaunchDarklyRetriesWhatItsSDKsDo(t *testing.T) {
	for status, want := range map[int]bool{400: true, 408: true, 429: true, 500: true, 501: true, 599: true, 401: false, 403: false, 404: false} {
		c := clientOf(t, "launchdarkly")
		if got := c.after(Event{Kind: Refused, Outcome: observe.Rejected, Status: status}) != stops; got != want {
			t.Errorf("%d: retried is %v", status, got)
		}
		if slices.Contains(c.RetryOn.Listed, status) {
			t.Errorf("%d would be counted as a shed", status)
		}
	}
}

func TestLibrariesDifferOnAPageAndOnTheirConnectTimeout(t *testing.T) {
	type habits struct {
		retriesPage bool
		timeout     time.Duration
	}
	for name, want := range map[string]habits{
		"recommended": {false, 10 * time.Second}, "eventsource": {false, Longest}, "go-sse": {false, Longest}, "r3labs-sse": {false, Longest},
		"fetch-event-source": {true, Longest}, "launchdarkly": {true, 5 * time.Minute}, "socket.io": {true, 20 * time.Second},
		"reconnecting-websocket": {true, 4 * time.Second}, "partysocket": {true, 4 * time.Second}, "phoenix": {true, Longest},
		"signalr": {true, 100 * time.Second}, "grpc": {true, 20 * time.Second}, "mqtt.js": {true, 30 * time.Second},
	} {
		c := clientOf(t, name+" on_first_failure=retry")
		page := Event{Kind: Refused, Outcome: observe.Rejected, Status: 200, WrongType: true}
		if got := (habits{c.after(page) != stops, c.ConnectTimeout}); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestGivingUpAfterATime(t *testing.T) {
	c := clientOf(t, "r3labs-sse")
	for c.now < time.Hour {
		if c.after(failed) == stops {
			break
		}
	}
	if c.now <= 15*time.Minute || c.now > 15*time.Minute+90*time.Second {
		t.Errorf("it gave up at %v", c.now)
	}
	old := Event{Kind: Ended, Outcome: observe.Reset, Lifetime: 16 * time.Minute}
	if clientOf(t, "r3labs-sse").after(old) != stops {
		t.Error("the time should run from the start, since this backoff is never reset")
	}
	if clientOf(t, "r3labs-sse reset_after=5s").after(old) == stops {
		t.Error("a reset should start the time again")
	}
}

func TestAShareOfLossesOpensTwoStreams(t *testing.T) {
	c, doubled := clientOf(t, "fixed duplicate=25%"), 0
	for range 1000 {
		if c.Next(&c.state, lost, 0, &c.rng).Duplicate {
			doubled++
		}
		if c.Next(&c.state, failed, 0, &c.rng).Duplicate {
			t.Fatal("a refusal is no loss")
		}
	}
	if doubled < 200 || doubled > 300 {
		t.Errorf("%d of 1,000", doubled)
	}
}

func TestAProfileFileIsItsKeys(t *testing.T) {
	want := clientOf(t, "fixed base=2s steps=1s,3s retry_on=429,5xx jitter=20% resume=false max_attempts=1000").Profile
	want.name = "my-sdk"
	for _, text := range []string{
		"profile: fixed\nbase: 2s\nsteps: 1s,3s\nretry_on: 429,5xx\njitter: 20%\nresume: false\nmax_attempts: 1000\n",
		"\ufeffSteps: [1s, 3s]\r\nBase: 2s \r\n\r\nretryOn:\r\n- 429\r\n- 5XX\r\njitter: 0.2\r\nresume: No\r\nmax-attempts: 1k\r\nProfile: Fixed",
	} {
		if got, err := LoadProfile(testkit.WriteFile(t, "my sdk.yaml", text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	if p, err := LoadProfile("r3labs/sse"); err != nil || p.Name() != "r3labs-sse" {
		t.Errorf("a repository's name was taken for a path: %v", err)
	}
}

func TestABadProfileFileNamesTheLine(t *testing.T) {
	for text, want := range map[string][2]string{
		"base: 1s\njiter: none": {"p.yaml, line 2", "jitter"},
		"\nbase: 500":           {"p.yaml, line 2", "no unit"},
		"profile: fast":         {"p.yaml, line 1", "unknown profile"},
		"# nothing":             {"p.yaml", "empty"},
	} {
		if _, err := ParseProfile("p.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want[0]) || !strings.Contains(err.Error(), want[1]) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheManualListsEveryProfileAndKey(t *testing.T) {
	manual := testkit.Doc(t, "docs/libraries.md")
	for _, name := range append(ProfileNames(), Keys()...) {
		if !strings.Contains(manual, "\n| `"+name+"` |") {
			t.Errorf("docs/libraries.md has no row for %s", name)
		}
	}
}
