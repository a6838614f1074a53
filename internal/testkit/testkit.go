// Package testkit helps tests run the real binary and real outside servers on loopback.
package testkit

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Patience bounds every wait. It is generous, because only a failing test ever uses it up.
const Patience = 90 * time.Second

// Missing skips the test for want of something outside the repository, or fails it in CI.
func Missing(tb testing.TB, what, remedy string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is missing: %s", what, remedy)
	}
	tb.Skipf("%s is missing: %s", what, remedy)
}

// Program returns the path of an outside program, which debianPackage installs.
func Program(tb testing.TB, name, debianPackage string) string {
	tb.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(tb, name, "apt-get install "+debianPackage)
	return ""
}

// Slow skips a test that belongs to the slower suite, which STORMWATCH_SLOW=1 and .ci/run turn on.
func Slow(tb testing.TB) {
	tb.Helper()
	if os.Getenv("STORMWATCH_SLOW") == "" {
		tb.Skip("part of the slower suite: set STORMWATCH_SLOW=1")
	}
}

// Eventually waits for something that happens in another process or on a real socket.
func Eventually(tb testing.TB, what string, happened func() bool) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for !happened() {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// AwaitPort waits until something listens on address.
func AwaitPort(tb testing.TB, address string) {
	tb.Helper()
	Eventually(tb, "a listener on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}
