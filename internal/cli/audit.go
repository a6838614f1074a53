package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/internal/input"
	"stormwatch/internal/judge/audit"
	"stormwatch/internal/run/auditor"
	"stormwatch/internal/traffic/fleet"
)

const (
	mostCopies   = 200
	longestAudit = 6 * time.Hour
)

type auditFlags struct {
	config                                    auditor.Config
	protocol, caFile, profileOut, junit, page string
	waived                                    []string
	json                                      bool
}

func auditCommand() *cobra.Command {
	f := auditFlags{config: auditor.Config{Time: audit.DefaultTime, StartTimeout: 20 * time.Second}}
	command := &cobra.Command{
		Use:   "audit [UPSTREAM_URL] [-- COMMAND...]",
		Short: "Measure how one real client behaves in a storm",
		Long: `Run copies of a client, cut and refuse their connections, and report how they reconnect.

The client must open a stream at the URL in $STORMWATCH_URL. A page finds it in the global variable
of that name. The audit passes the stream on to UPSTREAM_URL, or to a built-in server.
With no command and no page, it prints the URL and waits for a client, such as a phone.

Exit codes: 0 every check passed or was waived; 1 a check failed; 2 bad usage; 3 a check was
inconclusive, or the client never got a stream.`,
		Example: `  stormwatch audit -- node client.js
  stormwatch audit mqtt://localhost:1883 --profile-out sdk.yaml -- python3 client.py
  stormwatch audit --browser app.html --websocket --waive retry-after
  stormwatch audit --listen 0.0.0.0:8082 --time 10m   # for a phone`,
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.complete(command, args); err != nil {
				return err
			}
			return f.run(command)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.page, "browser", "", "run this `page` (an .html or .js file, or a URL) in headless Chromium, in place of a command")
	flags.BoolVar(&f.config.TLS, "tls", false, "serve the client https, wss or mqtts, with a certificate that only the client is made to trust")
	flags.StringSliceVar(&f.waived, "waive", nil, "report this `check`, but do not let it fail the run; repeatable")
	flags.StringSliceVar(&f.config.Only, "only", nil, "run only this `check`; repeatable")
	input.DurationFlag(flags, &f.config.Time, "time", "the longest that the audit takes; a longer delay or timeout cannot be measured")
	flags.IntVar(&f.config.Copies, "copies", audit.DefaultCopies, "copies of the client that run at once")
	input.DurationFlag(flags, &f.config.StartTimeout, "start-timeout", "how long a copy gets to make its first attempt")
	flags.BoolVar(&f.config.WebSocket, "websocket", false, "give the reference server's ws:// URL, and not that of SSE")
	flags.StringVar(&f.protocol, "protocol", "", "`name` or YAML file of the upstream's protocol; recognised if left out")
	flags.StringVar(&f.caFile, "upstream-ca", "", "trust the certificates in this PEM `file` for an upstream with TLS")
	flags.StringVar(&f.config.Listen, "listen", "127.0.0.1:0", "`address` that the client connects to; a fixed port allows one copy")
	flags.BoolVar(&f.json, "json", false, "print the profile and the checks as one JSON object")
	flags.StringVar(&f.profileOut, "profile-out", "", "write what was measured to this YAML `file`, for --profile")
	flags.StringVar(&f.junit, "junit", "", "write the checks to this JUnit XML `file`")
	return command
}

// complete reads the arguments, and refuses what cannot work before anything is started.
func (f *auditFlags) complete(command *cobra.Command, args []string) (err error) {
	c := &f.config
	dash := command.ArgsLenAtDash()
	if dash >= 0 {
		args, c.Command = args[:dash], args[dash:]
	}
	if err := f.checkClient(); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(c.Listen)
	switch {
	case len(args) > 1:
		return errors.New("put -- before the client's command: stormwatch audit -- node client.js")
	case dash >= 0 && len(c.Command) == 0:
		return errors.New("give the client's command after --, or leave -- out to start the client yourself")
	case c.Copies < 1 || c.Copies > mostCopies:
		return fmt.Errorf("--copies must be 1 to %d", mostCopies)
	case c.Time < time.Second || c.Time > longestAudit:
		return errors.New("--time must be 1s to 6h")
	case c.StartTimeout <= 0:
		return errors.New("--start-timeout must be longer than 0s")
	case (len(c.Command) > 0 || c.Page != nil) && c.Copies > 1 && port != "0":
		return errors.New("each copy needs a port of its own: give --listen the port 0, or add --copies 1")
	case len(args) == 0 && (f.protocol != "" || f.caFile != ""):
		return errors.New("--protocol and --upstream-ca need UPSTREAM_URL: the reference server speaks only SSE and plain WebSocket")
	case len(args) == 0:
		return nil
	case c.WebSocket:
		return errors.New("--websocket is for the reference server: write the upstream's URL with ws:// or wss://")
	}
	return f.readUpstream(args[0], dash >= 0 || c.Page != nil)
}

