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
// its cause. A second signal exits at once.
func interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	// With SIGPIPE caught, a closed pipe is a write error, and faults are still lifted on the way out.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		for received := range signals {
			exit := interruption(received)
			if ctx.Err() != nil {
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
	if received == syscall.SIGTERM {
		return exitError{143, errors.New("terminated")}
	}
	return exitError{130, errors.New("interrupted")}
}
