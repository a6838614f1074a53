package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/internal/run/monitor"
	"stormwatch/model/observe"
)

const (
	longestWindow = 7 * 24 * time.Hour
	longestLeadIn = 24 * time.Hour
	// A whole log may be longer, as one that is rotated monthly is.
	longestLog = 32 * 24 * time.Hour
)

// liveOnlyFlags are the source flags that mean nothing for the past.
var liveOnlyFlags = []string{"probe", "health", "client-status", "version-path", "hash-path", "forget-after"}

// pastFlags let replay and report read a past window in place of a recording.
type pastFlags struct {
	sources   sourceFlags
	reference referenceFlags
	from, to  string
	names     []string
}

func (p *pastFlags) register(command *cobra.Command) {
	p.names = section(command, "A past window, in place of a recording", func() {
		flags := command.Flags()
		flags.StringVar(&p.from, "from", "", "`time` to start at: '2026-12-26 09:15' (UTC), RFC 3339, Unix seconds or now-3h")
		flags.StringVar(&p.to, "to", "", "`time` to end at, or a length such as +30m (default: now, or the end of a log)")
		all := &cobra.Command{}
		all.Flags().SortFlags = false
		p.sources.register(all)
		p.reference.register(all.Flags())
		all.Flags().VisitAll(func(flag *pflag.Flag) {
			if !slices.Contains(liveOnlyFlags, flag.Name) {
				flags.AddFlag(flag)
			}
		})
	})
}

// given returns the name of one of these flags that was given, if any was.
func (p *pastFlags) given(command *cobra.Command) string {
	if i := slices.IndexFunc(p.names, command.Flags().Changed); i >= 0 {
		return p.names[i]
	}
	return ""
}

// refuseBeside is the error for a window's flags beside a recording, where they would have no effect.
func (p *pastFlags) refuseBeside(command *cobra.Command, args []string) error {
	if name := p.given(command); name != "" && len(args) > 0 {
		return fmt.Errorf("--%s is for a past window, and %s would be a recording: give one or the other", name, args[0])
	}
	return nil
}

// window is a stretch of the past, and where to read it.
type window struct {
	config   collectors.Config
	settings observe.Settings
	// For a log, a zero time is its first or last line.
	from, to time.Time
	// leadIn is read before from, as watch would have, so that a window may start in the middle of a storm.
	// It is known once reading begins.
	leadIn time.Duration
}

// resolve applies the config file, so call it before reading any other flag.
func (p *pastFlags) resolve(command *cobra.Command) (*window, error) {
	config, err := p.sources.resolve(command, nil)
	if err != nil {
		return nil, err
	}
	config.Metrics, config.Ports = nil, nil // a file may serve watch as well
	if config.Empty() {
		return nil, errors.New("nothing to read the past from: give --prometheus URL or --access-log FILE")
	}
	w := &window{config: config, settings: p.reference.settings(config)}
	delete(w.settings.Shown, "interval")
	if w.from, w.to, err = parseWindow(p.from, p.to, config.Prometheus != "", time.Now()); err != nil {
		return nil, err
	}
	if config.Prometheus != "" && config.Since > longestLeadIn {
		return nil, fmt.Errorf("--since %s is out of range: use 24h or less", config.Since)
	}
	return w, checkOutputs(command)
}

// parseWindow reads --from and --to. Unless bounded, either may be left open.
func parseWindow(fromText, toText string, bounded bool, now time.Time) (from, to time.Time, err error) {
	now = now.UTC().Truncate(time.Second)
	if fromText != "" {
		if from, err = input.Time(fromText, now); err != nil {
			return from, to, fmt.Errorf("--from: %w", err)
		}
	}
	length, relative := strings.CutPrefix(strings.TrimSpace(toText), "+")
	switch {
	case from.IsZero() && (bounded || relative):
		return from, to, errors.New("--from is needed: say where to start, as in --from '2026-12-26 09:15' --to +30m")
	case relative:
		var d observe.Duration
		err = cmp.Or(input.RefuseMonths(toText), d.UnmarshalText([]byte(length)))
		to = from.Add(time.Duration(d))
	case toText != "":
		to, err = input.Time(toText, now)
	case bounded:
		to = now
	}
	if err != nil {
		return from, to, fmt.Errorf("--to: %w", err)
	}
	switch {
	case from.After(now):
		return from, to, fmt.Errorf("--from %s is in the future: it is now %s", utc(from), utc(now))
	case to.IsZero():
	case !to.After(from):
		return from, to, fmt.Errorf("--to %s is not after --from %s", utc(to), utc(from))
	case !from.IsZero() && to.Sub(from) > longestWindow:
		return from, to, fmt.Errorf("the window from %s to %s is longer than the limit of 7 days", utc(from), utc(to))
	case to.After(now): // where every source would seem to have gone silent
		to = now
	}
	return from, to, nil
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// read returns the window as a run would have observed it, and shows its progress on standard error.
func (w *window) read(command *cobra.Command, meter *progress) monitor.Stream {
	ctx := command.Context()
	if w.config.Prometheus != "" {
		w.leadIn = collectors.LeadIn(ctx, w.config, w.from)
	}
	past := monitor.WithSettings(monitor.WithTicks(collectors.Past(ctx, w.config, w.from.Add(-w.leadIn), w.to), w.from, w.to), w.settings)
	return func(yield func(observe.Observation, error) bool) {
		defer meter.end()
		meter.begin(w)
		var first time.Time
		for o, err := range past {
			if ctx.Err() != nil {
				break
			}
			if o.Tick {
				meter.reach(o.At)
			}
			if first = cmp.Or(first, o.At); o.At.Sub(first) > longestLog {
				err = fmt.Errorf("the log starts at %s and goes on past the limit of 32 days: choose a window with --from and --to", utc(first))
			}
			if !yield(o, err) || err != nil {
				return
			}
		}
		switch {
		case ctx.Err() != nil:
			yield(observe.Observation{}, context.Cause(ctx))
		case first.IsZero():
			yield(observe.Observation{}, fmt.Errorf("%s holds nothing for this window: check the times, which are UTC unless they name an offset", w.settings.Target))
		}
	}
}
