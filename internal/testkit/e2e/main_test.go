// Package e2e tests the built binary as its users run it: on real sockets, in a pty, beside real servers.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"stormwatch/internal/testkit"
)

var binary string

func TestMain(m *testing.M) {
	// Under nohup, children would ignore the SIGHUP that tests send. They do not inherit a signal that is caught.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "stormwatch-e2e")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "stormwatch")
	if output, err := exec.Command("go", "build", "-o", binary, "stormwatch").CombinedOutput(); err != nil {
		fmt.Printf("go build: %v\n%s", err, output)
		return 1
	}
	return m.Run()
}

// start runs stormwatch in the background until the test ends.
func start(tb testing.TB, args ...string) *testkit.Process {
	tb.Helper()
	return testkit.Start(tb, exec.Command(binary, args...))
}

// run runs stormwatch to its end.
func run(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	p := start(t, args...)
	code = p.Wait()
	return p.Stdout.String(), p.Stderr.String(), code
}