// checkClient reads the flags that say what runs, and which checks count.
func (f *auditFlags) checkClient() (err error) {
	c := &f.config
	if f.waived, err = audit.CheckNames(f.waived); err != nil {
		return fmt.Errorf("--waive: %w", err)
	}
	if c.Only, err = audit.CheckNames(c.Only); err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	switch {
	case f.page == "":
		return nil
	case len(c.Command) > 0:
		return errors.New("give either --browser or a command after --, not both")
	}
	if c.Page, err = auditor.FindPage(f.page); err != nil {
		return fmt.Errorf("--browser: %w", err)
	}
	return nil
}

func (f *auditFlags) readUpstream(address string, hasClient bool) (err error) {
	c := &f.config
	if c.Upstream, err = input.URL(address, "ws", "wss", "mqtt", "mqtts", "nats"); err != nil {
		return err
	}
	switch scheme := c.Upstream.Scheme; {
	case !hasClient && c.Upstream.Port() == "" && !strings.Contains(address, "://"):
		return errors.New("put -- before the client's command, or write the upstream's URL with its scheme")
	case c.Upstream.User != nil:
		return errors.New("give the upstream URL without credentials: what the client sends is passed on")
	case c.TLS && scheme == "nats":
		return errors.New("--tls does not work with nats://, which starts TLS in its own way: use the server's ws:// port, or leave out --tls")
	case c.Page != nil && (scheme == "nats" || strings.HasPrefix(scheme, "mqtt")):
		return fmt.Errorf("a browser cannot open %s://: give the server's ws:// or wss:// URL", scheme)
	}
	if c.RootCAs, err = authorities(f.caFile); err != nil {
		return fmt.Errorf("--upstream-ca: %w", err)
	}
	if f.protocol != "" {
		c.Protocol, err = fleet.LoadProtocol(f.protocol)
	}
	return err
}

func (f *auditFlags) run(command *cobra.Command) error {
	files := &results{resultFlags: resultFlags{junit: f.junit}, name: "audit", began: time.Now()}
	// If we are killed, CI must not find the green file of an earlier run.
	if err := errors.Join(files.writeJUnit(nil), canCreate("--profile-out", f.profileOut)); err != nil {
		return err
	}
	progress := newAuditProgress(command.ErrOrStderr(), f.config.Time)
	f.config.Say, f.config.Progress = progress.say, progress.show
	defer auditor.AdoptOrphans()()
	result, err := auditor.Run(command.Context(), f.config)
	progress.say("")
	if _, isUsage := errors.AsType[*auditor.UsageError](err); isUsage || command.Context().Err() != nil {
		return cmp.Or(context.Cause(command.Context()), err)
	}
	if err != nil {
		return exitError{exitUnmeasured, err}
	}
	result.Narrow(f.config.Only, f.waived)
	// Whether or not anybody still reads the output, the exit code and the files tell the result.
	if f.json {
		_ = json.NewEncoder(command.OutOrStdout()).Encode(result)
	} else {
		printAudit(command.OutOrStdout(), result, f.config.Only)
	}
	unwritten := files.writeJUnit(result.Verdict())
	if f.profileOut != "" {
		if err := os.WriteFile(f.profileOut, result.ProfileFile(), 0o666); err != nil {
			unwritten = errors.Join(unwritten, fmt.Errorf("--profile-out: %w", err))
		}
	}
	return drillExit(result.Verdict(), nil, unwritten)
}

// canCreate finds a bad path before the audit, and leaves a file that is there as it is.
func canCreate(flag, path string) error {
	if path == "" {
		return nil
	}
	_, missing := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if err = file.Close(); missing != nil {
		err = os.Remove(path)
	}
	return err
}
