package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"stormwatch/internal/traffic/fleet"
	"stormwatch/model"
)

// Exit codes. An error that carries none is bad usage or a bad file.
const (
	exitFailed     = 1
	exitUsage      = 2
	exitUnmeasured = 3
)

// exitError is an error with its own exit code. With a nil cause, the command has said all there is to say.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

func (e exitError) Unwrap() error { return e.cause }

func explain(w io.Writer, command *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	exit, coded := errors.AsType[exitError](err)
	switch {
	case coded:
	case errors.Is(err, fleet.ErrMachine):
		exit = exitError{exitUnmeasured, err}
	default:
		exit = exitError{exitUsage, err}
	}
	if exit.cause != nil {
		fmt.Fprintf(w, "%s: ", command.CommandPath())
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(w, model.Plain(strings.ReplaceAll(line, "\t", "  ")))
		}
	}
	return exit.code
}

// interruptible returns a context that the first SIGINT or SIGTERM ends, with the matching exitError as
// its cause. A second one exits at once. With hangUps, SIGHUP ends it too, unless nohup says otherwise.
func interruptible(hangUps bool) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	// With SIGPIPE caught, a closed pipe is a write error, and faults are still lifted on the way out.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if hangUps && !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		for received := range signals {
			exit := interruption(received)
			// A closing terminal can send several, and none of them says to skip the cleanup.
			if ctx.Err() != nil && received != syscall.SIGHUP {
				os.Exit(exit.code)
			}
			cancel(exit)
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		cancel(nil)
	}
}

func interruption(received os.Signal) exitError {
	switch received {
	case syscall.SIGTERM:
		return exitError{143, errors.New("terminated")}
	case syscall.SIGHUP:
		return exitError{129, errors.New("the terminal hung up")}
	}
	return exitError{130, errors.New("interrupted")}
}
