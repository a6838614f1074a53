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
	"stormwatch/internal/run/session"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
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

// live is a session with its display.
type live struct {
	*session.Session
	display *display
	stderr  io.Writer
	memory  *recording.Memory
}

// newSession creates the recording, so call it once nothing else can fail.
func (l *liveFlags) newSession(d *display, command *cobra.Command, o session.Options) (*live, error) {
	o.RecordTo = string(l.record)
	s, err := session.New(o)
	if err != nil {
		return nil, err
	}
	run := &live{Session: s, display: d, stderr: command.ErrOrStderr()}
	d.every = o.Interval - min(o.Interval, time.Second)/2 // ticks come every second at least
	if d.screen {
		run.memory = recording.NewMemory()
		s.OnObservation(run.memory.Append)
	}
	return run, nil
}

// start is newSession for a command that still starts the monitor itself.
func (l *liveFlags) start(d *display, command *cobra.Command, o monitor.Options) (*live, error) {
	run, err := l.newSession(d, command, session.Options{Settings: o.Settings, Interval: o.Interval})
	if err != nil {
		return nil, err
	}
	run.OnObservation(o.Record)
	run.OnSnapshot(o.Each)
	return run, nil
}

// run shows the sources until ctx ends or the user quits, and then lifts the faults that it caused.
func (l *live) run(ctx context.Context, sources []collectors.Collector, acts bool) error {
	l.Start(sources)
	err := l.show(ctx, acts)
	l.LiftFaults(ctx)
	return quitting(cmp.Or(l.display.finish(l.stop()), err))
}

// stop ends the session and returns its last snapshot. A recording that failed does not fail the run.
func (l *live) stop() *view.Snapshot {
	last, err := l.Stop()
	if err != nil {
		fmt.Fprintln(l.stderr, model.Plain(err.Error()))
	}
	return last
}

// show returns when ctx ends or the user quits. With acts, keys send actions through the router.
func (l *live) show(ctx context.Context, acts bool) error {
	o := ui.Options{Feed: l.Subscribe(), Save: l.save, Mark: func(label string) { l.Observe(observe.Observation{Mark: label}) }}
	if acts {
		o.Actor = actor{l.Router}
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
