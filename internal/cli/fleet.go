package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/fleet"
)

func fleetCommand() *cobra.Command {
	var options fleetFlags
	var d daemon
	command := &cobra.Command{
		Use:   "fleet STREAM_URL",
		Short: "Run test clients against an SSE or WebSocket server",
		Long: `Run test clients that hold streams, lose them and come back the way real clients do.
Watch them with 'stormwatch watch --probe' and the control address.

An http or https URL is SSE, and a ws or wss URL is WebSocket; mqtt, mqtts and nats URLs are
those protocols over TCP. In all that a client sends, {client} becomes its id, {token} what it
got from --login, and ${NAME} comes from the environment.

Protocols: ` + strings.Join(protocol.Names(), ", ") + `

` + wordwrap.WrapString("Profiles: "+strings.Join(policy.ProfileNames(), ", "), 100),
		Example: `  stormwatch fleet localhost:8080/flags/stream --clients 2000 --poll /flags/poll
  stormwatch fleet localhost:8080/flags/stream --profile fixed --set base=200ms
  stormwatch fleet localhost:8080/flags/stream --cohort name=sdk,clients=900 --cohort name=web,clients=100,profile=eventsource
  stormwatch fleet wss://push.example.com/ws --first-message '{"subscribe":"flags"}' --version-from json:data.version
  stormwatch fleet ws://localhost:3000 --protocol socket.io --subscribe flags --version-from json:version
  stormwatch fleet mqtt://localhost --subscribe flags --login localhost:8000/token --token-from json:access_token`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one stream URL, such as localhost:8080/flags/stream")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			config, err := options.config(args[0])
			if err != nil {
				return err
			}
			f, err := newFleet(command, config)
			if err != nil {
				return err
			}
			ctx, stop, err := d.start(command, f)
			if err != nil {
				return err
			}
			defer stop()
			if d.lifeline { // a parent reads the control port, and nobody reads this terminal
				f.Run(ctx)
			} else {
				runFleet(ctx, command, f)
			}
			return nil
		},
	}
	options.register(command.Flags())
	d.register(command, "127.0.0.1:9091")
	return command
}

// newFleet makes a fleet and passes on its warning.
func newFleet(command *cobra.Command, config fleet.Config) (*fleet.Fleet, error) {
	f, err := fleet.New(config)
	if err == nil && f.Warning() != "" {
		fmt.Fprintln(command.ErrOrStderr(), "warning:", f.Warning())
	}
	return f, err
}

// runFleet prints a status line whenever it has changed, at most once a second.
func runFleet(ctx context.Context, command *cobra.Command, f *fleet.Fleet) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { f.Run(ctx) })
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for last := ""; ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick.C:
			if status := f.Status(); status != last && ctx.Err() == nil {
				fmt.Fprintln(command.ErrOrStderr(), now.Format(time.TimeOnly), status)
				last = status
			}
		}
	}
}
