//go:build unix

package ui

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/term"

	"stormwatch/internal/testkit"
)

// faulty panics while a frame is drawn.
type faulty struct{ *world }

func (faulty) Position() Position { panic("a bug in drawing") }

// TestTerminalIsRestoredAfterAPanic runs this test binary again, on a pty, as a dashboard with a bug.
func TestTerminalIsRestoredAfterAPanic(t *testing.T) {
	if where := os.Getenv("PANIC_IN"); where != "" {
		o := Options{Feed: &world{}, Mark: func(string) { panic("a bug in a command") }}
		if where == "drawing" {
			o.Player = faulty{}
		}
		fmt.Println("ended with", Run(context.Background(), o))
		return
	}
	for _, where := range []string{"drawing", "a command"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			keyboard, tty, err := pty.Open()
			if err != nil {
				t.Fatal(err)
			}
			defer keyboard.Close()
			defer tty.Close()
			before, _ := term.GetState(int(tty.Fd()))
			var screen testkit.Output
			go io.Copy(&screen, keyboard) //nolint:errcheck // it ends when the pty is closed

			cmd := exec.Command(os.Args[0], "-test.run=^TestTerminalIsRestoredAfterAPanic$")
			cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), "PANIC_IN="+where), tty, tty, tty
			p := testkit.Start(t, cmd)
			if where == "a command" {
				testkit.Eventually(t, "a frame", func() bool { return strings.Contains(screen.String(), "NO DATA") })
				_, _ = keyboard.WriteString("m")
			}
			p.Wait()
			testkit.Eventually(t, "the error", func() bool { return strings.Contains(screen.String(), "ended with dashboard:") })

			if after, _ := term.GetState(int(tty.Fd())); !reflect.DeepEqual(before, after) {
				t.Error("the terminal is left in raw mode")
			}
			_, left, _ := strings.Cut(screen.String(), ansi.ResetModeAltScreenSaveCursor)
			if !strings.Contains(left, "a bug in "+where) || !strings.Contains(left, ansi.ShowCursor) {
				t.Errorf("the ordinary screen should have its cursor and the panic: %q", screen.String())
			}
		})
	}
}
