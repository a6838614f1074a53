//go:build unix

package e2e

import (
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"stormwatch/internal/testkit"
)

// terminal is stormwatch running on a pty, with an emulator for a screen. It never answers a query.
type terminal struct {
	*testkit.Process
	tb            testing.TB
	keyboard, tty *os.File
	modes         *term.State
	// written is everything that reached the terminal, and drawn signals that there is more.
	written testkit.Output
	drawn   chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
}

// startOnTerminal runs stormwatch with arguments, and with any that look like NAME=value in its environment.
func startOnTerminal(tb testing.TB, width, height int, words ...string) *terminal {
	tb.Helper()
	return startOnTerminalIn(tb, "", width, height, words...)
}

// startOnTerminalIn is startOnTerminal in another folder.
func startOnTerminalIn(tb testing.TB, dir string, width, height int, words ...string) *terminal {
	tb.Helper()
	t := &terminal{tb: tb, emulator: vt.NewEmulator(width, height), drawn: make(chan struct{}, 1)}
	var err error
	if t.keyboard, t.tty, err = pty.Open(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		t.tty.Close()
		t.keyboard.Close()
		t.emulator.InputPipe().(io.Closer).Close()
	})
	t.resize(width, height)
	t.modes, _ = term.GetState(int(t.tty.Fd()))
	go io.Copy(io.Discard, t.emulator) //nolint:errcheck // it ends with the test
	go io.Copy(t, t.keyboard)          //nolint:errcheck // it ends with the test

	settings := slices.IndexFunc(words, func(w string) bool { return !strings.Contains(w, "=") })
	cmd := exec.Command(binary, words[settings:]...)
	cmd.Env = slices.Concat(os.Environ(), []string{"CI=", "NO_COLOR=", "TERM=xterm-256color"}, words[:settings])
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, t.tty, t.tty, t.tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	t.Process = testkit.Start(tb, cmd)
	return t
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.drawn <- struct{}{}:
	default:
	}
	return io.MultiWriter(&t.written, t.emulator).Write(p)
}

func (t *terminal) screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.emulator.String()
}

func (t *terminal) resize(width, height int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emulator.Resize(width, height)
	if err := pty.Setsize(t.keyboard, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}); err != nil {
		t.tb.Fatal(err)
	}
}

func (t *terminal) press(keys string) {
	if _, err := t.keyboard.WriteString(keys); err != nil {
		t.tb.Fatal(err)
	}
}

// await waits for one screen that matches every pattern.
func (t *terminal) await(patterns ...string) {
	t.tb.Helper()
	deadline := time.After(testkit.Patience)
	for {
		text := t.screen()
		if !slices.ContainsFunc(patterns, func(p string) bool { return !regexp.MustCompile(p).MatchString(text) }) {
			return
		}
		select {
		case <-t.drawn:
		case <-deadline:
			t.tb.Fatalf("the screen never matched %q:\n%s", patterns, text)
		}
	}
}

// awaitExit checks the exit code, and that the terminal is as it was found.
func (t *terminal) awaitExit(want int) {
	t.tb.Helper()
	if code := t.Wait(); code != want {
		text := t.screen()
		t.tb.Errorf("exit code %d, want %d:\n%s", code, want, text)
	}
	testkit.Eventually(t.tb, "the ordinary screen and its cursor", func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return !t.emulator.IsAltScreen() && !t.emulator.CursorHidden()
	})
	if modes, _ := term.GetState(int(t.keyboard.Fd())); !reflect.DeepEqual(modes, t.modes) {
		t.tb.Error("the terminal is left in raw mode")
	}
}
