package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/internal/traffic/control"
)

// daemon is what serve, fleet and tap share: a control port and a way to end.
type daemon struct {
	control  string
	duration runFor
	lifeline bool
}

func (d *daemon) register(command *cobra.Command, defaultControl string) {
	flags := command.Flags()
	flags.StringVar(&d.control, "control", defaultControl, "`address` of the control port; off loopback it needs "+control.TokenVariable)
	d.duration.register(flags)
	flags.BoolVar(&d.lifeline, "lifeline", false, "exit when standard input closes")
	_ = flags.MarkHidden("lifeline") // the flag was added just above
}

// start opens the control port for target and prints its URL. The context ends on a signal or after
// --for; stop closes the port.
func (d *daemon) start(command *cobra.Command, target control.Target) (ctx context.Context, stop func(), err error) {
	token := controlToken()
	address := listenAddress(d.control)
	if err := control.CheckAddress(address, token); err != nil {
		return nil, nil, fmt.Errorf("--control: %w", err)
	}
	listener, err := listen(command.Context(), "--control", address)
	if err != nil {
		return nil, nil, err
	}
	server := controlServer(target, token)
	go func() { _ = server.Serve(listener) }() // returns when stop closes it
	fmt.Fprintf(command.OutOrStdout(), "control http://%s\n", listener.Addr())

	if d.lifeline {
		// The pipe closes however the parent dies, and nobody is left to wait for a drain.
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(0)
		}()
	}
	ctx, cancel := d.duration.bound(command.Context())
	return ctx, func() {
		cancel()
		_ = server.Close()
	}, nil
}

func controlServer(target control.Target, token string) *http.Server {
	return &http.Server{Handler: control.Handler(target, token), ReadTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
}

func controlToken() string { return strings.TrimSpace(os.Getenv(control.TokenVariable)) }

// listenAddress puts a bare port, "8080" or ":8080", on loopback. Every interface is 0.0.0.0, spelled out.
func listenAddress(text string) string {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "http://"), "/")
	port := strings.TrimPrefix(text, ":")
	if _, err := strconv.Atoi(port); err == nil {
		return "127.0.0.1:" + port
	}
	return text
}

func listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listenAddress(address))
	if err != nil {
		return nil, fmt.Errorf("%w: give %s another address, or port 0 for any free one", err, flag)
	}
	return listener, nil
}
