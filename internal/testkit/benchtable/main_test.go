package main

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

func TestEveryBenchmarkHasARow(t *testing.T) {
	declaration := regexp.MustCompile(`(?m)^func Benchmark(\w+)\(`)
	var declared, listed []string
	err := fs.WalkDir(os.DirFS(testkit.Root()), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(file, "_test.go"):
			for _, match := range declaration.FindAllStringSubmatch(testkit.Doc(t, file), -1) {
				declared = append(declared, "./"+path.Dir(file)+" "+match[1])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range benchmarks {
		listed = append(listed, b.pkg+" "+b.name)
		if !slices.Contains(declared, b.pkg+" "+b.name) {
			t.Errorf("%s has no Benchmark%s", b.pkg, b.name)
		}
	}
	for _, name := range declared {
		if !slices.Contains(listed, name) {
			t.Errorf("%s has no row in rows.go", name)
		}
	}
}

func TestTheTableGoesOnPastAFailureAndASkip(t *testing.T) {
	outputs := map[string]string{
		"Broken":  "--- FAIL: BenchmarkBroken\n",
		"Skipped": "--- SKIP: BenchmarkSkipped\n",
		"Plain":   "BenchmarkPlain\nBenchmarkPlain-2 \t 1\t 0.2412 held-KB-ratio\t 12345.6 B/client@1h\nPASS\n",
		"Parts":   "BenchmarkParts/socket.io-16 \t 30\t 5500000 ns/op\t 1100 B/op\nBenchmarkParts/from-the-start \t 3\t 2200000000 ns/op\n",
	}
	var table, problems strings.Builder
	failed := tabulate(&table, &problems, []benchmark{
		{name: "Broken", rows: []row{{"a", "{ns/op}", "1 s"}}},
		{name: "Skipped", rows: []row{{"b", "{MB} MB", "2 MB"}}},
		{name: "Plain", rows: []row{{"c", "{held-KB-ratio}", "0.10"}, {"d", "{B/client@1h} bytes", "flat"}}},
		{name: "Parts", rows: []row{{"e", "{socket.io ns/op}, {socket.io B/op}, 1/{from-the-start ns/op ÷ socket.io ns/op}", "1/40"}}},
	}, func(b benchmark) (output []byte, err error) {
		if b.name == "Broken" {
			err = errors.New("exit status 1")
		}
		return []byte(outputs[b.name]), err
	})
	want := "| what | measured | target | benchmark |\n|---|---|---|---|\n" +
		"| a | FAILED: ? | 1 s | `Broken` |\n" +
		"| b | ? MB | 2 MB | `Skipped` |\n" +
		"| c | 0.241 | 0.10 | `Plain` |\n" +
		"| d | 12,346 bytes | flat | `Plain` |\n" +
		"| e | 5.5 ms, 1.1 KB, 1/400 | 1/40 | `Parts` |\n"
	if table.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &table, want)
	}
	if !slices.Equal(failed, []string{"Broken", "Skipped"}) || problems.String() != outputs["Broken"]+"exit status 1\n"+outputs["Skipped"] {
		t.Errorf("failed: %v, with\n%s", failed, &problems)
	}
}
