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

func reportCommand() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "report FILE [BASELINE]",
		Short: "Write a recording up, or compare it with an earlier one",
		Long: `Write a recording up: verdict, findings, charts, timeline, cohorts, stale clients and settings.
With a BASELINE, align the two runs at their drops and show what changed.`,
		Example: `  stormwatch report storm.jsonl.gz -o storm.html                  # one page that needs no network
  stormwatch report after.jsonl.gz before.jsonl.gz -o fix.html    # what a fix did
  stormwatch report storm.jsonl.gz >> "$GITHUB_STEP_SUMMARY"      # Markdown`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 1 || len(args) > 2 {
				return errors.New("give one recording, or two to compare: stormwatch report AFTER BEFORE -o fix.html")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			write := func(run, baseline *report.Run) error {
				return quitting(report.Markdown(command.OutOrStdout(), run, baseline))
			}
			if output != "" && output != "-" {
				file, err := report.NewFile(output)
				if err != nil {
					return fmt.Errorf("--output: %w", err)
				}
				write = file.Write
			}
			var runs [2]*report.Run
			group, ctx := errgroup.WithContext(command.Context())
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
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "write to this .html or .md `file` (default: Markdown on standard output)")
	return command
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
