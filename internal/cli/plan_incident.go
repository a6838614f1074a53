package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/internal/judge/plan"
	"stormwatch/internal/judge/plan/incident"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/recording"
	"stormwatch/model/observe"
)

// registerPast adds the flags of a past window, but for --max-streams, which here is a setting to simulate.
func (p *planFlags) registerPast(command *cobra.Command) {
	all := &cobra.Command{}
	p.past.register(all)
	p.past.names = slices.DeleteFunc(p.past.names, func(name string) bool { return command.Flags().Lookup(name) != nil })
	for _, name := range p.past.names {
		command.Flags().AddFlag(all.Flags().Lookup(name))
	}
}

// incidentFlags returns those that were typed. Call it before a config file is applied: one that serves watch too
// may describe test clients, and they are no change to ask about.
func (p *planFlags) incidentFlags(flags *pflag.FlagSet) plan.Flags {
	given := plan.Flags{Clients: p.clients, Within: p.question.Within}
	for _, name := range p.system {
		if flags.Changed(name) {
			value := cmp.Or(flags.Lookup(name).Value.String(), "0s") // a time of zero prints as nothing
			given.Settings = append(given.Settings, plan.Setting{Key: strings.ReplaceAll(name, "-", "_"), Value: value})
		}
	}
	if flags.Changed("seed") {
		given.Seed = new(p.question.Seed)
	}
	return given
}

func (p *planFlags) answerIncident(command *cobra.Command, args []string) (*plan.Answer, error) {
	given := p.incidentFlags(command.Flags())
	var past monitor.Stream
	var from time.Time
	if len(args) > 0 {
		past = recorded(args[0])
	} else {
		w, err := p.past.resolve(command)
		if err != nil {
			return nil, err
		}
		past, from = w.read(command, newProgress(command, false)), w.from
	}
	analyzer, recorder := monitor.NewAnalyzer(), incident.NewRecorder()
	for o, err := range past {
		if err := errors.Join(err, context.Cause(command.Context())); err != nil {
			return nil, err
		}
		recorder.Observe(o)
		if analyzer.Apply(o); o.Tick {
			recorder.Tick(analyzer.Snapshot())
		}
	}
	in, err := recorder.Incident(p.storm, from)
	if err != nil {
		return nil, err
	}
	return plan.FromIncident(command.Context(), in, given, showProgress(command.ErrOrStderr()))
}

// recorded returns the observations of a recording. The lists of a probe's page last only until the next one.
func recorded(path string) monitor.Stream {
	return func(yield func(observe.Observation, error) bool) {
		reader, err := recording.Open(path)
		if err != nil {
			yield(observe.Observation{}, err)
			return
		}
		defer reader.Close()
		reader.ReuseLists()
		for {
			o, err := reader.Next()
			if errors.Is(err, io.EOF) || !yield(o, err) || err != nil {
				return
			}
		}
	}
}
