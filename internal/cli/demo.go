package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/rig"
	"stormwatch/internal/run/session"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// maxDemoClients is what one fleet can run.
const maxDemoClients = 100_000

type demo struct {
	clients, maxStreams int
	profile             string
	interval            time.Duration
	duration            runFor
	live                liveFlags
}

func demoCommand() *cobra.Command {
	d := demo{interval: 250 * time.Millisecond}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a real server and a real fleet on this machine, and cause a storm",
		Long: `Start the reference server and a fleet of clients on loopback, and open the dashboard on them.
Press d, then y, to drop every stream; p flips a flag; ? lists the keys.

After a drop the server warms up: its cap falls to half for 8s and then climbs back. The
recommended profile runs with a first window of 4s, wide enough to see.`,
		Example: `  stormwatch demo
  stormwatch demo --profile fixed     # the spike that jitter prevents
  stormwatch demo --clients 10000 --record storm.jsonl.gz`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return d.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.IntVar(&d.clients, "clients", 2000, "how many clients to run")
	flags.StringVar(&d.profile, "profile", policy.DefaultProfile, "`name` of the clients' behaviour: "+strings.Join(policy.ProfileNames(), ", "))
	flags.IntVar(&d.maxStreams, "max-streams", 0, "the server's cap (default: a fifth above --clients)")
	input.DurationFlag(flags, &d.interval, "interval", "time between reads")
	d.duration.register(flags)
	d.live.register(flags)
	return command
}

func (d *demo) run(command *cobra.Command) error {
	profile, err := policy.LookupProfile(d.profile)
	if err != nil {
		return fmt.Errorf("--profile: %w", err)
	}
	switch {
	case d.clients < 1 || d.clients > maxDemoClients:
		return fmt.Errorf("--clients must be at least 1, and at most %s", model.Count(maxDemoClients))
	case d.interval == 0:
		return errors.New("--interval 0s would read without a pause: use 10ms or more")
	}
	d.profile, d.maxStreams = profile.Name(), cmp.Or(d.maxStreams, d.clients+(d.clients+4)/5)
	display, err := d.live.open(command)
	if err != nil {
		return err
	}
	ctx, cancel := d.duration.bound(command.Context())
	defer cancel()

	server, err := rig.Spawn(command.Context(), "serve", d.serverFlags()...)
	if err != nil {
		return err
	}
	defer server.Stop()
	// Totals count from the first reading, and should not miss the first clients.
	config := collectors.Config{Metrics: []string{server.Control.String()}, Interval: d.interval}
	baseline, err := monitor.FirstReading(command.Context(), config)
	if err != nil {
		return err
	}

	clients, err := rig.Spawn(command.Context(), "fleet", d.fleetFlags(server)...)
	if err != nil {
		return err
	}
	defer clients.Stop()
	config.Probes = []string{clients.Control.String()}
	sources, err := collectors.New(config)
	if err != nil {
		return err
	}
	run, err := d.live.newSession(display, command, session.Options{Settings: d.settings(), Interval: d.interval})
	if err != nil {
		return err
	}
	for _, o := range baseline {
		run.Observe(o)
	}
	run.Router.Add(rig.ControlTarget("the demo server", rig.Server, server.Control, ""))
	run.Router.Add(rig.ControlTarget("the demo fleet", rig.Fleet, clients.Control, ""))
	go warnOfEnd(ctx, run, server)
	go warnOfEnd(ctx, run, clients)
	return run.run(ctx, sources, true)
}

// serverFlags give the classic recovery. A cap alone does not: above the fleet's size nothing is shed,
// and below it shedding never ends.
func (d *demo) serverFlags() []string {
	return []string{
		fmt.Sprint("--max-streams=", d.maxStreams), "--retry-after=1s..5s",
		fmt.Sprint("--warmup-streams=", (d.maxStreams+1)/2), "--warmup-hold=8s", fmt.Sprint("--warmup-rate=", float64(d.maxStreams)/24),
	}
}

func (d *demo) fleetFlags(server *rig.Child) []string {
	flags := []string{
		server.Listen.JoinPath("flags/stream").String(), "--poll=" + server.Listen.JoinPath("flags/poll").String(),
		fmt.Sprint("--clients=", d.clients), "--profile=" + d.profile, "--id-prefix=",
	}
	if d.profile == policy.DefaultProfile {
		flags = append(flags, "--set=base=4s")
	}
	return flags
}

func (d *demo) settings() observe.Settings {
	return observe.Settings{Target: "demo", Shown: map[string]string{
		"clients": strconv.Itoa(d.clients), "profile": d.profile, "interval": d.interval.String(),
		"server": strings.Join(d.serverFlags(), " "),
	}}
}

func warnOfEnd(ctx context.Context, run *live, child *rig.Child) {
	select {
	case <-child.Done():
		run.Warn(child.Err())
	case <-ctx.Done():
	}
}
