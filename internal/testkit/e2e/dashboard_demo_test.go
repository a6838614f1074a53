//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const allClear = `✓ STEADY`

func TestDashboardThroughDropPublishAndRecovery(t *testing.T) {
	t.Parallel()
	// After the drop the cap is halved for a while, which sheds ten of the clients.
	term := startOnTerminal(t, 120, 40, "demo", "--clients", "200", "--max-streams", "380")
	term.await(allClear, `ACTIONS ON`, `200 streams`, `100% converged`, `version 1 from server`)

	term.press("d")
	term.await(`Drop 200 of 200 streams`)
	term.press("y")
	term.await(`STORM|RECOVERING`, `▼`)
	term.press("p")
	term.await(`version 2 from server`, `◆`)
	term.await(allClear+` +recovered in`, `200 streams`, `100% converged`, `100% in \d`, `0/s shed`, `peak [1-9]\S*/s +total [1-9]`,
		`first \S*[▁-█]`, `retry \S*[▁-█]`)

	term.press("/-199\r")
	term.await(`1–1 of 1`, `-199 .* streaming +converged +2 `)
	term.press("\r")
	term.await(`Client \S+-199`, `reset`)
	term.press("q")
	term.awaitExit(0)
}

func TestDashboardRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	signal := func(s syscall.Signal) func(*terminal) {
		return func(term *terminal) { _ = term.Cmd.Process.Signal(s) }
	}
	for name, end := range map[string]func(*terminal){
		"q":       func(term *terminal) { term.press("q") },
		"Ctrl-C":  func(term *terminal) { term.press("\x03") },
		"SIGINT":  signal(syscall.SIGINT),
		"SIGTERM": signal(syscall.SIGTERM),
	} {
		t.Run(name, func(t *testing.T) {
			term := startOnTerminal(t, 80, 24, "demo", "--clients", "10")
			term.await(`Active streams`)
			end(term)
			term.awaitExit(0)
		})
	}
}

func TestDashboardSurvivesAResizeStorm(t *testing.T) {
	t.Parallel()
	term := startOnTerminal(t, 80, 24, "demo", "--clients", "10")
	term.await(allClear)
	for i := range 300 {
		term.resize(1+i*37%200, 1+i*11%60)
	}
	term.resize(30, 8)
	term.await(`\A.*ACTIONS ON.*\n ✓ STEADY.*\n10 streams(.*\n){5}.*q quit`)
	term.resize(160, 48)
	term.await(`Instances and sources`, `1–10 of 10`)
	term.press("q")
	term.awaitExit(0)
}

func TestWatchingIsReadOnlyAndOutlivesTheServer(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen", "127.0.0.1:0", "--control", "127.0.0.1:0")
	term := startOnTerminal(t, 80, 24, "NO_COLOR=1", "watch", server.Announced("control"), "--ascii", "--interval", "100ms")
	term.await(`READ-ONLY`, `1/1 up`, `0 streams`)
	term.press("dypx")
	term.await(`--allow-actions`)
	server.Kill()
	term.await(`NO DATA`, `x 0/1 up`, `\? streams`)

	written := term.written.String()
	if odd := regexp.MustCompile(`[^\x00-\x7f]|\x1b\[[0-9;]*\d\d[0-9;]*m`).FindString(written); odd != "" {
		t.Errorf("with NO_COLOR and --ascii the terminal got %q", odd)
	}
	term.press("q")
	term.awaitExit(0)
}

// A terminal that never answers would hold up every command for five seconds.
func TestNoCommandQuestionsTheTerminal(t *testing.T) {
	t.Parallel()
	term := startOnTerminal(t, 80, 50, "--help")
	term.awaitExit(0)
	term.await(`Usage`)
	if written := term.written.String(); strings.Contains(written, "\x1b") {
		t.Errorf("--help wrote escape sequences: %.60q", written)
	}
}
