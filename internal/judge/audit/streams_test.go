package audit

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

const second = time.Second

func times(seconds int) time.Duration { return time.Duration(seconds) * second }

// judged gives a check steps of one situation, and wants an outcome with some words. No outcome means no check.
func judged(t *testing.T, check string, situation Situation, steps []Step, want observe.Result, says string) {
	t.Helper()
	r := Infer([]Trial{{situation, true, steps}}, Traits{Carrier: WebSocket}, 0)
	if r.Narrow([]string{check}, nil); len(r.Checks) == 0 && want == "" {
		return
	}
	if len(r.Checks) != 1 || r.Outcome != want || !strings.Contains(r.Checks[0].Measured, says) {
		t.Errorf("got %+v, want %s with %q", r.Checks, want, says)
	}
}

func TestResubscribe(t *testing.T) {
	with := func(topics ...string) Step {
		return Step{Reaction: Reaction{Topics: topics, Lasted: 11 * second}, Next: Arrival{Came: true}}
	}
	restored, denied, cutShort := with(), with("a", "secret"), with()
	restored.Restored, denied.Denied, cutShort.Partial = true, 1, true
	for name, c := range map[string]struct {
		steps []Step
		want  observe.Result
		says  string
	}{
		"all again":                  {[]Step{with("a", "b"), with("a", "b")}, observe.Pass, "2 subscriptions"},
		"under a new name":           {[]Step{with("reply.1"), with("reply.2")}, observe.Pass, ""},
		"but for one that is denied": {[]Step{denied, with("a")}, observe.Pass, ""},
		"none":                       {[]Step{with("a"), with()}, observe.Fail, "0 subscriptions, and not 1"},
		"only some":                  {[]Step{with("a", "b"), with("a")}, observe.Fail, `"b" is missing`},
		"only the first time":        {[]Step{with("a"), with("a"), {Answer: hangUp}, with()}, observe.Fail, "failed attempt"},
		"more each time":             {[]Step{with("a"), with("a", "a"), with("a", "a", "a")}, observe.Fail, "1, then 2, then 3"},
		"the server kept them":       {[]Step{with("a"), restored}, observe.Inconclusive, ""},
		"the time ran out":           {[]Step{with("a"), cutShort}, observe.Inconclusive, ""},
		"it has none":                {[]Step{with()}, "", ""},
	} {
		t.Run(name, func(t *testing.T) { judged(t, "resubscribe", Subscriptions, c.steps, c.want, c.says) })
	}
}

func keepalive(seconds int) protocol.Heartbeat {
	return protocol.Heartbeat{Declared: true, Every: times(seconds), DeadAfter: times(2 * seconds), FromClient: true}
}

func TestStaysConnected(t *testing.T) {
	var none protocol.Heartbeat
	stream := func(beat protocol.Heartbeat, lasted, mute int, lost *Loss) Step {
		if lost != nil {
			lost.Mute = times(mute)
		}
		return Step{Reaction: Reaction{Carrier: WebSocket, Partial: true, Heartbeat: beat, Lasted: times(lasted), Mute: times(mute), Lost: lost}}
	}
	twice := func(s Step) []Step { return []Step{s, s} }
	for name, c := range map[string]struct {
		steps []Step
		want  observe.Result
		says  string
	}{
		"left alone":                  {twice(stream(none, 100, 100, nil)), observe.Pass, "100 s"},
		"too short to tell":           {twice(stream(none, 30, 30, nil)), observe.Inconclusive, "takes 60 s"},
		"pings on time":               {twice(stream(keepalive(10), 25, 10, nil)), observe.Pass, ""},
		"a keepalive beyond the time": {twice(stream(keepalive(300), 100, 100, nil)), observe.Inconclusive, "455 s"},
		"sends no ping and is cut":    {twice(stream(keepalive(10), 15, 15, &Loss{})), observe.Fail, "keepalive of 10 s, and the server cut it"},
		"sends no ping to a lax one":  {twice(stream(keepalive(10), 100, 100, nil)), observe.Fail, "nothing for 100 s"},
		"is cut for its silence":      {twice(stream(none, 20, 20, &Loss{CloseCode: 1011})), observe.Fail, "the server cut it"},
		"hangs up":                    {twice(stream(none, 8, 8, &Loss{ByClient: true})), observe.Fail, "hung up after 8 s"},
		"hangs up on its longest":     {[]Step{stream(none, 70, 0, &Loss{ByClient: true}), stream(none, 35, 0, nil)}, observe.Fail, ""},
		"pings the reference server":  {twice(stream(none, 8, 3, &Loss{ByClient: true, WrongServer: true})), observe.Inconclusive, "its own server"},
		"has one accident":            {[]Step{stream(none, 3, 0, &Loss{ByClient: true}), stream(none, 100, 0, nil)}, observe.Pass, "once it hung up"},
		"the server limits its age":   {twice(stream(none, 30, 30, &Loss{CloseCode: GoingAway})), observe.Pass, "the server ended 2"},
		"is cut though it talks":      {twice(stream(keepalive(10), 12, 2, &Loss{Why: "taken over"})), observe.Inconclusive, "taken over"},
	} {
		t.Run(name, func(t *testing.T) { judged(t, "stays-connected", Steady, c.steps, c.want, c.says) })
	}
}

