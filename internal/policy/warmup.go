package policy

import (
	"errors"
	"time"
)

// Warmup lowers the cap when everyone is about to come back at once: to Streams for Hold, after which it
// rises by Rate a second. It cuts no stream.
type Warmup struct {
	Streams int
	Hold    time.Duration
	Rate    float64
	// AtStart is for an instance that replaces one that had clients.
	AtStart bool
}

func (w Warmup) validate(maxStreams int) error {
	switch {
	case w.Streams == 0 && (w.Hold != 0 || w.AtStart):
		return errors.New("a warm-up needs warmup-streams, the cap that it starts from")
	case w.Streams == 0:
		return nil
	case w.Streams < 0 || w.Streams > maxStreams:
		return errors.New("warmup-streams must be 1 to max-streams, the cap that it rises to: set both")
	case !(w.Rate > 0):
		return errors.New("warmup-rate must be above 0, or the cap would never recover")
	}
	return nil
}

// limit is the cap at a time since the warm-up began.
func (w Warmup) limit(elapsed time.Duration, full int) int {
	if elapsed <= w.Hold {
		return w.Streams
	}
	return int(min(float64(w.Streams)+(elapsed-w.Hold).Seconds()*w.Rate, float64(full)))
}
