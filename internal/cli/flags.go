package cli

import (
	"context"
	"encoding"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/model"
)

type textCodec interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// textValue makes a flag of a value that reads itself, so that flags and files accept the same spellings.
type textValue struct {
	value textCodec
	kind  string
}

func (v textValue) Set(text string) error { return v.value.UnmarshalText([]byte(text)) }
func (v textValue) Type() string          { return v.kind }

func (v textValue) String() string {
	text, _ := v.value.MarshalText()
	if string(text) == "0s" {
		return "" // keeps "(default 0s)" out of the help
	}
	return string(text)
}

// textFlag adds a flag whose default is the value as it stands. The help calls its argument kind.
func textFlag(flags *pflag.FlagSet, value textCodec, name, kind, usage string) {
	flags.Var(textValue{value, kind}, name, usage)
}

func durationFlag(flags *pflag.FlagSet, value *time.Duration, name, usage string) {
	textFlag(flags, (*model.Duration)(value), name, "duration", usage)
}

// runFor is the --for flag.
type runFor time.Duration

func (r *runFor) register(flags *pflag.FlagSet) {
	durationFlag(flags, (*time.Duration)(r), "for", "stop after this long")
}

func (r *runFor) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if *r == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(*r))
}
