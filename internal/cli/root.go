// Package cli is the command line: a thin file per command, flags and config in, an exit code out.
package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"stormwatch/internal/input"
)

// version is set by the release build.
var version string

// Main runs the command that args name and returns its exit code.
func Main(args []string) int {
	root := rootCommand()
	// To serve, SIGHUP means a drop. Arguments that name no command are reported below.
	named, _, _ := root.Find(args)
	ctx, stop := interruptible(named.Name() != "serve")
	defer stop()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	return explain(os.Stderr, command, err)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "stormwatch",
		Short: "A terminal dashboard for SSE and WebSocket reconnection storms",
		Example: `  stormwatch demo                           # a real server, 2,000 clients and the dashboard
  stormwatch watch localhost:8000/metrics   # your own server
  stormwatch audit -- node client.js        # how your own client retries
  stormwatch drill restart                  # a game day with a verdict`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, args []string) error {
			return cmp.Or(refuseBlank(command.Flags()), checkOutputs(command, args...))
		},
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w (see '%s --help')", err, command.CommandPath())
	})
	root.AddCommand(
		demoCommand(),
		watchCommand(),
		checkCommand(),
		waitCommand(),
		drillCommand(),
		planCommand(),
		auditCommand(),
		replayCommand(),
		reportCommand(),
		serveCommand(),
		fleetCommand(),
		tapCommand(),
	)
	for _, command := range root.Commands() {
		input.NumberFlags(command.Flags())
	}
	useSections(root)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
