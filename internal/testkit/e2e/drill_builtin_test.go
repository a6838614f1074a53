package e2e

import (
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/drill"
	"stormwatch/internal/testkit"
)

func TestBuiltinDrillsRaiseTheirFindingAndTheirTwinsNone(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	findings := map[string]string{
		"cap-exceeded": "cap-exceeded", "cap-too-low": "cap-too-low", "constant-retry-after": "retry-after-echo",
		"equal-jitter": "narrow-jitter", "expired-cursor": "resume-loop", "idle-timeout": "periodic-drop",
		"imbalance": "imbalance", "lockstep": "lockstep", "lost-cursor": "no-resume", "no-backoff": "no-backoff",
		"ratchet": "backoff-ratchet", "resync-stampede": "resync-stampede", "retry-after-ignored": "retry-after-ignored",
		"second-wave": "scale-flap", "shed-health-check": "health-check-shed", "split-brain": "split-brain", "stranded": "stranded",
		"silent-streams": "silent-streams", "duplicate-streams": "duplicate-streams", "refused-loop": "refused-loop",
		"fallback-failing": "fallback-failing", "flapping": "flapping no-backoff", "retry-overload": "retry-overload",
	}
	for _, name := range drill.BuiltinNames() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			finding, broken := findings[name]
			sound := []string{"drill", name, "--json"}
			if broken {
				sound = append(sound, "--repaired")
			}
			if broken {
				last, raised := unstarved(t, func() *testkit.Process { return start(t, "drill", name, "--json") }).expect(t, 1)
				if slices.Sort(raised); !slices.Equal(raised, strings.Fields(finding)) {
					t.Errorf("raised %v, want only %s; verdict %+v", raised, finding, last.Verdict)
				}
			}
			if _, raised := unstarved(t, func() *testkit.Process { return start(t, sound...) }).expect(t, 0); len(raised) > 0 {
				t.Errorf("%v raised %v", sound, raised)
			}
		})
	}
}
