package audit

import (
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// when gives a client another delay in some part of its life.
func when(applies func(life) bool, delay time.Duration) bug {
	return func(so life, usual time.Duration) time.Duration {
		if applies(so) {
			return delay
		}
		return usual
	}
}

func aged(age time.Duration) func(life) bool {
	return func(so life) bool { return so.longestStream >= age }
}

func TestBugsThatShowOnlyLaterInAClientsLife(t *testing.T) {
	t.Parallel()
	const s, ms = time.Second, time.Millisecond
	for name, c := range map[string]struct {
		settings    string
		bug         bug
		check, says string
	}{
		"fast after any stream of 5 s":  {"", when(aged(5*s), 20*ms), "backoff", "after a stream of 5 s it made"},
		"fast after a stream of 25 s":   {"", when(aged(25*s), 20*ms), "backoff", "after a stream of 3"},
		"fast after a stream of 50 s":   {"", when(aged(50*s), 20*ms), "backoff", "after a stream of 60 s"},
		"stuck at its base":             {"jitter=none ceiling=2s", when(aged(5*s), 500*ms), "backoff", "attempts in"},
		"no backoff from a status":      {"", when(func(so life) bool { return so.status == 503 }, s), "backoff", "refused with 503 it made"},
		"overflows after 7 refusals":    {"base=100ms", when(func(so life) bool { return so.refusals >= 7 }, 100*ms), "backoff", "after 7 refusals"},
		"overflows after 64 refusals":   {"base=50ms ceiling=1s", when(func(so life) bool { return so.refusals >= 64 }, 0), "backoff", "after 64 refusals"},
		"tries once at once, then flat": {"jitter=none multiplier=1 base=2s", when(func(so life) bool { return so.refusals == 0 }, 0), "backoff", "no growth"},
		"flat, on no known schedule": {"multiplier=1 base=2s", func(so life, _ time.Duration) time.Duration {
			return []time.Duration{s, 0, s, s}[(so.refusals*7+int(so.longestStream/s))%4] + time.Duration(so.refusals%3)*ms
		}, "backoff", "no growth"},
		"flat, with a second timer at first": {"jitter=none multiplier=1 base=1s", when(func(so life) bool { return so.refusals == 1 || so.refusals == 3 }, 50*ms), "backoff", "no growth"},
		"loses its ceiling": {"ceiling=4s", func(so life, usual time.Duration) time.Duration {
			return map[bool]time.Duration{false: usual, true: 500 * ms << min(so.refusals, 20)}[aged(5*s)(so) && so.refusals > 2]
		}, "ceiling", "but after a healthy stream"},
		"loses its jitter at the ceiling":     {"ceiling=4s", when(func(so life) bool { return aged(5*s)(so) && so.refusals > 3 }, 4*s), "ceiling", "jitter is lost"},
		"returns at once after a long stream": {"base=2s", when(func(so life) bool { return aged(5*s)(so) && so.refusals == 0 }, 0), "jitter", "none after a stream of"},
		"stops after a long stream":           {"ceiling=4s", when(aged(30*s), forever), "reconnect", "not after a stream of 32 s"},
		"gives up on 503s":                    {"ceiling=4s", when(func(so life) bool { return so.status == 503 && so.refusals == 5 }, forever), "attempt-limit", "refused with 503"},
		"gives up after 100 refusals":         {"base=50ms ceiling=500ms max_attempts=100", nil, "attempt-limit", "after 100 attempts"},
	} {
		for seed := range uint64(2) {
			r := setup{seed: seed, bug: c.bug}.audit(t, "recommended "+c.settings)
			if !slices.Contains(named(r, observe.Fail), c.check) || !strings.Contains(measured(r, c.check), c.says) {
				t.Errorf("%s, seed %d: %v fail, and %s measured %q", name, seed, named(r, observe.Fail), c.check, measured(r, c.check))
			}
		}
	}
}

func TestABackoffThatIsLostStaysOutOfTheProfile(t *testing.T) {
	r := setup{bug: when(aged(5*time.Second), 20*time.Millisecond)}.audit(t, "recommended")
	if holds(t, r, "base= multiplier="); !slices.Contains(r.NotLearned, "multiplier") {
		t.Error(r.NotLearned)
	}
}

func TestHealthyClientsFailNothing(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	for _, settings := range []string{"", "ceiling=2s", "base=100ms ceiling=1s", "base=2s ceiling=20s", "jitter=decorrelated ceiling=10s", "reset_after=30s"} {
		for seed := range uint64(12) {
			r := setup{seed: seed, machine: []machine{idle, busy, swamped}[seed%3]}.audit(t, "recommended "+settings)
			for _, c := range r.Checks {
				// Decorrelated jitter has a narrow first delay, and piles up at its ceiling.
				if c.Outcome == observe.Fail && (!strings.Contains(settings, "decorrelated") || (c.Name != "jitter" && c.Name != "ceiling")) {
					t.Errorf("%q, seed %d: %s: %s", settings, seed, c.Name, c.Measured)
				}
			}
		}
	}
}

func TestAClientThatStopsOnAResetIsJudgedOnTheRest(t *testing.T) {
	r := setup{seed: 1}.audit(t, "recommended stop_on_reset=100% retry_on=503 multiplier=1")
	holds(t, r, "stop_on_reset=100% on_close=retry retry_on=503 multiplier=1")
}

func TestEachCheckAloneAgreesWithAWholeAudit(t *testing.T) {
	t.Parallel()
	for _, profile := range []string{"recommended ceiling=8s", "eventsource"} {
		for _, whole := range (setup{}).audit(t, profile).Checks {
			only := []string{whole.Name}
			alone := setup{only: only}.audit(t, profile)
			if alone.Narrow(only, nil); len(alone.Checks) != 1 || alone.Outcome != whole.Outcome {
				t.Errorf("%s: %+v alone, and %+v in all", profile, alone.Checks, whole)
			}
		}
	}
}

// A WebSocket has the most trials, and each takes longer for a client that waits seconds before it comes back.
func TestASlowWebSocketClientGetsThroughEveryCodeAndStatus(t *testing.T) {
	for _, profile := range []string{"reconnecting-websocket", "partysocket", "conservative retry_on=any"} {
		r := setup{traits: Traits{Carrier: WebSocket}}.audit(t, profile)
		for _, check := range []string{"clean-close", "statuses", "refused-port", "retry-after"} {
			if slices.Contains(named(r, observe.Inconclusive), check) {
				t.Errorf("%s: %s: %s", profile, check, measured(r, check))
			}
		}
	}
}
