package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/internal/run/rig"
	"stormwatch/internal/run/session"
	"stormwatch/model/observe"
)

type watch struct {
	sources    sourceFlags
	reference  referenceFlags
	duration   runFor
	live       liveFlags
	probes     ownProbes
	unattended unattendedFlags

	allowActions   bool
	serverControls []string
	publishCommand string
}

func watchCommand() *cobra.Command {
	var w watch
	command := &cobra.Command{
		Use:   "watch [METRICS_URL...]",
		Short: "Open the dashboard on real systems",
		Long: `Open the dashboard on real systems. Give a metrics URL, a Prometheus or a local port. If no server
is recognised, you choose from the series that behave like streams; with no terminal, the choices are
printed and the exit code is 2. Without --allow-actions, no key sends anything.`,
		Example: `  stormwatch watch localhost:8000/metrics
  stormwatch watch --prometheus prom:9090 --match 'job="flags"'     # with any storm of the last 3 hours
  stormwatch watch --port 3000                                      # with no metrics at all
  stormwatch watch dns+http://flags-headless:9100 --record storm.jsonl.gz
  stormwatch watch app:9100 --active open_streams --shed 'requests_total{code="503"}'
  stormwatch watch --stream https://staging/events --clients 500 --allow-actions
  stormwatch watch --tap https://staging --client-id query:id --allow-actions
  stormwatch watch --prometheus prom:9090 --export 9093 --record-dir storms   # with nobody looking`,
		RunE: w.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	w.duration.register(flags)
	w.live.register(flags)
	w.reference.register(flags)
	section(command, "Actions", func() {
		flags.BoolVar(&w.allowActions, "allow-actions", false, "let keys drop streams and cause faults, after a confirmation")
		flags.StringArrayVar(&w.serverControls, "server-control", nil, "`URL` of the control port of a reference server, to send actions to; repeatable")
		flags.StringVar(&w.publishCommand, "publish-command", "", "shell `command` that publishes a new version when p is pressed")
	})
	w.unattended.register(command)
	section(command, "Sources", func() { w.sources.register(command) })
	w.probes.register(command)
	return command
}

func (w *watch) run(command *cobra.Command, args []string) error {
	typed := invocationOf(command, args)
	config, err := w.sources.resolve(command, args)
	if err != nil {
		return err
	}
	found, err := w.watch(command, config)
	if err != nil || len(found.Candidates) == 0 {
		return err
	}
	return w.watchChoice(command, args, config, typed, found)
}

// watch ends early, and returns what there is to choose from, if config turns out to have no known server.
func (w *watch) watch(command *cobra.Command, config collectors.Config) (found collectors.Found, _ error) {
	settings := w.reference.settings(config)
	settings.Watching = true
	defer w.probes.close()
	if err := w.probes.open(command); err != nil {
		return found, err
	}
	if config.Probes = append(config.Probes, w.probes.addresses...); config.Empty() {
		return found, errors.New("nothing to watch: give a metrics URL, --prometheus, --port, --access-log, --probe, --stream or --tap, or try 'stormwatch demo'")
	}
	display, err := w.live.open(command)
	if err != nil {
		return found, err
	}
	ports, err := w.ports(config.Token)
	if err != nil {
		return found, err
	}

	var run *live
	config.Probed = func(address *url.URL, kind observe.ProbeKind) { run.Router.Probed(address, kind, config.Token) }
	sources, err := collectors.New(config)
	if err != nil {
		return found, err
	}
	settings.Target = cmp.Or(settings.Target, w.probes.target)
	if w.probes.clientsConnect != "" {
		settings.Target += " via " + w.probes.clientsConnect
		settings.Shown["tap"] = w.probes.clientsConnect
		fmt.Fprintln(command.ErrOrStderr(), "point the clients at", w.probes.clientsConnect)
	}
	if len(config.Ports) > 0 && !display.screen && !display.json { // which both have it among the sources
		fmt.Fprintf(command.ErrOrStderr(), "On a port, %s.\n", collectors.PortCaveat)
	}
	options := session.Options{Settings: settings, Interval: readEvery(config)}
	defer w.unattended.close()
	if err := w.unattended.open(command, display, &options); err != nil {
		return found, err
	}
	look := startLookout(command.Context(), config, command.ErrOrStderr())
	defer look.end()
	if look.watching.Err() != nil {
		return look.end(), nil
	}
	ctx, cancel := w.duration.bound(look.watching)
	defer cancel()
	if run, err = w.live.newSession(display, command, options); err != nil {
		return found, err
	}
	w.unattended.serve(command, run)
	for _, port := range ports {
		run.Router.Add(port)
	}
	w.probes.start(run.Warn)
	err = run.run(ctx, sources, w.allowActions)
	if found = look.end(); len(found.Candidates) > 0 && w.live.record != "" {
		_ = os.Remove(string(w.live.record)) // this run made it, it has no figures, and its name is needed again
	}
	return found, err
}

// ports are the places for actions that are not probes.
func (w *watch) ports(token string) (ports []rig.ActionTarget, err error) {
	for _, text := range w.serverControls {
		address, err := input.URL(text)
		if err != nil {
			return nil, fmt.Errorf("--server-control: %w", err)
		}
		ports = append(ports, rig.ControlTarget("the server at "+address.Host, rig.Server, address, token))
	}
	if w.publishCommand != "" {
		ports = append(ports, rig.PublishHook(w.publishCommand))
	}
	return ports, nil
}
