//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// recordedWatch returns the arguments that watch a reference server of the test's own, and where they record.
func recordedWatch(t *testing.T) (args []string, path string) {
	t.Helper()
	server := start(t, "serve", "--listen", "0", "--control", "0")
	path = filepath.Join(t.TempDir(), "run.jsonl.gz")
	withSecrets := strings.Replace(server.Announced("control"), "://", "://ops:hunter2@", 1) + "/metrics?token=hunter2"
	return []string{"watch", withSecrets, "--interval", "100ms", "--json", "--record", path}, path
}

func finalSnapshot(t *testing.T, output string) (line string, s view.Snapshot) {
	t.Helper()
	output = strings.TrimSuffix(output, "\n")
	line = output[strings.LastIndexByte(output, '\n')+1:]
	if err := json.Unmarshal([]byte(line), &s); err != nil {
		t.Fatalf("%v: %q", err, line)
	}
	return line, s
}

func TestRecordingEndsWhereTheLiveRunDid(t *testing.T) {
	t.Parallel()
	args, path := recordedWatch(t)
	command := exec.Command(binary, args...)
	command.Env = append(os.Environ(), "TZ=Asia/Kolkata")
	live := testkit.Start(t, command)
	testkit.Eventually(t, "a reading", func() bool { return strings.Contains(live.Stdout.String(), `"up":true`) })
	_ = live.Cmd.Process.Signal(os.Interrupt)
	live.Wait()

	want, _ := finalSnapshot(t, live.Stdout.String())
	stdout, stderr, code := run(t, "replay", path, "--json")
	if got, _ := finalSnapshot(t, stdout); got != want || stderr != "" || code != 0 {
		t.Errorf("exit %d, stderr %q\nreplay %s\nlive   %s", code, stderr, got, want)
	}
	text, err := exec.Command(testkit.Program(t, "gzip", "gzip"), "-dc", path).Output()
	if err != nil || !strings.Contains(string(text), `"reading"`) || strings.Contains(string(text), "hunter2") {
		t.Errorf("gzip: %v\n%s", err, text)
	}
	if _, stderr, code := run(t, args...); code != 2 || !strings.Contains(stderr, "already exists") {
		t.Errorf("recording to the same file again: exit %d, %s", code, stderr)
	}
}

func TestRecordingSurvivesAKill(t *testing.T) {
	t.Parallel()
	args, path := recordedWatch(t)
	live := start(t, args...)
	testkit.Eventually(t, "a reading in the growing file", func() bool {
		time.Sleep(200 * time.Millisecond)
		output, _ := exec.Command(binary, "replay", path, "--json").Output()
		return strings.Contains(string(output), `"up":true`)
	})
	live.Kill()
	stdout, stderr, code := run(t, "replay", path, "--json")
	if _, last := finalSnapshot(t, stdout); code != 0 || len(last.Sources) != 1 || !strings.Contains(stderr, "cut short") {
		t.Errorf("exit %d, sources %v, stderr %q", code, last.Sources, stderr)
	}
	if stdout, _, _ := run(t, "report", path); !strings.Contains(stdout, "cut short") {
		t.Errorf("the report does not say so:\n%s", stdout)
	}
}

func TestRecordingFailsAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	args, path := recordedWatch(t)
	// A limit on the size of files fails a write half way, as a full disk does.
	live := testkit.Start(t, exec.Command("sh", append([]string{"-c", `ulimit -f 4 && exec "$@"`, "sh", binary}, args...)...))
	testkit.Eventually(t, "snapshots that show the write error", func() bool { return strings.Count(live.Stdout.String(), `"warning":"recording stopped`) >= 3 })
	if _, stderr, code := run(t, "replay", path, "--json"); code != 0 || !strings.Contains(stderr, "cut short") {
		t.Errorf("exit %d, stderr %q", code, stderr)
	}
}
