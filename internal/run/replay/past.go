package replay

import (
	"os"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/recording"
	"stormwatch/model/view"
)

// Fold gives visit the snapshot of every tick in a stream, and stops at the first error. fresh says
// whether anything was observed since the tick before.
func Fold(past monitor.Stream, visit func(s *view.Snapshot, fresh bool) error) error {
	analyzer, fresh := monitor.NewAnalyzer(), false
	for o, err := range past {
		if err != nil {
			return err
		}
		if analyzer.Apply(o); o.Tick {
			if err := visit(analyzer.Snapshot(), fresh); err != nil {
				return err
			}
		}
		fresh = !o.Tick
	}
	return nil
}

// Record writes a stream to a new recording, which is marked as cut short if the stream fails.
func Record(past monitor.Stream, path string) error {
	writer, err := recording.Create(path, func(error) {}) // Close returns it too
	if err != nil {
		return err
	}
	empty := true
	for o, err := range past {
		if err != nil {
			writer.Abandon()
			_ = writer.Close() // the first error is the one to tell
			if empty {
				_ = os.Remove(path) // left there, it would make the next try fail too
			}
			return err
		}
		empty = false
		writer.Append(o)
	}
	return writer.Close()
}
