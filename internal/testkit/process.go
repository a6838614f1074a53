package testkit

import (
	"bytes"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test started. It is stopped when the test ends.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Output
	tb             testing.TB
	done           chan struct{}
}

// Output is what a process has written so far.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// Start runs cmd and captures whichever of its outputs are not already directed.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{Cmd: cmd, tb: tb, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Stderr
	}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // the result is read from ProcessState
		close(p.done)
	}()
	tb.Cleanup(func() {
		p.Stop()
		if tb.Failed() {
			tb.Logf("%v\nstdout ends: %s\nstderr ends: %s", cmd.Args, tail(&p.Stdout), tail(&p.Stderr))
		}
	})
	return p
}

func tail(o *Output) string {
	text := o.String()
	return text[max(0, len(text)-3000):]
}

// Stop asks the process to end, so that it can take its workers along, and kills it if it lingers.
func (p *Process) Stop() {
	_ = p.Cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-p.done:
	case <-time.After(2 * time.Second):
		p.Kill()
	}
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // it may have ended already
	<-p.done
}

// Wait returns the exit code once the process has ended by itself.
func (p *Process) Wait() int {
	p.tb.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.tb.Fatalf("%v did not end", p.Cmd.Args)
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Announced waits for a line such as "control http://127.0.0.1:1234" on stdout, and returns its URL.
func (p *Process) Announced(name string) string {
	p.tb.Helper()
	line := regexp.MustCompile(`(?m)^` + name + ` +(\S+://\S+).*\n`)
	Eventually(p.tb, "the "+name+" URL", func() bool { return line.MatchString(p.Stdout.String()) })
	return line.FindStringSubmatch(p.Stdout.String())[1]
}
