//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

// keptRecording is 11 seconds of a demo with 20 clients, an outage and a mark.
const keptRecording = "../../run/recording/testdata/v1-demo.jsonl.gz"

// hostileRecording has a stale client whose name is markup and terminal escapes.
func hostileRecording(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hostile.jsonl")
	lines := `{"format":"stormwatch-recording","version":1}
{"at":"2026-01-05T14:00:00Z","source":"apps","census":{"clients":[{"id":"ok","version":"2"},{"id":"<img>\u001b]0;owned\u0007","version":"1"}]}}
{"at":"2026-01-05T14:00:00Z","source":"apps","contact":{"state":"up"}}
{"at":"2026-01-05T14:00:00Z","mark":"\u001b]0;owned\u0007"}
{"at":"2026-01-05T14:00:01Z","tick":true}
{"end":true}
`
	if err := os.WriteFile(path, []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestReplayOnScreen(t *testing.T) {
	t.Parallel()
	screen := startOnTerminal(t, 100, 30, "replay", keptRecording)
	screen.await(`REPLAY`)
	screen.press("]")
	screen.await(`REPLAY paused 10s/10s`, `STEADY`)
	screen.press("N")
	screen.await(`REPLAY paused 3\.\ds/10s`, `mark 1`, `STORM`)
	screen.press("c")
	screen.await(`sdk-\d+ .*waiting`)
	screen.press("\x03")
	screen.awaitExit(0)
}

func TestReplayKeepsOutsideTextAsText(t *testing.T) {
	t.Parallel()
	path := hostileRecording(t)
	screen := startOnTerminal(t, 120, 30, "replay", path)
	screen.await(`REPLAY`)
	screen.press("c")
	screen.await(`<img>\\x1b`)
	outputs := []string{screen.written.String()}
	for _, args := range [][]string{{"replay", path}, {"replay", path, "--json"}, {"report", path}} {
		stdout, _, _ := run(t, args...)
		outputs = append(outputs, stdout)
	}
	for i, output := range outputs {
		if !strings.Contains(output, `\x1b`) || strings.Contains(output, "\x1b]0;") {
			t.Errorf("output %d: %q", i, output)
		}
	}
}

func TestReplayIntoAClosedPipe(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"replay", keptRecording, "--json"}, {"replay", keptRecording}, {"report", keptRecording}} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		reader.Close()
		command := exec.Command(binary, args...)
		command.Stdout = writer
		p := testkit.Start(t, command)
		writer.Close()
		if code := p.Wait(); code != 0 || p.Stderr.String() != "" {
			t.Errorf("%v: exit %d, stderr %q", args, code, p.Stderr.String())
		}
	}
}
