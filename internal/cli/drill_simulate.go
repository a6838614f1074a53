package cli

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"stormwatch/internal/drill"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// On a screen, the first snapshots of a simulation each stay this long, so that its storm can be followed.
	simulatedFrame  = 25 * time.Millisecond
	simulatedFrames = 400

	// The fold and the simulator keep about two thirds of this for each client.
	bytesPerSimulatedClient = 1700
	leastMemoryLimit        = 1 << 30
)

// limitMemory sets the collector by the fleet's size. Its default would mark a growing heap many times, and
// then double one of gigabytes.
func limitMemory(clients int) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(max(int64(clients)*bytesPerSimulatedClient, leastMemoryLimit))
	}
}

// showSimulation is showDrill on virtual time. Without a screen it prints every snapshot, and not whichever
// is newest, so that one seed gives one output.
func showSimulation(ctx context.Context, l *live, run *drill.Run) (*observe.Verdict, error) {
	if l.display.screen {
		frames := 0
		l.OnSnapshot(func(*view.Snapshot) {
			if frames++; frames < simulatedFrames {
				time.Sleep(simulatedFrame)
			}
		})
		return showDrill(ctx, l, run)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	l.OnSnapshot(func(s *view.Snapshot) {
		if ctx.Err() != nil { // as it has by the last one, which is printed with the summary
			return
		}
		if err := l.display.print(s); err != nil {
			stop(exitError{exitUnmeasured, fmt.Errorf("stopped before the verdict: %w", err)})
		}
	})
	l.Start(nil)
	verdict := run.Perform(ctx)
	return verdict, context.Cause(ctx)
}
