package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"stormwatch/internal/traffic/control"
)

// ownProbes are the tap and the fleet that watch runs itself. They are read through control ports like
// any others, so there is one path for their figures.
type ownProbes struct {
	stream, upstream       string
	fleet                  fleetFlags
	tap                    tapFlags
	fleetOnly, tapOnly     []string
	addresses              []string
	target, clientsConnect string

	runs    []func(context.Context) error
	closers []func() error
}

func (p *ownProbes) register(command *cobra.Command) {
	flags := command.Flags()
	p.fleetOnly = section(command, "Test clients", func() {
		flags.StringVar(&p.stream, "stream", "", "run test clients against this SSE or WebSocket `URL`")
		p.fleet.register(flags)
	})
	p.tapOnly = section(command, "Tap", func() {
		flags.StringVar(&p.upstream, "tap", "", "proxy real clients to the server at this `URL`")
		p.tap.register(flags)
	})
}

// alsoFor names the other source that one of a probe's flags serves.
var alsoFor = map[string]string{"client-id": "access-log", "protocol": "tap", "version-from": "tap"}

// open takes the ports, and sends nothing yet. Call close even if it fails.
func (p *ownProbes) open(command *cobra.Command) error {
	for _, names := range [][]string{p.fleetOnly, p.tapOnly} {
		for _, name := range names[1:] {
			flags := command.Flags()
			if other, shared := alsoFor[name]; shared && flags.Changed(other) {
				continue
			}
			if flags.Changed(name) && flags.Lookup(names[0]).Value.String() == "" {
				return fmt.Errorf("--%s has no effect without --%s URL", name, names[0])
			}
		}
	}
	if p.upstream != "" {
		proxy, err := p.tap.open(command.Context(), p.upstream)
		if err != nil {
			return err
		}
		p.closers = append(p.closers, proxy.listener.Close)
		p.target, p.clientsConnect = hostOf(p.upstream), proxy.url
		if err := p.add(command.Context(), proxy.Tap, proxy.serve); err != nil {
			return err
		}
	}
	if p.stream == "" {
		return nil
	}
	config, err := p.fleet.config(p.stream)
	if err != nil {
		return err
	}
	if !command.Flags().Changed("id-prefix") {
		config.IDPrefix = "" // with one fleet, ids are unique without
	}
	f, err := newFleet(command, config)
	if err != nil {
		return err
	}
	if p.target == "" {
		p.target = config.Stream.Host
	}
	return p.add(command.Context(), f, func(ctx context.Context) error {
		f.Run(ctx)
		return nil
	})
}

func (p *ownProbes) add(ctx context.Context, target control.Target, run func(context.Context) error) error {
	listener, err := listen(ctx, "--probe", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := controlServer(target, controlToken())
	go func() { _ = server.Serve(listener) }() // returns once it is closed
	p.addresses, p.closers = append(p.addresses, listener.Addr().String()), append(p.closers, server.Close)
	p.runs = append(p.runs, func(ctx context.Context) error {
		err := run(ctx)
		if err != nil {
			_ = server.Close() // or it would go on reporting that there are no streams
		}
		return err
	})
	return nil
}

// start runs the probes until close, which is after the last reading: their end must not look like a drop.
// Only a tap can fail.
func (p *ownProbes) start(warn func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range p.runs {
		running.Go(func() {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				warn(fmt.Errorf("the tap stopped: %w", err))
			}
		})
	}
	p.closers = append(p.closers, func() error {
		cancel()
		running.Wait()
		return nil
	})
}

func (p *ownProbes) close() {
	for _, closer := range slices.Backward(p.closers) {
		_ = closer() // nothing is left to lose
	}
}
