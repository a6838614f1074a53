package policy

import (
	"math"
	"time"
)

// Longest bounds every delay, so that growth with no ceiling cannot overflow.
const Longest = 24 * time.Hour

// Jitter is how a delay is drawn from its window.
type Jitter uint8

// The kinds of jitter.
const (
	JitterNone         Jitter = iota // the window itself
	JitterFull                       // anywhere from 0 to the window
	JitterEqual                      // in its upper half
	JitterDecorrelated               // from Base to three times the previous delay; it has no window
	JitterProportional               // the window, plus or minus Spread of it
)

// Backoff is a schedule of delays. The window of retry n, from 0, is min(Base × Multiplierⁿ, Ceiling).
type Backoff struct {
	Base       time.Duration
	Multiplier float64
	// Ceiling is 0 for none.
	Ceiling time.Duration
	// Steps, if any, lists the windows in place of Base and Multiplier. The last one repeats.
	Steps []time.Duration

	Jitter Jitter
	Spread float64
	// HardCeiling applies the ceiling after the jitter, which is then lost on long outages.
	HardCeiling bool
	// ExactFirst leaves the first delay without jitter.
	ExactFirst bool
}

// Delay returns the wait before retry n, given the wait before retry n-1 and a uniform draw u in [0, 1).
func (b Backoff) Delay(n int, previous time.Duration, u float64) time.Duration {
	ceiling := float64(Longest)
	if b.Ceiling > 0 {
		ceiling = float64(b.Ceiling)
	}
	delay := b.window(n)
	if !b.HardCeiling {
		delay = min(delay, ceiling)
	}
	if n == 0 && b.ExactFirst {
		b.Jitter = JitterNone
	}
	switch b.Jitter {
	case JitterFull:
		delay *= u
	case JitterEqual:
		delay *= (1 + u) / 2
	case JitterProportional:
		delay *= 1 + b.Spread*(2*u-1)
	case JitterDecorrelated:
		low := b.window(0)
		high := 3 * low
		if n > 0 {
			high = max(low, 3*float64(previous))
		}
		delay = min(low+u*(high-low), ceiling)
	}
	if b.HardCeiling {
		delay = min(delay, ceiling)
	}
	return time.Duration(min(delay, float64(Longest)))
}

func (b Backoff) window(n int) float64 {
	if len(b.Steps) > 0 {
		return float64(b.Steps[min(n, len(b.Steps)-1)])
	}
	growth := min(math.Pow(b.Multiplier, float64(n)), float64(Longest)) // finite, so that a Base of 0 stays 0
	return float64(b.Base) * growth
}
