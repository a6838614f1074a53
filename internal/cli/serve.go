package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"stormwatch/internal/traffic/server"
	"stormwatch/model"
	"stormwatch/model/observe"
)

func serveCommand() *cobra.Command {
	var (
		config = server.DefaultConfig()
		front  frontFlags
		d      daemon
	)
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the reference flag server",
		Long: `Run the reference flag server: SSE at /flags/stream, WebSocket at /flags/ws, and
/flags/poll, /healthz and /metrics. Its control port takes actions.

SIGHUP drops every stream. SIGTERM or Ctrl-C drains them, and a second one stops at once.`,
		Example: `  stormwatch serve --max-streams 2400
  stormwatch serve --max-streams 2400 --warmup-streams 1200 --warmup-hold 8s
  stormwatch serve --shed-with retry --retry-hint 1s..5s   # safe for EventSource
  stormwatch serve --break replay                          # show a split brain
  curl localhost:9090/v1/actions -d '{"kind": "drop", "fraction": 1}'`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return serve(command, config, &front, &d) },
	}
	command.Flags().SortFlags = false
	front.register(command.Flags(), "127.0.0.1:8080")
	d.register(command, "127.0.0.1:9090")
	config.Register(command.Flags())
	return command
}

func serve(command *cobra.Command, config server.Config, front *frontFlags, d *daemon) (err error) {
	if config.TLS, err = front.tls(); err != nil {
		return err
	}
	server, err := server.New(config)
	if err != nil {
		return err
	}
	listener, err := listen(command.Context(), "--listen", front.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	ctx, stop, err := d.start(command, server)
	if err != nil {
		return err
	}
	defer stop()
	fmt.Fprintln(command.OutOrStdout(), "listen", front.url(listener))

	go warnOfFiles(ctx, command.ErrOrStderr(), server.OutOfFiles)
	served := make(chan error, 1)
	go func() { served <- server.Serve(context.WithoutCancel(ctx), listener) }()
	for {
		select {
		case err := <-served:
			return err
		case <-hangups:
			dropped, _ := server.Act(observe.Action{Kind: observe.ActionDrop}) // a drop cannot fail
			fmt.Fprintln(command.ErrOrStderr(), "dropped", model.CountOf(dropped, "stream"))
		case <-ctx.Done():
			window := config.DrainWindow
			if command.Context().Err() == nil {
				window = 0 // --for says when to be gone
			} else if open := server.Streams(); open > 0 {
				fmt.Fprintf(command.ErrOrStderr(), "draining %s over %s; interrupt again to stop at once\n", model.CountOf(open, "stream"), window)
			}
			server.Drain(window)
			return <-served
		}
	}
}
