// Package rig starts and stops test servers and fleets, and routes actions to them and to the user's hooks.
package rig

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"

	"stormwatch/internal/traffic/control"
	"stormwatch/internal/traffic/fleet"
)

const (
	startTimeout   = 30 * time.Second
	exitUnmeasured = 3
)

// Child is a serve or fleet command in a process of its own, which gives it its own limit on open files.
// It exits when its standard input closes, and so cannot outlive us however we end.
type Child struct {
	// Control is its control port. Listen is nil for a fleet.
	Control, Listen *url.URL

	cmd    *exec.Cmd
	stdin  io.Closer
	stderr tail
	done   chan struct{}
}

// Spawn runs this program again with a command and its flags, on free loopback ports.
func Spawn(ctx context.Context, command string, args ...string) (*Child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args = append([]string{command, "--lifeline", "--control=127.0.0.1:0"}, args...)
	listens := command != "fleet"
	if listens {
		args = append(args, "--listen=127.0.0.1:0")
	}
	c := &Child{cmd: exec.Command(self, args...), done: make(chan struct{})}
	// Ctrl-C at the terminal is ours to handle: the child has to last until we have taken a last reading.
	c.cmd.SysProcAttr, c.cmd.Stderr = ownGroup(), &c.stderr
	c.cmd.Env = append(os.Environ(), control.TokenVariable+"=") // the token is for ports that other machines reach
	if c.stdin, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	go func() {
		defer close(c.done)
		if c.readAddresses(stdout, listens) {
			close(ready)
		}
		_, _ = io.Copy(io.Discard, stdout)
		_ = c.cmd.Wait() // Err reads the result from ProcessState
	}()

	select {
	case <-ready:
		return c, nil
	case <-c.done:
		return nil, c.Err()
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(startTimeout):
		err = fmt.Errorf("%s did not start within %s", command, startTimeout)
	}
	c.Stop()
	return nil, err
}

// readAddresses reads the lines such as "control http://127.0.0.1:9090" that a command starts with.
func (c *Child) readAddresses(stdout io.Reader, listens bool) bool {
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		switch words := strings.Fields(lines.Text()); {
		case len(words) < 2:
		case words[0] == "control":
			c.Control, _ = url.Parse(words[1])
		case words[0] == "listen":
			c.Listen, _ = url.Parse(words[1])
		}
		if c.Control != nil && (c.Listen != nil || !listens) {
			return true
		}
	}
	return false
}

// Done is closed once the process has ended.
func (c *Child) Done() <-chan struct{} { return c.done }

// Err says why the process ended, in its own words if it left any. Call it after Done.
func (c *Child) Err() error {
	command := c.cmd.Args[1]
	if _, words, found := strings.Cut(c.stderr.lastLine(), " "+command+": "); found && c.cmd.ProcessState.Exited() {
		if c.cmd.ProcessState.ExitCode() == exitUnmeasured {
			return machineError(words)
		}
		return errors.New(words)
	}
	return fmt.Errorf("%s ended: %s", command, c.cmd.ProcessState)
}

// machineError keeps a fleet's own words while matching fleet.ErrMachine.
type machineError string

func (e machineError) Error() string { return string(e) }
func (machineError) Unwrap() error   { return fleet.ErrMachine }

// Stop ends the process and waits for it.
func (c *Child) Stop() {
	_ = c.stdin.Close()
	_ = c.cmd.Process.Kill() // it has nothing to save, and may have ended already
	<-c.done
}

// tail keeps the end of a process's output.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 4096
	t.text = append(t.text, p...)
	t.text = append(t.text[:0], t.text[max(0, len(t.text)-keep):]...)
	return len(p), nil
}

func (t *tail) lastLine() string {
	text := strings.TrimSpace(string(t.text))
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
