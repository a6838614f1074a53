package cli

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"stormwatch/internal/run/recording"
)

func TestNoOutputOverwritesARecordingAnInputOrAnotherOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	writer, err := recording.Create("old.html", nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := cmp.Or(writer.Close(), os.MkdirAll("a/b", 0o777), os.Symlink("a/b", "deep"), os.Symlink("../new.xml", "a/dangling"),
		os.WriteFile("mine.yaml", nil, 0o666), os.Link("mine.yaml", "hard.md"), os.Symlink("old.html", "soft.md"), os.WriteFile("last.xml", nil, 0o666),
		os.WriteFile("future.md", []byte(`{"format":"stormwatch-recording","version":9}`), 0o666)); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"drill lockstep --junit old.html --record old.html":    "is a recording",
		"drill lockstep --junit old.html":                      "is a recording",
		"drill lockstep --report soft.md":                      "is a recording",
		"drill lockstep --report future.md":                    "is a recording",
		"report old.html -o ./a/../old.html":                   "is a recording",
		"drill mine.yaml --junit ./mine.yaml":                  "is read by this run",
		"drill mine.yaml --report hard.md":                     "is read by this run",
		"drill lockstep --junit new.xml --record ./new.xml":    "both name",
		"drill lockstep --junit new.xml --record a/dangling":   "both name",
		"drill lockstep --junit a/x.md --report deep/../x.md":  "both name",
		"drill lockstep --junit x.md --report deep/../x.md":    "allowed",
		"drill mine.yaml --junit last.xml --report a/last.xml": "allowed",
		"drill lockstep --junit /dev/null --report /dev/null":  "allowed",
	} {
		root := rootCommand()
		command, rest, _ := root.Find(strings.Fields(line))
		if err := command.ParseFlags(rest); err != nil {
			t.Fatal(err)
		}
		err := root.PersistentPreRunE(command, command.Flags().Args())
		if (err == nil) != (want == "allowed") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}
