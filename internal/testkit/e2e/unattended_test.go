//go:build unix

package e2e

import (
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"stormwatch/internal/testkit"
)

// awaitPage waits until a page has some text.
func awaitPage(t *testing.T, url, want string) {
	t.Helper()
	testkit.Eventually(t, want+" in "+url, func() bool {
		response, err := http.Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // a cut page is asked for again
		return strings.Contains(string(body), want)
	})
}

func TestAnUnattendedWatchExportsAndRecordsAStormAndOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	fleet := start(t, "fleet", server.Announced("listen")+"/flags/stream", "--clients=100", "--control=0", "--profile=fixed", "--set=base=2s")
	dir := t.TempDir()
	watch := testkit.Start(t, exec.Command(testkit.Program(t, "nohup", "coreutils"), binary,
		"watch", server.Announced("control"), "--probe", fleet.Announced("control"), "--interval=250ms", "--export=0", "--record-dir", dir))
	export := watch.Announced("export")
	if !strings.HasPrefix(export, "http://127.0.0.1:") {
		t.Errorf("a bare port is served at %s", export)
	}
	awaitPage(t, export+"/snapshot.json", `"active":100`)
	awaitPage(t, export+"/metrics", "stormwatch_all_clear 1")
	_ = watch.Cmd.Process.Signal(syscall.SIGHUP)
	_ = server.Cmd.Process.Signal(syscall.SIGHUP) // to serve, it still means a drop
	awaitPage(t, export+"/snapshot.json", `"storm":{"number":1`)
	awaitPage(t, export+"/metrics", `stormwatch_state{state="steady"} 1`)
	_ = watch.Cmd.Process.Signal(syscall.SIGTERM)

	code := watch.Wait()
	files, _ := filepath.Glob(dir + "/*")
	if code != 0 || len(files) != 1 || !strings.Contains(watch.Stderr.String(), files[0]) {
		t.Fatalf("exit code %d, with recordings %v", code, files)
	}
	stdout, stderr, _ := run(t, "replay", files[0], "--json")
	if _, last := finalSnapshot(t, stdout); stderr != "" || last.Storm == nil || last.Storm.Recovered == nil {
		t.Errorf("the recording has the storm %+v; %s", last.Storm, stderr)
	}
}

func TestAClosedTerminalLiftsTheFaultsOfItsDashboard(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	control, path := server.Announced("control"), filepath.Join(t.TempDir(), "run.jsonl.gz")
	watch := startOnTerminal(t, 100, 30, "watch", control, "--server-control", control, "--allow-actions", "--interval=100ms", "--record", path)
	watch.await(`STEADY`)
	watch.press("o")
	watch.await(`(?i)y\W+confirm`)
	watch.press("\x1b[A\x1b[Dy") // up to the last field, and left to its longest time
	watch.await(`outage 503 100% for 2m`)
	watch.keyboard.Close()
	_ = watch.Cmd.Process.Signal(syscall.SIGHUP) // as the shell would, beside the kernel's
	watch.Wait()
	stdout, stderr, _ := run(t, "replay", path)
	if !strings.Contains(stdout, "heal") || stderr != "" {
		t.Errorf("the recording has no heal, or is not whole: %s\n%s", stderr, stdout)
	}
}
