package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/internal/traffic/tap"
)

func tapCommand() *cobra.Command {
	var (
		flags tapFlags
		d     daemon
	)
	command := &cobra.Command{
		Use:   "tap UPSTREAM_URL",
		Short: "Proxy real clients to a real server, to watch them and inject faults",
		Long: `Run a reverse proxy between any SSE or WebSocket clients and their server. Point the clients at
--listen. The control port reports what each client does, and takes faults.

--heartbeat, --retry-hint and --shed-with retry try a remedy without changing the server.`,
		Example: `  stormwatch tap localhost:8000 --client-id query:user
  stormwatch watch --probe localhost:9092 --allow-actions   # in another terminal
  stormwatch tap https://flags.example.com --shed-with retry --retry-hint 1s..5s
  curl localhost:9092/v1/actions -d '{"kind": "outage", "status": 503, "for": "5s"}'`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give the server's address, and only that: stormwatch tap localhost:8000")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			proxy, err := flags.open(command.Context(), args[0])
			if err != nil {
				return err
			}
			defer proxy.listener.Close()
			ctx, stop, err := d.start(command, proxy.Tap)
			if err != nil {
				return err
			}
			defer stop()
			fmt.Fprintln(command.OutOrStdout(), "listen", proxy.url)
			go warnOfFiles(ctx, command.ErrOrStderr(), proxy.OutOfFiles)
			go announceProtocol(ctx, command.ErrOrStderr(), proxy.Tap)
			return proxy.serve(ctx)
		},
	}
	command.Flags().SortFlags = false
	d.register(command, "127.0.0.1:9092")
	flags.register(command.Flags())
	return command
}

// tapFlags are those of tap, and of watch --tap.
type tapFlags struct {
	front  frontFlags
	config tap.Config
	caFile string
	flags  *pflag.FlagSet
}

func (f *tapFlags) register(flags *pflag.FlagSet) {
	f.config, f.flags = tap.DefaultConfig(), flags
	f.front.register(flags, "127.0.0.1:8081")
	input.TextFlag(flags, &f.config.ClientID, "client-id", "source", "what names a client: header:NAME, query:NAME, cookie:NAME or ip, which is also the fallback")
	if flags.Lookup("protocol") == nil { // in watch, the fleet's flags serve the tap too
		flags.String("protocol", "", "what is spoken above the socket: a `name` such as socket.io or mqtt, or a YAML file (default: recognised)")
		flags.String("version-from", "id", "`where` an event has its version: id, or json:PATH in its payload")
	}
	flags.StringVar(&f.config.PollPath, "poll-path", "", "report requests for this `path` as polls")
	flags.StringVar(&f.caFile, "upstream-ca", "", "trust the certificates in this PEM `file` for an https upstream")
	flags.BoolVar(&f.config.KeepHost, "keep-host", false, "send the upstream the client's Host header instead of its own name")
	input.DurationFlag(flags, &f.config.Heartbeat, "heartbeat", "add a heartbeat to a stream that is silent for this long")
	f.config.Register(flags)
}

// openTap is a tap that has its port. Clients connect to url.
type openTap struct {
	*tap.Tap
	listener net.Listener
	url      string
}

// serve proxies until ctx ends, and closes the port.
func (t openTap) serve(ctx context.Context) error { return t.Serve(ctx, t.listener) }

// open builds the tap and takes its port.
func (f *tapFlags) open(ctx context.Context, upstream string) (open openTap, err error) {
	config := f.config
	if config.Upstream, err = input.URL(upstream, "ws", "wss"); err != nil {
		return open, err
	}
	if err := f.readProtocol(&config); err != nil {
		return open, err
	}
	if config.TLS, err = f.front.tls(); err != nil {
		return open, err
	}
	if config.RootCAs, err = authorities(f.caFile); err != nil {
		return open, fmt.Errorf("--upstream-ca: %w", err)
	}
	if open.Tap, err = tap.New(config); err != nil {
		return open, err
	}
	if open.listener, err = listen(ctx, "--listen", f.front.listen); err != nil {
		return open, err
	}
	if isSelf(config.Upstream, open.listener) {
		_ = open.listener.Close()
		return open, fmt.Errorf("the upstream %s is the tap itself: give --listen another port", config.Upstream.Host)
	}
	open.url = f.front.url(open.listener)
	return open, nil
}

func (f *tapFlags) readProtocol(config *tap.Config) (err error) {
	if name := f.flags.Lookup("protocol").Value.String(); name != "" {
		if config.Protocol, err = fleet.LoadProtocol(name); err != nil {
			return fmt.Errorf("--protocol: %w", err)
		}
		config.Plain = config.Protocol == nil
	}
	versionFrom := f.flags.Lookup("version-from")
	if config.VersionPath, err = fleet.ParseVersionFrom(versionFrom.Value.String()); err != nil {
		return fmt.Errorf("--version-from: %w", err)
	}
	config.IDIsVersion = versionFrom.Changed
	return nil
}

// announceProtocol names the flag for a protocol that the tap has recognised by itself.
func announceProtocol(ctx context.Context, to io.Writer, proxy *tap.Tap) {
	for proxy.Recognised() == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
	p := proxy.Recognised()
	fmt.Fprintf(to, "clients speak %s, so the tap follows it as with --protocol %s; add --version-from json:PATH to see versions\n", p.Title, p.Name)
}

// isSelf reports whether the tap would proxy to itself, until it ran out of files.
func isSelf(upstream *url.URL, listener net.Listener) bool {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	local := func(name string) bool {
		return strings.EqualFold(name, "localhost") || name == "127.0.0.1" || net.ParseIP(name).IsUnspecified()
	}
	return upstream.Port() == port && (upstream.Hostname() == host || (local(host) && local(upstream.Hostname())))
}
