package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/internal/run/replay"
	"stormwatch/model"
	"stormwatch/model/view"
	"stormwatch/ui"
)

// everyTickFor is how much of a past window is printed tick by tick. After it, a tick that follows no
// observation and changes no state is left out: a week has 604,800.
const everyTickFor = time.Hour

type replayFlags struct {
	output outputFlags
	past   pastFlags
	record string
}

func replayCommand() *cobra.Command {
	var r replayFlags
	command := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Look at a recording, or at the past in Prometheus or a log, in the dashboard",
		Long: `Look at a recording again, or at up to 7 days of Prometheus or an access log, in the same dashboard.

Space pauses, . steps, < and > change the speed, [ and ] seek, n and N jump to a storm or mark.
With --json, or without a terminal, it runs at full speed and ends on the live run's last snapshot.`,
		Example: `  stormwatch replay storm.jsonl.gz
  stormwatch replay storm.jsonl.gz --json | tail -n 1 | jq .findings
  stormwatch replay --prometheus prom:9090 --from '2026-12-26 09:15' --to +30m
  stormwatch replay --prometheus prom:9090 --from now-3h --record incident.jsonl.gz`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 1 || (len(args) == 0 && r.past.given(command) == "") {
				return errors.New("give one recording, as in 'stormwatch replay storm.jsonl.gz', or --prometheus URL --from TIME, or --access-log FILE")
			}
			return r.past.refuseBeside(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error { return quitting(r.run(command, args)) },
	}
	command.Flags().SortFlags = false
	r.output.register(command.Flags())
	r.past.register(command)
	command.Flags().StringVar(&r.record, "record", "", "keep a past window as a recording in this new `file`")
	return command
}

func (r *replayFlags) run(command *cobra.Command, args []string) (err error) {
	var w *window
	// A config file's record is where watch writes.
	keep := r.record
	switch {
	case len(args) == 0:
		w, err = r.past.resolve(command)
	case keep != "":
		err = fmt.Errorf("--record keeps a past window, and %s is a recording already", args[0])
	}
	if err != nil {
		return err
	}
	display, err := r.output.open(command)
	switch {
	case err != nil:
		return err
	case w == nil:
		return showRecording(command, display, args[0])
	}
	switch display.from = w.from; {
	case keep == "" && !display.screen:
		return printWindow(command, display, w)
	case keep == "":
		// Seeking needs a file, and a week does not fit in memory.
		dir, err := os.MkdirTemp("", "stormwatch-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		keep = filepath.Join(dir, "window.jsonl.gz")
	}
	if err := replay.Record(w.read(command, newProgress(command, false)), keep); err != nil {
		return err
	}
	return showRecording(command, display, keep)
}

func showRecording(command *cobra.Command, display *display, path string) error {
	if display.screen {
		return play(command.Context(), display, path)
	}
	var cut bool
	err := display.printAll(func(visit func(*view.Snapshot) error) (err error) {
		cut, err = replay.Each(command.Context(), path, visit)
		return err
	})
	if cut && err == nil {
		fmt.Fprintf(command.ErrOrStderr(), "%s: %s was cut short: the run went on after its last snapshot\n", command.CommandPath(), model.Plain(path))
	}
	return err
}

func play(ctx context.Context, display *display, path string) error {
	player, err := replay.Open(ctx, path)
	if err != nil {
		return err
	}
	player.SkipTo(display.from)
	ctx, stop := context.WithCancel(ctx)
	shown := make(chan error, 1)
	go func() {
		defer stop()
		shown <- quitting(display.follow(ctx, ui.Options{Feed: player, Player: player}))
	}()
	last, damage := player.Run(ctx)
	return errors.Join(<-shown, display.finish(last), damage)
}

func printWindow(command *cobra.Command, display *display, w *window) error {
	return display.printAll(func(visit func(*view.Snapshot) error) error {
		var first, previous, skipped *view.Snapshot
		err := replay.Fold(w.read(command, newProgress(command, true)), func(s *view.Snapshot, fresh bool) error {
			first = cmp.Or(first, s)
			if !fresh && s.Time.Sub(first.Time) > w.leadIn+everyTickFor && s.State == previous.State && s.AllClear == previous.AllClear {
				skipped = s
				return nil
			}
			previous, skipped = s, nil
			return visit(s)
		})
		if err == nil && skipped != nil {
			return visit(skipped)
		}
		return err
	})
}
