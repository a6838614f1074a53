package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"stormwatch/collectors"
	"stormwatch/model"
)

func checkCommand() *cobra.Command {
	var sources sourceFlags
	command := &cobra.Command{
		Use:   "check [METRICS_URL...]",
		Short: "Read each source once, and say what was found and what to set",
		Long: `Read each source once. Print each figure with its value and the series behind it, and say what is
missing. If no server is recognised, print a whole watch command for each series that behaves
like open streams, the best first.

Exit codes: 0 every source can be watched; 1 a source answers, but lacks a figure that is needed;
3 a source cannot be read.`,
		Example: `  stormwatch check localhost:8000/metrics
  stormwatch check localhost:9100 --active sse_clients --shed 'http_requests_total{code="503"}'
  stormwatch check --prometheus localhost:9090
  stormwatch check --port 3000
  stormwatch check --config stormwatch.yaml --env production`,
		RunE: func(command *cobra.Command, args []string) error {
			typed := invocationOf(command, args)
			config, err := sources.resolve(command, args)
			if err != nil {
				return err
			}
			if config.Empty() {
				return errors.New("nothing to read: give a metrics URL, --prometheus, --port, --access-log, --probe, --client-status or --config")
			}
			inspections, err := collectors.Inspect(command.Context(), config)
			if err = cmp.Or(err, context.Cause(command.Context())); err != nil {
				return err
			}
			for _, in := range inspections {
				printInspection(command.OutOrStdout(), in)
			}
			if err := offerCandidates(command, config, typed, inspections); err != nil {
				return err
			}
			return checkOutcome(command.OutOrStdout(), inspections)
		},
	}
	sources.register(command)
	return command
}

// offerCandidates searches for streams, if the inspections found no count of them, or only a count of all requests.
func offerCandidates(command *cobra.Command, config collectors.Config, typed invocation, inspections []collectors.Inspection) error {
	lacking := lacksStreams(inspections)
	if !lacking && !slices.ContainsFunc(inspections, func(in collectors.Inspection) bool { return in.CountsRequests }) {
		return nil
	}
	found, err := collectors.Search(command.Context(), config)
	switch {
	case command.Context().Err() != nil:
		return context.Cause(command.Context())
	case err != nil:
		fmt.Fprintln(command.ErrOrStderr(), model.Plain(err.Error()))
	case lacking || len(found.Candidates) > 0:
		printCandidates(command.OutOrStdout(), found, typed, config.Match)
	}
	return nil
}

// lacksStreams reports whether a source has no count of streams, and no other has one either.
func lacksStreams(inspections []collectors.Inspection) bool {
	counted := func(f collectors.Figure) bool { return f.Name == "active" && f.Value != "" }
	return slices.ContainsFunc(inspections, func(in collectors.Inspection) bool { return in.LacksStreams && in.Unusable }) &&
		!slices.ContainsFunc(inspections, func(in collectors.Inspection) bool { return slices.ContainsFunc(in.Figures, counted) })
}

func printInspection(out io.Writer, in collectors.Inspection) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = model.Plain(cell)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	heading := in.Kind
	if in.Error != "" {
		heading = "cannot be read: " + in.Error
	}
	row(strings.TrimSuffix(model.Plain(in.Source)+": "+heading, ": "))
	for _, figure := range in.Figures {
		switch {
		case figure.Value != "":
			row("  "+figure.Name, figure.Value, figure.From)
		case figure.From != "":
			row("  "+figure.Name, "no value", figure.From)
		case in.Unusable:
			row("  "+figure.Name, "not found", "set it with --"+figure.Name)
		default:
			row("  "+figure.Name, "not exported", "set it with --"+figure.Name)
		}
	}
	for _, note := range in.Notes {
		row("  " + note)
	}
	if len(in.Suggestions) > 0 {
		row("  These series may be the missing figures:")
	}
	for _, s := range in.Suggestions {
		row("    --"+s.Name+" "+shellWord(s.From), s.Value)
	}
	row("")
	table.Flush()
}

func checkOutcome(out io.Writer, inspections []collectors.Inspection) error {
	count := func(test func(collectors.Inspection) bool) int {
		return len(inspections) - len(slices.DeleteFunc(slices.Clone(inspections), test))
	}
	all := model.CountOf(len(inspections), "source")
	if n := count(func(in collectors.Inspection) bool { return in.Error != "" }); n > 0 {
		return exitError{exitUnmeasured, fmt.Errorf("%d of %s could not be read", n, all)}
	}
	if lacksStreams(inspections) {
		return exitError{exitFailed, errors.New("no count of open streams was recognised")}
	}
	if n := count(func(in collectors.Inspection) bool { return in.Unusable }); n > 0 {
		return exitError{exitFailed, fmt.Errorf("%d of %s answered, but without a figure that is needed", n, all)}
	}
	fmt.Fprintf(out, "%s ready to watch.\n", all)
	return nil
}
