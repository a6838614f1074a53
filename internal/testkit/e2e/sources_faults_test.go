package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

func TestASourceThatFailsLeavesAGapAndNoFalseCount(t *testing.T) {
	t.Parallel()
	const page = "stormwatch_streams_active 500\nstormwatch_streams_accepted_total %d\n"
	source := serveEditablePage(t, fmt.Sprintf(page, 9000))
	w := startJSONWatch(t, "http://me:hunter2@"+source.address+"/metrics?key=hunter2")
	w.shows(500, 0, 0)
	for text, want := range map[string]string{"": "500", "<html>Sign in": "login page", "\x00\x1b[2J": "no metrics", "stormwatch_streams_active{ 1": "line 1"} {
		source.text.Store(text)
		w.until(want, func(s view.Snapshot) bool {
			return len(s.Sources) == 1 && !s.Sources[0].Up && strings.Contains(s.Sources[0].Error, want) && s.Streams.Active == nil
		})
	}
	source.text.Store(fmt.Sprintf(page, 9002) + `stormwatch_streams_shed_total{reason="cap"} 3`)
	w.shows(500, 2, 3)
	if output := w.Stdout.String() + w.Stderr.String(); strings.Contains(output, "hunter2") {
		t.Error("the password was printed")
	}
}

func TestARollingDeployIsFollowed(t *testing.T) {
	t.Parallel()
	pod := func(streams, version int) string {
		return serveEditablePage(t, fmt.Sprintf("stormwatch_streams_active %d\nstormwatch_streams_limit 50\nstormwatch_flags_version %d\n", streams, version)).address
	}
	old, kept, replacement := pod(30, 1), pod(20, 1), pod(7, 2)
	listing := func(a, b string) string { return fmt.Sprintf(`[{"targets": [%q, %q]}]`, a, b) }
	path := testkit.WriteFile(t, "pods.json", listing(old, kept))
	w := startJSONWatch(t, "file:"+path)
	w.shows(50, nil, 0)
	if err := os.WriteFile(path, []byte(listing(kept, replacement)), 0o600); err != nil {
		t.Fatal(err)
	}
	w.until("the new pod in place of the old", func(s view.Snapshot) bool {
		pods := map[string]string{}
		for _, in := range s.Instances {
			if in.Up {
				pods[in.Name] = fmt.Sprintf("%d/%d v%s", *in.Active, *in.Cap, in.Version)
			}
		}
		return len(s.Sources) == 2 && len(s.Instances) == 2 && pods[kept] == "20/50 v1" && pods[replacement] == "7/50 v2"
	})
	w.shows(27, nil, 0)
}

func TestConvergenceFromStatusURLs(t *testing.T) {
	t.Parallel()
	args := []string{"--version-path", "flags.v", "--hash-path", "flags.h", "--want", "5"}
	for _, status := range []string{`{"flags": {"v": 5.0, "h": "a"}}`, `{"flags": {"v": "5", "h": "a"}}`, `{"flags": {"v": 5, "h": "b"}}`, `{"flags": {"v": 4, "h": "c"}}`, ""} {
		args = append(args, "--client-status", serveEditablePage(t, status).address)
	}
	startJSONWatch(t, args...).until("every kind of client", func(s view.Snapshot) bool {
		c := s.Clients
		return c.Total == 5 && c.Converged == 2 && c.Diverged == 1 && c.Behind == 1 && c.Unknown == 1
	})
}

func TestAServerThatStopsExportingItsVersionIsUnknown(t *testing.T) {
	t.Parallel()
	a, b := serveEditablePage(t, "open 10\nv{h=\"x\"} 42\n"), serveEditablePage(t, "open 10\nv{h=\"x\"} 42\n")
	w := startJSONWatch(t, a.address, b.address, "--active=open", "--client-version=v", "--hash-label=h")
	for _, page := range []string{"open 10\n", "open 10\nv 42\n"} {
		b.text.Store("open 10\nv{h=\"x\"} 42\n")
		w.until("both", func(s view.Snapshot) bool { return s.Clients.Converged == 2 })
		b.text.Store(page)
		w.until("one unknown", func(s view.Snapshot) bool { return s.Clients.Converged == 1 && s.Clients.Unknown == 1 && !s.AllClear })
	}
}
