package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// drillOutput is what a 'drill --json' printed.
type drillOutput struct {
	*testkit.Process
	code int
	last view.Snapshot
	// raised lists every finding that it ever showed.
	raised []string
}

func awaitDrill(tb testing.TB, p *testkit.Process) drillOutput {
	tb.Helper()
	out := drillOutput{Process: p, code: p.Wait()}
	for line := range strings.Lines(p.Stdout.String()) {
		out.last = view.Snapshot{}
		if err := json.Unmarshal([]byte(line), &out.last); err != nil {
			tb.Fatal(err)
		}
		for _, f := range out.last.Findings {
			out.raised = append(out.raised, f.ID)
		}
	}
	slices.Sort(out.raised)
	out.raised = slices.Compact(out.raised)
	return out
}

// starved reports whether the drill itself says that it was short of CPU.
func (out drillOutput) starved() bool {
	says := func(text string) bool {
		return out.last.Verdict != nil && slices.ContainsFunc(out.last.Verdict.Checks, func(c observe.Check) bool { return strings.Contains(c.Measured, text) })
	}
	return slices.Contains(out.raised, "generator-limited") || says("nothing was observed for") || says("no complete answer within")
}

func (out drillOutput) expect(t *testing.T, code int) (last view.Snapshot, raised []string) {
	t.Helper()
	if out.code != code {
		t.Fatalf("exit code %d, want %d; verdict %+v; findings %+v", out.code, code, out.last.Verdict, out.last.Findings)
	}
	return out.last, out.raised
}

// drilled waits for a 'drill --json' to end. It returns its last snapshot, and every finding that it ever showed.
func drilled(t *testing.T, p *testkit.Process, wantCode int) (last view.Snapshot, raised []string) {
	t.Helper()
	return awaitDrill(t, p).expect(t, wantCode)
}

// drillsRunning is shared by drills that run side by side, and held by one that runs alone.
var drillsRunning sync.RWMutex

// unstarved runs a drill, and repeats it alone if it reports that it was short of CPU: inconclusive is then
// the right verdict, and says nothing about what the test is for. Any other outcome stands.
func unstarved(tb testing.TB, begin func() *testkit.Process) drillOutput {
	tb.Helper()
	try := func(lock sync.Locker) drillOutput {
		lock.Lock()
		defer lock.Unlock()
		return awaitDrill(tb, begin())
	}
	for _, lock := range []sync.Locker{drillsRunning.RLocker(), &drillsRunning, &drillsRunning} {
		out := try(lock)
		if !out.starved() {
			return out
		}
		tb.Logf("the drill was short of CPU: %+v", out.last.Verdict)
	}
	testkit.Missing(tb, "CPU for a drill", "run it on a quieter machine")
	return drillOutput{}
}
