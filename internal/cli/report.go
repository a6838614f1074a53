package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"stormwatch/internal/output/report"
	"stormwatch/internal/run/replay"
	"stormwatch/model/view"
)

type reportFlags struct {
	output string
	past   pastFlags
}

func reportCommand() *cobra.Command {
	var r reportFlags
	command := &cobra.Command{
		Use:   "report [FILE [BASELINE]]",
		Short: "Write up a recording or a past window, or compare two recordings",
		Long: `Write up a recording, or up to 7 days of Prometheus or an access log: verdict, findings, charts,
timeline, cohorts, stale clients and settings. With a BASELINE, align two recordings at their drops
and show what changed.`,
		Example: `  stormwatch report storm.jsonl.gz -o storm.html                  # one page that needs no network
  stormwatch report after.jsonl.gz before.jsonl.gz -o fix.html    # what a fix did
  stormwatch report storm.jsonl.gz >> "$GITHUB_STEP_SUMMARY"      # Markdown
  stormwatch report --prometheus prom:9090 --from '2026-12-26 09:15' --to +30m -o incident.html`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 2 || (len(args) == 0 && r.past.given(command) == "") {
				return errors.New("give one recording, or two to compare, as in 'stormwatch report AFTER BEFORE -o fix.html'; or --prometheus URL --from TIME, or --access-log FILE")
			}
			return r.past.refuseBeside(command, args)
		},
		RunE: r.run,
	}
	command.Flags().StringVarP(&r.output, "output", "o", "", "write to this .html or .md `file` (default: Markdown on standard output)")
	r.past.register(command)
	return command
}

func (r *reportFlags) run(command *cobra.Command, args []string) (err error) {
	var w *window
	if len(args) == 0 {
		if w, err = r.past.resolve(command); err != nil {
			return err
		}
	}
	write := func(run, baseline *report.Run) error {
		return quitting(report.Markdown(command.OutOrStdout(), run, baseline))
	}
	if r.output != "" && r.output != "-" {
		file, err := report.NewFile(r.output)
		if err != nil {
			return fmt.Errorf("--output: %w", err)
		}
		write = file.Write
	}
	var runs [2]*report.Run
	group, ctx := errgroup.WithContext(command.Context())
	if w != nil {
		group.Go(func() (err error) {
			runs[0], err = readWindow(command, w)
			return err
		})
	}
	for i, path := range args {
		group.Go(func() (err error) {
			runs[i], err = readRun(ctx, path, runName(path, args))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return write(runs[0], runs[1])
}

func readWindow(command *cobra.Command, w *window) (*report.Run, error) {
	run := report.NewRun(w.settings.Target)
	// Of the lead-in, only a storm that reaches into the window is written up.
	begun := false
	err := replay.Fold(w.read(command, newProgress(command, false)), func(s *view.Snapshot, _ bool) error {
		if storm := s.Storm; storm != nil && storm.Recovered != nil && storm.Onset.Add(storm.Recovered.Duration()).Before(w.from) {
			calm := *s
			calm.Storm, s = nil, &calm
		}
		if s.Clients.Logged > manyClients*3/4 && os.Getenv("GOGC") == "" { // a log keeps no more than manyClients
			debug.SetGCPercent(60)
		}
		switch {
		case !s.Time.Before(w.from), s.Storm != nil && s.Storm.Recovered == nil:
			run.Add(s)
			begun = true
		case begun:
			run, begun = report.NewRun(w.settings.Target), false
		}
		return nil
	})
	return run, err
}

// With manyClients, the garbage that Go lets pile up by default would double a heap of hundreds of megabytes.
const manyClients = 200_000

func readRun(ctx context.Context, path, name string) (*report.Run, error) {
	run := report.NewRun(name)
	cut, err := replay.Each(ctx, path, func(s *view.Snapshot) error {
		if s.Clients.Total > manyClients && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(20)
		}
		run.Add(s)
		return nil
	})
	if cut {
		run.SetCut()
	}
	return run, err
}

// runName leaves the folder out of a page that will be passed on, unless only that tells two runs apart.
func runName(path string, all []string) string {
	if len(all) == 2 && filepath.Base(all[0]) == filepath.Base(all[1]) {
		return path
	}
	return filepath.Base(path)
}
