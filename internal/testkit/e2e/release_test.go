package e2e

import (
	"os"
	"strings"
	"testing"
)

// The files in testdata/release stand for those that people keep, and each .plan is what its release
// made of its drill. Never regenerate them: if a test here fails, the code must go on reading the old form.
// The recordings of the releases are tested beside the reader.

func TestReleasedDrillsOpenWhole(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"server-drill": "--allow-actions", "target-drill": "--allow-actions", "simulated-drill": "--simulate"} {
		plan, err := os.ReadFile("testdata/release/" + name + ".plan")
		if err != nil {
			t.Fatal(err)
		}
		var lines []string
		for line := range strings.Lines(string(plan)) {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
		runExpecting(t, []string{"drill", "testdata/release/" + name + ".yaml", "--dry-run", flag}, 0, lines...)
	}
}

func TestReleasedConfigAndPresetOpenWhole(t *testing.T) {
	t.Parallel()
	page := serveEditablePage(t, `push_build_info{zone="a"} 1
push_open_streams{zone="a"} 41
push_open_streams{zone="b"} 500
push_requests_total{zone="a",code="200"} 90
push_requests_total{zone="a",code="429"} 3
push_limit{zone="a"} 100
push_version{zone="a",hash="abc"} 7
app_version{zone="a",pod="one"} 7
app_version{zone="a",pod="two"} 7
`)
	config := []string{"--config", "testdata/release/config.yaml", "--env", "staging", page.address}
	runExpecting(t, append([]string{"check"}, config...), 0, "push", "active 40", "accepted 90", "shed 3", "100")
	runExpecting(t, append([]string{"wait"}, config...), 0, "hold version 7")
	s := startJSONWatch(t, config...).shows(40, 0, 0)
	if *s.Streams.Cap != 100 || s.Clients.Converged != 2 || s.Clients.Reference.Hash != "abc" {
		t.Errorf("cap %d, clients %+v", *s.Streams.Cap, s.Clients)
	}
}
