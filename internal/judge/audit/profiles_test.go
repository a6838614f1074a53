package audit

import (
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// holds checks keys that are written key=value, or key= for one that must not have been learned.
func holds(t *testing.T, r *Result, keys string) {
	t.Helper()
	for pair := range strings.FieldsSeq(keys) {
		if key, want, _ := strings.Cut(pair, "="); r.Profile[key] != want {
			t.Errorf("%s is %q, want %q, in %v", key, r.Profile[key], want, r.Profile)
		}
	}
}

func named(r *Result, outcome observe.Result) (names []string) {
	for _, c := range r.Checks {
		if c.Outcome == outcome {
			names = append(names, c.Name)
		}
	}
	return names
}

func measured(r *Result, name string) string {
	return r.Checks[slices.IndexFunc(r.Checks, func(c Check) bool { return c.Name == name })].Measured
}

func TestEachFaultFailsItsOwnCheckAndNoOther(t *testing.T) {
	for setting, want := range map[string]string{
		"": "", "jitter=none": "jitter", "jitter=equal": "jitter", "multiplier=1": "backoff", "hard_ceiling=true ceiling=5s": "ceiling",
		"reset_after=0s": "backoff-reset", "reset_after=never": "backoff-reset", "reset_from=event": "backoff-reset", "on_close=stop": "clean-close",
		"retry_on=429,503": "statuses", "retry_after=ignore": "retry-after", "resume=false": "resume", "on_expired=repeat": "expired-cursor",
		"on_expired=stop": "expired-cursor", "duplicate=50%": "one-stream", "max_attempts=7": "attempt-limit", "give_up_after=80s": "attempt-limit",
		"stop_on_reset=100%": "reconnect read-timeout",
	} {
		r := setup{seed: 1}.audit(t, "recommended "+setting)
		if got := strings.Join(named(r, observe.Fail), " "); got != want || (r.Outcome == observe.Pass) != (want == "") {
			t.Errorf("%q: %s, with %q failing; want %q", setting, r.Outcome, got, want)
		}
		for _, c := range r.Checks {
			if (c.AtScale != "" && c.Change != "") != (c.Outcome == observe.Fail) {
				t.Errorf("%q: %+v", setting, c)
			}
		}
	}
}

func TestUnusualSchedulesComeBack(t *testing.T) {
	for profile, want := range map[string]string{
		"phoenix":                "steps=10ms,50ms,100ms,150ms,200ms,250ms,500ms,1s,2s,5s jitter=none multiplier=",
		"signalr":                "steps=0s,2s,10s,30s max_attempts=4",
		"reconnecting-websocket": "base=1s..5s multiplier=1.3 ceiling=10s jitter=none reset_after=5s connect_timeout=4s",
		"socket.io":              "base=1s multiplier=2 ceiling=5s jitter=50% hard_ceiling=true",
		"grpc":                   "base=1s multiplier=1.6 jitter=20% exact_first=true ceiling=",
		"launchdarkly":           "jitter=equal ceiling=30s reset_after=60s reset_from=event retry_hint=reset read_timeout=",
		"graphql-ws on_no_answer=retry retry_on=any": "added_delay=1.3s..4s multiplier= max_attempts=5",
		"recommended jitter=decorrelated":            "base=500ms jitter=decorrelated multiplier=",
		"fixed base=0s":                              "base=0s multiplier=1 jitter=none",
	} {
		t.Run(profile, func(t *testing.T) { holds(t, setup{seed: 1}.audit(t, profile), want) })
	}
}

func TestWhatOutlastsTheAuditIsNoPassUntilItIsLonger(t *testing.T) {
	const profile = "recommended read_timeout=5m ceiling=2m"
	r := setup{}.audit(t, profile)
	holds(t, r, "read_timeout= ceiling=")
	if r.Outcome != observe.Inconclusive || !strings.HasPrefix(measured(r, "read-timeout"), "not learned, over 10") {
		t.Errorf("%s: %s", r.Outcome, measured(r, "read-timeout"))
	}
	if file := string(r.ProfileFile()); !strings.Contains(file, "not_learned: [ceiling, read_timeout]\n# ceiling: not learned") {
		t.Errorf("the file does not say what is missing:\n%s", file)
	}
	r = setup{total: 10 * time.Minute}.audit(t, profile)
	if holds(t, r, "read_timeout=300s ceiling=120s"); r.Outcome != observe.Pass {
		t.Errorf("in ten minutes: %v", r.Checks)
	}
}

func TestATimeoutLeavesOutTheDelayOfAClientThatKeepsTheOldConnection(t *testing.T) {
	const s = time.Second
	loss := Step{Next: Arrival{At: s, Came: true}}
	unanswered := Step{Answer{Kind: NoAnswer}, Reaction{Ended: 8 * s, Left: true, Quiet: 7 * s}, Arrival{At: 8 * s, Came: true}}
	trials := []Trial{{Unanswered, true, []Step{loss, unanswered}}}
	holds(t, Infer(trials, Traits{}, 0), "connect_timeout=")
	refused := Step{Answer{Kind: HangUp}, Reaction{Ended: s}, Arrival{At: 3 * s, Came: true}}
	holds(t, Infer(append(trials, Trial{Refusals, true, []Step{loss, refused}}), Traits{}, 0), "connect_timeout=5s")
}

func TestNothingPassesWithoutEvidence(t *testing.T) {
	for _, r := range []*Result{Infer(nil, Traits{}, 0), setup{total: time.Second}.audit(t, "recommended base=20s jitter=none")} {
		if r.Outcome != observe.Inconclusive || len(named(r, observe.Pass)) > 0 || len(r.Profile) > 0 {
			t.Errorf("%+v", r)
		}
	}
}

func TestOneClientThatCannotBeRestarted(t *testing.T) {
	alone := setup{copies: 1, total: 15 * time.Minute}
	holds(t, alone.audit(t, "fixed"), "base=1s multiplier=1 jitter=none on_close=retry retry_after=ignore resume=true connect_timeout=10s")
	// Its later first delays are those of a backoff that has grown.
	holds(t, alone.audit(t, "watchdog jitter=none reset_after=never"), "base= multiplier=")
}

func TestTheManualListsEveryCheck(t *testing.T) {
	manual := testkit.Doc(t, "docs/audit-checks.md")
	for _, c := range checks {
		if !strings.Contains(manual, "\n| `"+c.name+"` |") {
			t.Errorf("docs/audit-checks.md has no row for %s", c.name)
		}
	}
}
