package cli

import (
	"context"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/model"
)

// shareValue is a flag that takes 0.5 or 50%.
type shareValue struct{ *model.Share }

func (v shareValue) Set(text string) error { return v.UnmarshalText([]byte(text)) }
func (v shareValue) Type() string          { return "share" }

// runFor is the --for flag.
type runFor time.Duration

func (r *runFor) register(flags *pflag.FlagSet) {
	input.DurationFlag(flags, (*time.Duration)(r), "for", "stop after this long")
}

func (r *runFor) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if *r == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(*r))
}
