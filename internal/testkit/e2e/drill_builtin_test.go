package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/drill"
	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// drilled waits for a 'drill --json' to end. It returns its last snapshot, and every finding that it ever showed.
func drilled(t *testing.T, p *testkit.Process, wantCode int) (last view.Snapshot, raised []string) {
	t.Helper()
	code := p.Wait()
	for line := range strings.Lines(p.Stdout.String()) {
		last = view.Snapshot{}
		if err := json.Unmarshal([]byte(line), &last); err != nil {
			t.Fatal(err)
		}
		for _, f := range last.Findings {
			raised = append(raised, f.ID)
		}
	}
	if code != wantCode {
		t.Fatalf("exit code %d, want %d; verdict %+v; findings %+v", code, wantCode, last.Verdict, last.Findings)
	}
	slices.Sort(raised)
	return last, slices.Compact(raised)
}

func TestBuiltinDrillsRaiseTheirFindingAndTheirTwinsNone(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	findings := map[string]string{
		"cap-exceeded": "cap-exceeded", "cap-too-low": "cap-too-low", "constant-retry-after": "retry-after-echo",
		"equal-jitter": "narrow-jitter", "expired-cursor": "resume-loop", "idle-timeout": "periodic-drop",
		"imbalance": "imbalance", "lockstep": "lockstep", "lost-cursor": "no-resume", "no-backoff": "no-backoff",
		"ratchet": "backoff-ratchet", "resync-stampede": "resync-stampede", "retry-after-ignored": "retry-after-ignored",
		"second-wave": "scale-flap", "shed-health-check": "health-check-shed", "split-brain": "split-brain", "stranded": "stranded",
	}
	for _, name := range drill.BuiltinNames() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			finding, broken := findings[name]
			sound := []string{"drill", name, "--json"}
			if broken {
				sound = append(sound, "--repaired")
			}
			twin := start(t, sound...)
			if broken {
				if last, raised := drilled(t, start(t, "drill", name, "--json"), 1); !slices.Equal(raised, []string{finding}) {
					t.Errorf("raised %v, want only %s; verdict %+v", raised, finding, last.Verdict)
				}
			}
			if _, raised := drilled(t, twin, 0); len(raised) > 0 {
				t.Errorf("%v raised %v", sound, raised)
			}
		})
	}
}
