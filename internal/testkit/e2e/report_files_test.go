//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReportWritesWhatItsNameAsksFor(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, c := range []struct {
		name       string
		recordings []string
		want       string
	}{
		{"one.html", []string{keptRecording}, "<svg"},
		{"one.md", []string{keptRecording}, "| Sheds | 40 |"},
		{"two.md", []string{keptRecording, keptRecording}, "| Sheds | 40 | 40 | same |"},
		{"hostile.html", []string{hostileRecording(t)}, `&lt;img&gt;\x1b`},
	} {
		path := filepath.Join(dir, c.name)
		_, stderr, code := run(t, append([]string{"report", "-o", path}, c.recordings...)...)
		if written, _ := os.ReadFile(path); code != 0 || !strings.Contains(string(written), c.want) {
			t.Errorf("%s: exit %d, stderr %q, no %q in:\n%s", c.name, code, stderr, c.want, written)
		}
	}
}

func TestReportAndReplayRefuseBadFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const header = `{"format":"stormwatch-recording","version":1}` + "\n"
	earlier := file("earlier.html", "an earlier report")
	for path, want := range map[string]string{
		filepath.Join(dir, "absent"):                        "no such file",
		file("notes", "hello\n"):                            "not a Stormwatch recording",
		file("newer", strings.Replace(header, "1", "2", 1)): "format version 2",
		file("bare", header):                                "ends before its first snapshot",
		file("damaged", header+"]\n"):                       "line 2",
	} {
		for _, args := range [][]string{{"replay", path, "--json"}, {"report", path, "-o", earlier}, {"report", keptRecording, path, "-o", earlier}} {
			if stdout, stderr, code := run(t, args...); code != 2 || stdout != "" || !strings.Contains(stderr, want) || !strings.Contains(stderr, path) {
				t.Errorf("%v: exit %d, stdout %q, stderr %q", args, code, stdout, stderr)
			}
		}
	}
	if kept, _ := os.ReadFile(earlier); string(kept) != "an earlier report" {
		t.Errorf("a failed report left %q", kept)
	}
}
