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
	"stormwatch/internal/policy"
	"stormwatch/internal/run/rig"
	"stormwatch/internal/run/session"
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

// live is a session with its display.
type live struct {
	*session.Session
	display *display
	stderr  io.Writer
}

// newSession creates the recording, so call it once nothing else can fail.
func (l *liveFlags) newSession(d *display, command *cobra.Command, o session.Options) (*live, error) {
	o.RecordTo, o.Remember = string(l.record), d.screen
	s, err := session.New(o)
	if err != nil {
		return nil, err
	}
	run := &live{Session: s, display: d, stderr: command.ErrOrStderr()}
	d.every = o.Interval - min(o.Interval, time.Second)/2 // ticks come every second at least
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
	o.AcceptLevel = func() { l.Observe(observe.Observation{AcceptLevel: true}) }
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
	return path, l.Save(path)
}

type actor struct{ *rig.Router }

func (actor) Profiles() []string { return policy.ProfileNames() }
