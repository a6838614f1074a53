package rig

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"stormwatch/model/observe"
)

const hookTimeout = 30 * time.Second

// Shell runs a command line of the user's until it ends or ctx does. Neither the line nor its output
// goes into the error, which is shown and recorded: both can hold secrets.
func Shell(ctx context.Context, line string) error {
	err := shell(ctx, line).Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited && ctx.Err() != nil {
		return fmt.Errorf("the command was stopped: %w", context.Cause(ctx))
	}
	return err
}

// PublishHook is a target that publishes by running a command line.
func PublishHook(line string) ActionTarget {
	return ActionTarget{Name: "your publish command", Role: Hook, Real: true, Act: func(ctx context.Context, _ observe.Action) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, hookTimeout)
		defer cancel()
		return 0, Shell(ctx, line)
	}}
}
