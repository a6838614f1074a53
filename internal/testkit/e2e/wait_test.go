package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"stormwatch/internal/testkit"
)

// versionsPage serves a gauge for each pod, as the function gives them for the nth read.
func versionsPage(t *testing.T, pods func(read int64) map[string]int) []string {
	t.Helper()
	var reads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "up 1")
		for pod, version := range pods(reads.Add(1)) {
			fmt.Fprintf(w, "flags_version{pod=%q} %d\n", pod, version)
		}
	}))
	t.Cleanup(server.Close)
	return []string{"wait", server.URL, "--client-version=flags_version", "--client-label=pod", "--interval=50ms"}
}

func TestWaitExitCodes(t *testing.T) {
	t.Parallel()
	always := func(pods map[string]int) func(int64) map[string]int {
		return func(int64) map[string]int { return pods }
	}
	after := func(reads int64, before, then map[string]int) func(int64) map[string]int {
		return func(read int64) map[string]int {
			return map[bool]map[string]int{false: before, true: then}[read > reads]
		}
	}
	current, stale := map[string]int{"a": 7, "b": 7}, map[string]int{"a": 7, "b": 6}
	const patient, brief = " --timeout=80s", " --timeout=4s"
	const agree = " --want=same"
	for name, c := range map[string]struct {
		pods  func(int64) map[string]int
		flags string
		code  int
		says  string
	}{
		"converges":                 {after(3, stale, current), agree + patient, 0, "2 of 2 clients (100%) hold version 7"},
		"half is enough":            {always(stale), "--converged=50%" + agree + patient, 0, "1 of 2"},
		"pod replaced":              {after(3, stale, map[string]int{"a": 7, "c": 7}), "--forget-after=300ms --min-clients=2" + agree + patient, 0, "2 of 2"},
		"one stays stale":           {always(stale), agree + brief, 1, "b  behind  version 6"},
		"stale one is lost":         {after(3, stale, map[string]int{"a": 7}), agree + brief, 1, "b  unknown  version 6"},
		"another is wanted":         {always(current), "--want=8" + brief, 1, "0 of 2"},
		"too few":                   {always(current), "--min-clients=3" + agree + brief, 1, "3 clients are required"},
		"no clients":                {always(nil), agree + brief, 3, "could not measure"},
		"a dead source":             {always(current), testkit.FreeAddress(t) + agree + brief, 3, "refused"},
		"equally stale":             {always(current), patient, 2, "give --want VERSION"},
		"a server's":                {always(current), "--server-version=up" + brief, 1, "0 of 2 clients (0%) hold version 1"},
		"same, whatever a server's": {always(current), "--server-version=up --want=Same" + patient, 0, "hold version 7"},
		"no server version":         {always(current), "--server-version=misspelt" + brief, 3, "could not measure"},
	} {
		// Started here and not in parallel subtests, which would run two at a time.
		p := start(t, append(versionsPage(t, c.pods), strings.Fields(c.flags)...)...)
		defer func() {
			if code, text := p.Wait(), p.Stdout.String()+p.Stderr.String(); code != c.code || !strings.Contains(text, c.says) {
				t.Errorf("%s: exit code %d, want %d and %q:\n%s", name, code, c.code, c.says, text)
			}
		}()
	}
}

func TestInterruptedWaitNeverPasses(t *testing.T) {
	t.Parallel()
	for signal, code := range map[os.Signal]int{os.Interrupt: 130, syscall.SIGTERM: 143} {
		p := start(t, append(versionsPage(t, func(int64) map[string]int { return nil }), "--want=7", "--timeout=80s")...)
		testkit.Eventually(t, "progress", func() bool { return strings.Contains(p.Stdout.String(), "waiting") })
		if err := p.Cmd.Process.Signal(signal); err != nil || p.Wait() != code {
			t.Errorf("%s: exit code %d, %v; want %d", signal, p.Wait(), err, code)
		}
	}
}
