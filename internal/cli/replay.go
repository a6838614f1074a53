package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"stormwatch/internal/run/replay"
	"stormwatch/model"
	"stormwatch/model/view"
	"stormwatch/ui"
)

func replayCommand() *cobra.Command {
	var output outputFlags
	command := &cobra.Command{
		Use:   "replay FILE",
		Short: "Look at a recording again, in the same dashboard",
		Long: `Look at a recording again, in the same dashboard.

Space pauses, . steps, < and > change the speed, [ and ] seek, n and N jump to a storm or mark.
With --json, or without a terminal, it runs at full speed and ends on the live run's last snapshot.`,
		Example: `  stormwatch demo --record storm.jsonl.gz
  stormwatch replay storm.jsonl.gz
  stormwatch replay storm.jsonl.gz --json | tail -n 1 | jq .findings`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one recording: stormwatch replay storm.jsonl.gz")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			display, err := output.open(command)
			if err != nil {
				return err
			}
			if display.screen {
				return quitting(play(command.Context(), display, args[0]))
			}
			cut, err := printRecording(command.Context(), display, args[0])
			if cut && err == nil {
				fmt.Fprintf(command.ErrOrStderr(), "%s: %s was cut short: the run went on after its last snapshot\n", command.CommandPath(), model.Plain(args[0]))
			}
			return quitting(err)
		},
	}
	output.register(command.Flags())
	return command
}

func play(ctx context.Context, display *display, path string) error {
	player, err := replay.Open(ctx, path)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	shown := make(chan error, 1)
	go func() {
		defer stop()
		shown <- quitting(display.follow(ctx, ui.Options{Feed: player, Player: player}))
	}()
	last, damage := player.Run(ctx)
	return errors.Join(<-shown, display.finish(last), damage)
}

func printRecording(ctx context.Context, display *display, path string) (cut bool, err error) {
	// Each snapshot is printed once the next is known, because the last one is printed differently.
	var held *view.Snapshot
	cut, err = replay.Each(ctx, path, func(s *view.Snapshot) error {
		previous := held
		if held = s; previous == nil {
			return nil
		}
		return display.print(previous)
	})
	switch {
	case err == nil:
		err = display.finish(held)
	case held != nil:
		_ = display.print(held) // the first error is the one to tell
	}
	return cut, err
}
