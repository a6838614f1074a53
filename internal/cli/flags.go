package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/model/observe"
)

// shareValue is a flag that takes 0.5 or 50%.
type shareValue struct{ *observe.Share }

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

func flagValues(flag *pflag.Flag) []string {
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// refuseBlank catches --want "$VERSION" with the variable unset, which would otherwise drop a condition unseen.
func refuseBlank(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		blank := slices.ContainsFunc(flagValues(flag), func(value string) bool { return strings.TrimSpace(value) == "" })
		if blank && strings.HasPrefix(flag.Value.Type(), "string") && flag.Name != "id-prefix" {
			err = fmt.Errorf("--%s is empty, as when a variable is not set: give it a value, or leave it out", flag.Name)
		}
	})
	return err
}
