package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/recording"
	"stormwatch/internal/run/rig"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/ui"
)

// liveFlags are those of every run that shows live sources.
type liveFlags struct {
	outputFlags
	record recordFlag
}

func (l *liveFlags) register(flags *pflag.FlagSet) {
	l.outputFlags.register(flags)
	l.record.register(flags)
}

// recordFlag is --record.
type recordFlag string

func (r *recordFlag) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(r), "record", "", "record the run to this new `file`, such as storm.jsonl.gz")
}

// monitor returns a monitor that writes to the recording, if there is one, until closed is called.
func (r recordFlag) monitor(stderr io.Writer, o monitor.Options) (m *monitor.Monitor, closed func(), err error) {
	if r == "" {
		return monitor.New(o), func() {}, nil
	}
	var writer *recording.Writer
	o.Record = both(func(observation observe.Observation) { writer.Append(observation) }, o.Record)
	m = monitor.New(o)
	writer, err = recording.Create(string(r), func(err error) { m.Observe(observe.Observation{Warning: err.Error()}) })
	if err != nil {
		return nil, nil, fmt.Errorf("--record: %w", err)
	}
	return m, func() {
		if err := writer.Close(); err != nil {
			fmt.Fprintln(stderr, model.Plain(err.Error()))
		}
	}, nil
}

// both calls first, and then second if there is one.
func both[T any](first, second func(T)) func(T) {
	return func(value T) {
		if first(value); second != nil {
			second(value)
		}
	}
}

// live is a monitor with its display and recording.
type live struct {
	*monitor.Monitor
	display *display
	// router has no ports until the command adds them.
	router         *rig.Router
	memory         *recording.Memory
	closeRecording func()
}

// start creates the recording, so call it once nothing else can fail, and then call run.
func (l *liveFlags) start(d *display, command *cobra.Command, o monitor.Options) (*live, error) {
	run := &live{display: d}
	d.every = o.Interval - min(o.Interval, time.Second)/2 // ticks come every second at least
	if d.screen {
		run.memory = recording.NewMemory()
		o.Record = both(run.memory.Append, o.Record)
	}
	var err error
	if run.Monitor, run.closeRecording, err = l.record.monitor(command.ErrOrStderr(), o); err != nil {
		return nil, err
	}
	run.router = rig.NewRouter(run.Monitor)
	return run, nil
}

// run shows the sources until ctx ends or the user quits, and then lifts the faults that it caused.
func (l *live) run(ctx context.Context, sources []collectors.Collector, acts bool) error {
	defer l.closeRecording()
	stop := l.Start(sources)
	err := l.show(ctx, acts)
	if err := l.router.Lift(ctx); err != nil {
		l.Observe(observe.Observation{Warning: "a fault stays until it lifts itself: " + err.Error()})
	}
	return quitting(cmp.Or(l.display.finish(stop()), err))
}

// show returns when ctx ends or the user quits. With acts, keys send actions through the router.
func (l *live) show(ctx context.Context, acts bool) error {
	o := ui.Options{Feed: l, Save: l.save, Mark: func(label string) { l.Observe(observe.Observation{Mark: label}) }}
	if acts {
		o.Actor = actor{l.router}
	}
	return l.display.follow(ctx, o)
}

func (l *live) save() (string, error) {
	path, err := filepath.Abs(time.Now().Format("stormwatch-20060102-150405.jsonl.gz"))
	if err != nil {
		return "", err
	}
	return path, l.memory.Save(path)
}

type actor struct{ *rig.Router }

func (actor) Profiles() []string { return fleet.ProfileNames() }
