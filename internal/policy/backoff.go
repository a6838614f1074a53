// Package backoff computes the delay before a retry. It has no clock and draws no random number itself.
package backoff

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
	None         Jitter = iota // the window itself
	Full                       // anywhere from 0 to the window
	Equal                      // in its upper half
	Decorrelated               // from Base to three times the previous delay; it has no window
	Proportional               // the window, plus or minus Spread of it
)

// Policy is a schedule of delays. The window of retry n, from 0, is min(Base × Multiplierⁿ, Ceiling).
type Policy struct {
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
}

// Delay returns the wait before retry n, given the wait before retry n-1 and a uniform draw u in [0, 1).
func (p Policy) Delay(n int, previous time.Duration, u float64) time.Duration {
	ceiling := float64(Longest)
	if p.Ceiling > 0 {
		ceiling = float64(p.Ceiling)
	}
	delay := p.window(n)
	if !p.HardCeiling {
		delay = min(delay, ceiling)
	}
	switch p.Jitter {
	case Full:
		delay *= u
	case Equal:
		delay *= (1 + u) / 2
	case Proportional:
		delay *= 1 + p.Spread*(2*u-1)
	case Decorrelated:
		low := p.window(0)
		high := 3 * low
		if n > 0 {
			high = max(low, 3*float64(previous))
		}
		delay = min(low+u*(high-low), ceiling)
	}
	if p.HardCeiling {
		delay = min(delay, ceiling)
	}
	return time.Duration(min(delay, float64(Longest)))
}

func (p Policy) window(n int) float64 {
	if len(p.Steps) > 0 {
		return float64(p.Steps[min(n, len(p.Steps)-1)])
	}
	growth := min(math.Pow(p.Multiplier, float64(n)), float64(Longest)) // finite, so that a Base of 0 stays 0
	return float64(p.Base) * growth
}
