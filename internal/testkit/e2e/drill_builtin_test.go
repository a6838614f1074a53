package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/drill"
	"stormwatch/internal/testkit"
)

// builtinFindings has all that each built-in drill with a fault must raise.
var builtinFindings = map[string]string{
	"cap-exceeded": "cap-exceeded", "cap-too-low": "cap-too-low", "constant-retry-after": "retry-after-echo",
	"equal-jitter": "narrow-jitter", "expired-cursor": "resume-loop", "idle-timeout": "periodic-drop",
	"imbalance": "imbalance", "lockstep": "lockstep", "lost-cursor": "no-resume", "no-backoff": "no-backoff",
	"ratchet": "backoff-ratchet", "resync-stampede": "resync-stampede", "retry-after-ignored": "retry-after-ignored",
	"second-wave": "scale-flap", "shed-health-check": "health-check-shed", "split-brain": "split-brain", "stranded": "stranded",
	"silent-streams": "silent-streams", "duplicate-streams": "duplicate-streams", "refused-loop": "refused-loop",
	"fallback-failing": "fallback-failing", "flapping": "flapping no-backoff", "retry-overload": "retry-overload",
}

// alwaysOnSockets are the drills that the slower suite runs for real, beside those that cannot be simulated.
// Between them they restart real instances, shed in both ways, and run a fleet of 2,000.
var alwaysOnSockets = []string{"restart", "rolling-deploy", "stranded"}

func canBeSimulated(name string) bool {
	text, err := drill.Builtin(name, false)
	if err == nil {
		_, err = drill.Options{Simulate: true}.Parse(name, text)
	}
	return err == nil
}

// expectBuiltin checks that a drill with a fault fails with its findings alone, and that its repair, or a drill
// with no fault, passes with none.
func expectBuiltin(t *testing.T, name string, play func(args ...string) drillOutput) {
	t.Helper()
	sound := []string{"drill", name, "--json"}
	if finding, broken := builtinFindings[name]; broken {
		if last, raised := play(sound...).expect(t, 1); !slices.Equal(raised, strings.Fields(finding)) {
			t.Errorf("raised %v, want only %s; verdict %+v", raised, finding, last.Verdict)
		}
		sound = append(sound, "--repaired")
	}
	if _, raised := play(sound...).expect(t, 0); len(raised) > 0 {
		t.Errorf("%v raised %v", sound, raised)
	}
}

func TestBuiltinDrillsOnVirtualTime(t *testing.T) {
	t.Parallel()
	for _, name := range drill.BuiltinNames() {
		if !canBeSimulated(name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectBuiltin(t, name, func(args ...string) drillOutput { return awaitDrill(t, start(t, append(args, "--simulate")...)) })
		})
	}
}

// With STORMWATCH_DRILLS=all, every drill runs on real sockets.
func TestBuiltinDrillsOnSockets(t *testing.T) {
	all := os.Getenv("STORMWATCH_DRILLS") == "all"
	if !all {
		testkit.Slow(t)
	}
	t.Parallel()
	for _, name := range drill.BuiltinNames() {
		if !all && canBeSimulated(name) && !slices.Contains(alwaysOnSockets, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectBuiltin(t, name, func(args ...string) drillOutput {
				return unstarved(t, func() *testkit.Process { return start(t, args...) })
			})
		})
	}
}
