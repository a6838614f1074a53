package e2e

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"stormwatch/internal/testkit"
)

// agreement is how far a simulation may be from real sockets.
const agreement = 0.15

// comparison is one drill, to be run both ways.
type comparison struct {
	clients                int
	profile, server, event string
}

const (
	dropAll   = "drop: {fraction: 1}"
	downFor3s = "restart: {down: 3s}"
	// overloaded is a client that gives up on a handshake sooner than a storm's queue is served.
	overloaded = "recommended, poll: false, connect_timeout: 1s, ceiling: "
)

var comparisons = []comparison{
	{400, "recommended, base: 4s", "", dropAll},
	{400, "recommended", "accept_rate: 100, retry_after: 1s..4s", dropAll},
	{400, "recommended, ceiling: 4s", "", "outage: {status: 503, for: 5s}"},
	{400, "equal-jitter, base: 2s", "max_streams: 500, warmup_streams: 100, warmup_hold: 3s, retry_after: 1s..3s", dropAll},
	{400, "fixed", "", "outage: {for: 4500ms}"},
	{400, "socket.io", "transport: websocket, instances: 2, accept_rate: 50", "restart: {batch: 2, down: 1s}"},
	{400, "reconnecting-websocket", "transport: websocket, accept_rate: 100", dropAll},
	{400, "eventsource", "accept_rate: 100, shed_with: retry, retry_after: 1s..4s, retry_hint: 1s..3s", dropAll},
	{400, "launchdarkly", "handshake_time: 15ms", dropAll},
	{100, "phoenix", "transport: websocket", "outage: {status: 503, for: 3s}"},
	{450, "watchdog, ceiling: 2s", "instances: 3, zones: 3, accept_rate: 25", "remove_instance: {zone: a}"},
	{300, overloaded + "3s", "handshake_time: 20ms", dropAll},
	{300, overloaded + "3s", "handshake_time: 20ms, accept_rate: 45, retry_after: 1s..4s", dropAll},
	{300, overloaded + "3s", "handshake_time: 10ms, max_streams: 320, retry_after: 1s..3s", dropAll},
	{300, "socket.io", "accept_rate: 50, handshake_time: 10ms, refusal_time: 10ms", dropAll},
	{300, "fixed, jitter: 50%, connect_timeout: 1s", "accept_rate: 50, refusal_time: 10ms", dropAll},
	{300, "watchdog, ceiling: 2s", "while_down: 502", downFor3s},
	{300, "watchdog, ceiling: 2s, connect_timeout: 3s", "while_down: hang", downFor3s},
	{300, "eventsource, base: 1s", "while_down: 200, retry_after: 1s..3s", downFor3s},
}

func (c comparison) file(tb testing.TB) string {
	tb.Helper()
	// The pause lets real streams outlive reset_after, as the simulation's have had no retries.
	return testkit.WriteFile(tb, "drill.yaml", fmt.Sprintf(
		"server: {%s}\nfleet: [{clients: %d, profile: %s}]\nsteps: [sleep: 5s, %s]\nexpect: {clients_gone_at_most: 0}", c.server, c.clients, c.profile, c.event))
}

// storm is the time to recover in seconds, which is infinite if it did not, and the attempts until then.
type storm struct{ seconds, attempts float64 }

func stormOf(tb testing.TB, out drillOutput) storm {
	tb.Helper()
	if out.last.Storm == nil {
		tb.Fatalf("no storm: %+v", out.last.Verdict)
	}
	s := storm{math.Inf(1), float64(total(out.last.Arrivals.First) + total(out.last.Arrivals.Retries))}
	if took := out.last.Storm.Recovered; took != nil {
		s.seconds = took.Duration().Seconds()
	}
	return s
}

func bySeconds(a, b storm) int { return cmp.Compare(a.seconds, b.seconds) }

// median steadies the time to recover, which is that of the unluckiest client.
func median(storms []storm) (m storm) {
	slices.SortFunc(storms, bySeconds)
	m.seconds = storms[len(storms)/2].seconds
	slices.SortFunc(storms, func(a, b storm) int { return cmp.Compare(a.attempts, b.attempts) })
	m.attempts = storms[len(storms)/2].attempts
	return m
}

// run returns a row of the table: the median of some real runs against that of nine seeds.
// It also returns how far apart they are, in percent.
func (c comparison) run(tb testing.TB, realRuns int) (row string, off storm) {
	tb.Helper()
	file := c.file(tb)
	var onSockets, simulated []storm
	for seed := range 9 {
		simulated = append(simulated, stormOf(tb, awaitDrill(tb, start(tb, "drill", file, "--json", "--simulate", fmt.Sprint("--seed=", seed+1)))))
	}
	if realRuns > 1 && slices.MaxFunc(simulated, bySeconds).seconds > (1+agreement)*slices.MinFunc(simulated, bySeconds).seconds {
		realRuns = len(simulated) // chance alone would part a few runs from the simulation
	}
	for range realRuns {
		onSockets = append(onSockets, stormOf(tb, unstarved(tb, func() *testkit.Process { return start(tb, "drill", file, "--json") })))
	}
	want, got := median(onSockets), median(simulated)
	cells := func(format string, want, got float64, off *float64) string {
		if math.IsInf(want, 1) && math.IsInf(got, 1) {
			return "never | never | "
		}
		if !(math.Abs(got/want-1) <= agreement) {
			tb.Errorf("%+v: real %+v, simulated %+v", c, onSockets, simulated)
		}
		*off = 100 * math.Abs(got/want-1)
		return fmt.Sprintf(format+" | "+format+" | %+.0f%%", want, got, 100*(got/want-1))
	}
	row = fmt.Sprintf("| %d, `%s` | `%s` | `%s` | %s | %s |", c.clients, c.profile, c.server, c.event,
		cells("%.1f s", want.seconds, got.seconds, &off.seconds), cells("%.0f", want.attempts, got.attempts, &off.attempts))
	return row, off
}

// BenchmarkSimulationAgainstSockets prints the table in docs/plan.md.
func BenchmarkSimulationAgainstSockets(b *testing.B) {
	for b.Loop() {
		rows, off := make([]string, len(comparisons)), make([]storm, len(comparisons))
		var running sync.WaitGroup
		turns := make(chan struct{}, 5)
		for i, c := range comparisons {
			running.Go(func() {
				turns <- struct{}{}
				defer func() { <-turns }()
				rows[i], off[i] = c.run(b, 3)
			})
		}
		running.Wait()
		fmt.Printf("\n%s\n", strings.ReplaceAll(strings.Join(rows, "\n"), "``", ""))
		var widest storm
		for _, o := range off {
			widest = storm{max(widest.seconds, o.seconds), max(widest.attempts, o.attempts)}
		}
		b.ReportMetric(widest.seconds, "%-off-in-time")
		b.ReportMetric(widest.attempts, "%-off-in-attempts")
	}
}

// These vary little from run to run, so one real run will do.
func TestTheSimulationAgreesWithRealSockets(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	for _, c := range []comparison{comparisons[8], comparisons[11], comparisons[14], comparisons[17]} {
		t.Run(c.server, func(t *testing.T) {
			t.Parallel()
			row, _ := c.run(t, 1)
			t.Log(row)
		})
	}
}
