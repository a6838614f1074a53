package e2e

import (
	"net"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

func TestDemoLeavesNoChildEvenWhenKilled(t *testing.T) {
	t.Parallel()
	demo := start(t, "demo", "--clients=100", "--json")
	s := awaitSnapshot(t, demo, "the fleet", recoveredFrom(0, 100))
	if *s.Streams.Cap != 120 || len(s.Sources) != 2 {
		t.Fatalf("streams %+v, sources %+v", s.Streams, s.Sources)
	}
	demo.Kill()
	for _, source := range s.Sources {
		testkit.Eventually(t, "the end of the child at "+source.Name, func() bool {
			conn, err := net.Dial("tcp", source.Name)
			if err == nil {
				conn.Close()
			}
			return err != nil
		})
	}
}

func TestDemoWithoutATerminalPrintsLinesAndASummary(t *testing.T) {
	t.Parallel()
	demo := start(t, "demo", "--clients=100")
	testkit.Eventually(t, "a steady line", func() bool { return strings.Contains(demo.Stdout.String(), "STEADY      streams 100/120") })
	demo.Stop()
	if text := demo.Stdout.String(); demo.Wait() != 0 || strings.Contains(text, "\x1b") || !strings.Contains(text, "100 open, peak 100; 100 accepted, 0 shed") {
		t.Errorf("exit code %d:\n%s", demo.Wait(), text)
	}
}
