package auditor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"time"
)

// termGrace is how long a process gets to end when it is asked to.
const termGrace = 2 * time.Second

// process is a run of the user's command, in a process group of its own.
type process struct {
	cmd *exec.Cmd
	// done is closed once the command has exited, and nothing is left in its group.
	done chan struct{}
	output
}

// startProcess gives the command any files from descriptor 3 on.
func startProcess(command, environment []string, files ...*os.File) (*process, error) {
	p := &process{cmd: exec.Command(command[0], command[1:]...), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = environment, p, p, ownGroup()
	p.cmd.ExtraFiles = files
	// Some programs end with their input, and a child that has left the group may keep the output open.
	input, err := p.cmd.StdinPipe()
	if err == nil {
		p.cmd.WaitDelay = termGrace / 4
		err = p.cmd.Start()
	}
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return nil, &UsageError{fmt.Errorf("the command %q was not found: give a program on the PATH or its path, and then each argument apart", command[0])}
	case err != nil:
		return nil, &UsageError{fmt.Errorf("the command cannot be started: %w", err)}
	}
	go func() {
		defer close(p.done)
		defer input.Close()
		_ = p.cmd.Wait() // status reads the result
		// A script may leave the client running in the background.
		for groupLives(p.cmd.Process) {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	return p, nil
}

// UsageError says that the command or the address is wrong, so that nothing could be started.
type UsageError struct{ error }

func (p *process) ended() <-chan struct{} { return p.done }

// status may be called once done is closed.
func (p *process) status() string { return p.cmd.ProcessState.String() }

// stop ends the whole group, and reports false if it had to be killed after it was asked.
func (p *process) stop(ask bool) (obeyed bool) {
	if isClosed(p.done) {
		return true
	}
	if ask && terminate(p.cmd.Process) {
		select {
		case <-p.done:
			return true
		case <-time.After(termGrace):
		}
	} else {
		obeyed = true
	}
	kill(p.cmd.Process)
	select {
	case <-p.done:
	case <-time.After(termGrace): // what is left has ended, and only waits for a parent to notice
	}
	return obeyed
}
