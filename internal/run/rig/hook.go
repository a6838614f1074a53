package rig

import (
	"context"
	"time"

	"stormwatch/model/observe"
)

const hookTimeout = 30 * time.Second

// PublishHook is a target that publishes by running a command line.
func PublishHook(line string) ActionTarget {
	return ActionTarget{Name: "your publish command", Role: Hook, Real: true, Act: func(ctx context.Context, _ observe.Action) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, hookTimeout)
		defer cancel()
		return 0, Shell(ctx, line)
	}}
}
