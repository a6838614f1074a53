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
		Long: `Read each source once. Print each figure with its value and the series behind it, what is
missing, and likely series for a server that no preset knows.

Exits 0 when every source can be used, 1 when one answers without what it is read for,
and 3 when one cannot be read.`,
		Example: `  stormwatch check localhost:8000/metrics
  stormwatch check localhost:9100 --active sse_clients --shed 'http_requests_total{code="503"}'
  stormwatch check --prometheus localhost:9090 --match 'job="flags"'
  stormwatch check --config stormwatch.yaml --env production`,
		RunE: func(command *cobra.Command, args []string) error {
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
			return checkOutcome(command.OutOrStdout(), inspections)
		},
	}
	sources.register(command)
	return command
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
		row("  Likely candidates, with their values:")
	}
	for _, s := range in.Suggestions {
		row("    --"+s.Name+" "+shellWord(s.From), s.Value)
	}
	row("")
	table.Flush()
}

// shellWord quotes a selector so that it can be pasted into a shell, whatever a page has put in it.
func shellWord(text string) string {
	if strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_:.") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func checkOutcome(out io.Writer, inspections []collectors.Inspection) error {
	count := func(test func(collectors.Inspection) bool) int {
		return len(inspections) - len(slices.DeleteFunc(slices.Clone(inspections), test))
	}
	all := model.CountOf(len(inspections), "source")
	if n := count(func(in collectors.Inspection) bool { return in.Error != "" }); n > 0 {
		return exitError{exitUnmeasured, fmt.Errorf("%d of %s could not be read", n, all)}
	}
	if n := count(func(in collectors.Inspection) bool { return in.Unusable }); n > 0 {
		return exitError{exitFailed, fmt.Errorf("%d of %s answered without what is needed", n, all)}
	}
	fmt.Fprintf(out, "%s ready to watch.\n", all)
	return nil
}
