package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/internal/judge/gate"
	"stormwatch/internal/run/session"
	"stormwatch/model"
)

var errNoRightVersion = errors.New("nothing says which version is right, so clients that are all stale would pass: " +
	"give --want VERSION or --server-version SELECTOR, or --want same if the clients only need to agree")

type wait struct {
	sources   sourceFlags
	reference referenceFlags
	condition gate.Condition
	timeout   time.Duration
	record    recordFlag
	// deploy is the command after --, if there is one.
	deploy []string
	// needsPreset is set when only a server's preset can say which version is right.
	needsPreset bool
}

func waitCommand() *cobra.Command {
	w := wait{condition: gate.Condition{Converged: 1}}
	command := &cobra.Command{
		Use:   "wait [METRICS_URL...] [-- COMMAND...]",
		Short: "Gate a deploy: wait until the streams are back, or the clients hold a version",
		Long: `Gate a deploy. With --recovered, learn how many streams are open, run COMMAND, and wait until that
share of them is back. With --want, wait until the clients hold a version. The condition must hold
on two readings, both taken after COMMAND ended or, without one, after the wait began.

Exit codes: 0 the condition held; 1 it did not hold in time, or COMMAND failed; 2 bad usage; 3 could
not tell, as with a dead source, no clients or too wide a range; 129, 130 or 143 interrupted.`,
		Example: `  stormwatch wait --prometheus prom:9090 --match 'job="push"' --recovered 95% --timeout 5m -- kubectl rollout status deploy/push
  stormwatch wait --prometheus prom:9090 --client-version flags_version --want 42 --min-clients 50 --timeout 2m
  stormwatch wait --client-status dns+http://app:8080/status --version-path flags.version --want same --timeout 1m
  stormwatch wait lb:8405/metrics --min-streams 9000 --timeout 5m`,
		RunE: w.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	input.DurationFlag(flags, &w.timeout, "timeout", "give up this long after the command ended (required)")
	flags.Var(shareValue{&w.condition.Recovered}, "recovered", "how many of the streams must be back, such as 95%")
	flags.Lookup("recovered").DefValue = ""
	flags.Var(shareValue{&w.condition.Converged}, "converged", "how many of the clients must hold the right version")
	flags.IntVar(&w.condition.MinClients, "min-clients", 0, "fewest clients that there must be")
	flags.Int64Var(&w.condition.MinStreams, "min-streams", 0, "fewest streams that must be open")
	w.reference.register(flags)
	w.record.register(flags)
	section(command, "Sources", func() { w.sources.register(command) })
	return command
}

func (w *wait) run(command *cobra.Command, args []string) error {
	if dash := command.ArgsLenAtDash(); dash >= 0 {
		if args, w.deploy = args[:dash], args[dash:]; len(w.deploy) == 0 {
			return errors.New("give the deploy's command after --, or leave -- out")
		}
		if _, err := exec.LookPath(w.deploy[0]); err != nil {
			return fmt.Errorf("cannot run the command after --: %w", err)
		}
	}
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
	if w.needsPreset && len(config.Metrics) == 0 && config.Prometheus == "" {
		return errNoRightVersion
	}
	s, err := session.New(session.Options{Settings: w.reference.settings(config), Interval: readEvery(config), RecordTo: string(w.record)})
	if err != nil {
		return err
	}
	run := &waiting{wait: w, command: command, session: s, feed: s.Subscribe(), started: s.Now()}
	s.Start(sources)
	err = run.perform(command.Context())
	if _, err := s.Stop(); err != nil { // a recording that failed does not hold up a deploy
		fmt.Fprintln(command.ErrOrStderr(), model.Plain(err.Error()))
	}
	if command.Context().Err() != nil {
		return context.Cause(command.Context())
	}
	return err
}

// complete checks the flags, and works out what they leave unsaid.
func (w *wait) complete(command *cobra.Command, config collectors.Config) error {
	c, given := &w.condition, command.Flags().Changed
	knowsThePast := config.Prometheus != "" || len(config.AccessLogs) > 0 || len(config.Probes) > 0
	switch {
	case w.timeout == 0:
		return errors.New("--timeout is required: say how long to wait, such as --timeout 2m")
	case config.Empty():
		return errors.New("nothing to read: give a metrics URL, --prometheus, --port, --client-status or --probe")
	case c.Converged == 0:
		return errors.New("--converged 0 would pass whatever happens: give a share above 0")
	case c.Recovered == 0 && given("recovered"):
		return errors.New("--recovered 0 would pass whatever happens: give a share above 0")
	case c.MinClients < 0 || c.MinStreams < 0:
		return errors.New("--min-clients and --min-streams cannot be negative")
	case c.Recovered > 0 && len(w.deploy) == 0 && !knowsThePast:
		return errors.New("--recovered needs to see the streams before the deploy: put the deploy's command after --, or read the past with --prometheus")
	}
	wanted := strings.TrimSpace(w.reference.want) != ""
	selfReported := config.ClientVersion != "" || len(config.ClientStatus) > 0
	aboutClients := selfReported || wanted || c.MinClients > 0 || given("converged") || (len(config.Probes) > 0 && c.Recovered == 0)
	c.StreamsOnly = (c.MinStreams > 0 || c.Recovered > 0) && !aboutClients
	c.ServerVersion = !wanted && (selfReported || config.ServerVersion != "")
	w.needsPreset = c.ServerVersion && config.ServerVersion == ""
	return nil
}