func TestADeclaredHeartbeatBoundsTheReadTimeout(t *testing.T) {
	silent := func(beat protocol.Heartbeat, quiet int, left bool) []Step {
		r := Reaction{Heartbeat: beat, Quiet: times(quiet), Ended: times(quiet), Left: left, Partial: !left}
		return []Step{{Answer{End: Silence}, r, Arrival{At: r.Ended + second, Came: left}}}
	}
	judged(t, "read-timeout", Silent, silent(keepalive(10), 20, true), observe.Pass, "20 s")
	judged(t, "read-timeout", Silent, silent(keepalive(10), 100, false), observe.Fail, "heartbeat every 10 s")
	judged(t, "read-timeout", Silent, silent(keepalive(10), 90, true), observe.Fail, "90 s, though")
	judged(t, "read-timeout", Silent, silent(keepalive(0), 100, false), observe.Fail, "heartbeats off")
	judged(t, "read-timeout", Silent, silent(keepalive(0), 90, true), observe.Pass, "90 s")
	judged(t, "read-timeout", Silent, silent(keepalive(60), 100, false), observe.Inconclusive, "takes 131 s")
	judged(t, "read-timeout", Silent, silent(protocol.Heartbeat{}, 100, false), observe.Inconclusive, "over 100 s")
}

func TestAWaivedCheckIsShownAndDoesNotCount(t *testing.T) {
	r := setup{}.audit(t, "recommended retry_after=ignore read_timeout=5m")
	for _, c := range []struct {
		waived []string
		want   observe.Result
	}{{[]string{"jitter"}, observe.Fail}, {[]string{"retry-after"}, observe.Inconclusive}, {[]string{"retry-after", "read-timeout"}, observe.Pass}} {
		if r.Narrow(nil, c.waived); r.Outcome != c.want || !slices.Equal(named(r, observe.Fail), []string{"retry-after"}) {
			t.Errorf("%v: %s, with %v failing", c.waived, r.Outcome, named(r, observe.Fail))
		}
	}
	if !slices.ContainsFunc(r.Verdict().Checks, func(c observe.Check) bool {
		return c.Outcome == observe.Pass && strings.HasPrefix(c.Measured, "waived (fail): ignored")
	}) {
		t.Error(r.Verdict())
	}
}

func TestEachCloseCodeIsJudgedAndKept(t *testing.T) {
	trials := slices.Repeat([]Trial{{FirstDelay, true, []Step{{Next: Arrival{At: second, Came: true}}}}}, 5)
	for _, code := range closeCodes {
		next := map[int]Arrival{NormalClosure: {Came: true}, InternalError: {Exited: true}}[code]
		if next == (Arrival{}) {
			next = Arrival{At: second, Came: true}
		}
		trials = append(trials, Trial{CleanClose, true, []Step{{Answer: Answer{End: Close, CloseCode: code}, Next: next}}})
	}
	r := Infer(trials, Traits{Carrier: WebSocket}, 0)
	holds(t, r, "on_close=retry stop_on_codes=1011 at_once_on_codes=1000")
	if got := measured(r, "clean-close"); !slices.Contains(named(r, observe.Fail), "clean-close") || !strings.HasPrefix(got, "stops on 1011; retries 1000, 1001") {
		t.Error(got)
	}
	r.Profile["stop_on_codes"] = listed(closeCodes, strconv.Itoa, ",")
	if _, err := policy.ParseProfile("sdk.yaml", r.ProfileFile()); err != nil {
		t.Error(err)
	}
}
