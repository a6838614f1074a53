// Benchtable runs every benchmark and prints the table of docs/performance.md.
//
//	go run ./internal/testkit/benchtable [PATTERN]
//
// PATTERN is a regular expression, and keeps the benchmarks whose package or name it matches.
// The output of a benchmark that fails or skips goes to standard error, and the exit code is then 1.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/testkit"
)

func main() {
	log.SetFlags(0)
	pattern, err := regexp.Compile("(?i)" + strings.Join(os.Args[1:], "|"))
	if err != nil {
		log.Fatal(err)
	}
	chosen := slices.DeleteFunc(benchmarks, func(b benchmark) bool { return !pattern.MatchString(b.pkg + " " + b.name) })
	if len(chosen) == 0 {
		log.Fatalf("no benchmark's package or name matches %q", os.Args[1:])
	}
	if failed := tabulate(os.Stdout, os.Stderr, chosen, goTest); len(failed) > 0 {
		log.Fatalf("failed or skipped: %s", strings.Join(failed, ", "))
	}
}

func goTest(b benchmark) ([]byte, error) {
	// Without -v, a benchmark that skips does not say why.
	command := exec.Command("go", "test", b.pkg, "-v", "-run", "^$", "-bench", "^Benchmark"+b.name+"$", "-benchtime", b.benchtime)
	command.Dir = testkit.Root()
	return command.CombinedOutput()
}

// tabulate prints each benchmark's rows as it ends, and returns the names of those that left a figure out or failed.
func tabulate(table, problems io.Writer, chosen []benchmark, run func(benchmark) ([]byte, error)) (failed []string) {
	fmt.Fprint(table, "| what | measured | target | benchmark |\n|---|---|---|---|\n")
	for _, b := range chosen {
		output, err := run(b)
		figures, sound := parseFigures(string(output)), err == nil
		for _, r := range b.rows {
			measured, complete := figures.fill(r.measured)
			if err != nil {
				measured = "FAILED: " + measured
			}
			sound = sound && complete
			fmt.Fprintf(table, "| %s | %s | %s | `%s` |\n", r.what, measured, r.target, b.name)
		}
		if !sound {
			failed = append(failed, b.name)
			fmt.Fprintf(problems, "%s", output)
			if err != nil {
				fmt.Fprintln(problems, err)
			}
		}
	}
	return failed
}
