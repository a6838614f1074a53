package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/internal/judge/gate"
	"stormwatch/internal/output/plain"
	"stormwatch/internal/run/session"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// A wait in which nothing changes still shows a sign of life this often.
const progressEvery = 10 * time.Second

type wait struct {
	sources   sourceFlags
	reference referenceFlags
	condition gate.Condition
	timeout   time.Duration
	record    recordFlag
}

func waitCommand() *cobra.Command {
	w := wait{condition: gate.Condition{Converged: 1}}
	command := &cobra.Command{
		Use:   "wait [METRICS_URL...]",
		Short: "Wait until every client holds the current state",
		Long: `Gate a deploy: wait until the clients have converged on two readings, both taken after the wait began.

Exit codes: 0 converged; 1 not in time, with the stale clients named; 2 bad usage; 3 could not
measure, as with no clients, a dead source or nothing to compare; 129, 130 or 143 interrupted.`,
		Example: `  stormwatch wait --prometheus prom:9090 --client-version flags_version --want 42 --min-clients 50 --timeout 2m
  stormwatch wait --client-status dns+http://app:8080/status --version-path flags.version --timeout 1m
  stormwatch wait lb:8405/metrics --min-streams 9000 --timeout 5m`,
		RunE: w.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	input.DurationFlag(flags, &w.timeout, "timeout", "give up after this long (required)")
	flags.Var(shareValue{&w.condition.Converged}, "converged", "how many of the clients must converge")
	flags.IntVar(&w.condition.MinClients, "min-clients", 0, "fewest clients that there must be")
	flags.Int64Var(&w.condition.MinStreams, "min-streams", 0, "fewest streams that must be open")
	w.reference.register(flags)
	w.record.register(flags)
	section(command, "Sources", func() { w.sources.register(command) })
	return command
}

func (w *wait) run(command *cobra.Command, args []string) error {
	config, err := w.sources.resolve(command, args)
	if err != nil {
		return err
	}
	if err := w.complete(command, config); err != nil {
		return err
	}
	sources, err := collectors.New(config)
	if err != nil {
		return err
	}
	s, err := session.New(session.Options{Settings: w.reference.settings(config), Interval: readEvery(config), RecordTo: string(w.record)})
	if err != nil {
		return err
	}
	g, feed := gate.New(w.condition, s.Now()), s.Subscribe()
	s.Start(sources)
	ruling := w.follow(command.Context(), command.OutOrStdout(), feed, g)
	if _, err := s.Stop(); err != nil { // a recording that failed does not hold up a deploy
		fmt.Fprintln(command.ErrOrStderr(), model.Plain(err.Error()))
	}
	switch {
	case command.Context().Err() != nil:
		return context.Cause(command.Context())
	case ruling.Result == observe.Pass:
		return nil
	case ruling.Result == observe.Inconclusive:
		return exitError{exitUnmeasured, fmt.Errorf("could not measure within %s: %s", w.timeout, ruling.Reason)}
	}
	return exitError{exitFailed, fmt.Errorf("not converged within %s: %s", w.timeout, ruling.Reason)}
}

// complete checks the flags, and works out what they leave unsaid.
func (w *wait) complete(command *cobra.Command, config collectors.Config) error {
	c := &w.condition
	switch {
	case w.timeout == 0:
		return errors.New("--timeout is required: say how long to wait, such as --timeout 2m")
	case config.Empty():
		return errors.New("nothing to read: give a metrics URL, --prometheus, --port, --client-status or --probe")
	case c.Converged == 0:
		return errors.New("--converged 0 would pass whatever happens: give a share above 0")
	case c.MinClients < 0 || c.MinStreams < 0:
		return errors.New("--min-clients and --min-streams cannot be negative")
	}
	aboutClients := config.ClientVersion != "" || len(config.Probes)+len(config.ClientStatus) > 0 ||
		w.reference.want != "" || c.MinClients > 0 || command.Flags().Changed("converged")
	c.StreamsOnly, c.ServerVersion = c.MinStreams > 0 && !aboutClients, config.ServerVersion != ""
	return nil
}

// follow prints progress until the gate opens or time runs out, and returns the last ruling.
func (w *wait) follow(ctx context.Context, out io.Writer, feed *session.Feed, g *gate.Gate) gate.Ruling {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	started, ruling := feed.Now(), gate.Ruling{Result: observe.Inconclusive, Reason: "no source has answered yet"}
	var shown, warned string
	var shownAt time.Time
	for ruling.Result != observe.Pass {
		select {
		case s := <-feed.Snapshots():
			if s.Warning != warned {
				warned = s.Warning
				fmt.Fprintf(out, "%6s  warning: %s\n", observe.ToMillis(s.Time.Sub(started)), warned)
			}
			ruling = g.Judge(s)
			word := "waiting"
			if ruling.Result == observe.Pass {
				word = "done"
			}
			if ruling.Reason != shown || ruling.Result == observe.Pass || s.Time.Sub(shownAt) >= progressEvery {
				shown, shownAt = ruling.Reason, s.Time
				fmt.Fprintf(out, "%6s  %s: %s\n", observe.ToMillis(s.Time.Sub(started)), word, ruling.Reason)
			}
		case <-ctx.Done():
			nameStale(out, feed)
			return ruling
		}
	}
	return ruling
}

func nameStale(out io.Writer, feed *session.Feed) {
	const named = 50
	c := feed.Snapshot().Clients
	if c.Reference == nil || c.Converged == c.Total {
		return
	}
	var stale []view.Client
	for _, row := range feed.Clients(view.ClientQuery{Sort: view.ByStatus, Reach: named / 2}).Rows {
		if row.Status != view.Converged {
			stale = append(stale, row)
		}
	}
	fmt.Fprintln(out, "not converged:")
	_ = plain.Stale(out, stale, c.Total-c.Converged) // the exit code still tells, if nobody reads this
}
