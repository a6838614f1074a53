// Package cli is the command line: a thin file per command, flags and config in, an exit code out.
package cli

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version string

// Main runs the command that args name and returns its exit code.
func Main(args []string) int {
	ctx, stop := interruptible()
	defer stop()
	root := rootCommand()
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
  stormwatch drill restart                  # a game day with a verdict`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return refuseBlank(command.Flags()) },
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
		replayCommand(),
		reportCommand(),
		serveCommand(),
		fleetCommand(),
		tapCommand(),
	)
	useSections(root)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
