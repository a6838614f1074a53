package audit

import (
	"math"
	"slices"
)

// retryField finds whether retry: replaces the base delay, by a value far above it and one far below.
func (in *inference) retryField() {
	const name = "retry-field"
	if in.traits.Carrier != SSE || len(in.rows) == 0 || len(in.rows[0].delays) < 5 {
		return
	}
	var long, short, inRow []float64
	for _, t := range in.trials {
		if t.Situation != RetryField || t.Steps[0].Partial || t.Steps[0].Doubled || !t.Steps[0].Next.Came {
			continue
		}
		if first := t.Steps[0]; first.Hint == longHint {
			long = append(long, first.delay().Seconds())
		} else {
			short = append(short, first.delay().Seconds())
		}
		if len(t.Steps) > 1 {
			inRow = nil
			for _, s := range t.Steps {
				if s.Next.Came {
					inRow = append(inRow, s.delay().Seconds())
				}
			}
		}
	}
	first := in.rows[0]
	hinted := 1.75*shortHint.Seconds() + in.blur // with any jitter
	if in.schedule.jitter == "decorrelated" {
		hinted = 3*shortHint.Seconds() + in.blur
	}
	isShort := func(delay float64) bool { return delay <= hinted }
	usuallyShort := float64(count(first.delays, isShort)+1) / float64(len(first.delays)+1)
	longer := count(long, func(delay float64) bool { return delay > 1.1*in.usualUpTo(0)+2*in.blur })
	shorter := count(short, isShort)
	switch {
	case longer >= 2, shorter == len(short) && math.Pow(usuallyShort, float64(shorter)) < 0.0005:
		if in.resetByHints(inRow) {
			in.Profile["retry_hint"] = "reset"
			in.note(name, "obeyed, and it resets the backoff")
			return
		}
		in.Profile["retry_hint"] = "honour"
		in.note(name, "obeyed")
	case longer == 0 && len(long) >= 2 && (len(short)-shorter >= 2 || math.Pow(slices.Max(long)/longHint.Seconds(), float64(len(long))) < 0.0005):
		in.Profile["retry_hint"] = "ignore"
		in.note(name, "ignored")
	default:
		in.note(name, "not learned")
	}
}

// resetByHints reports whether delays after short streams with retry: stayed low, in a backoff that would have grown.
func (in *inference) resetByHints(delays []float64) bool {
	s := in.schedule
	if in.resetsAtOnce != no || s.multiplier <= 1 || !s.baseKnown || s.base == 0 || len(delays) < 4 {
		return false
	}
	low, high := s.expect(0, s.base, 0)
	low, high = low/s.base*shortHint.Seconds(), high/s.base*shortHint.Seconds()
	top, chance := high*1.1+2*in.blur, 1.0
	for n, delay := range delays {
		if delay > top {
			return false
		}
		growth := math.Pow(s.multiplier, float64(n))
		chance *= min(max((top-low*growth)/((high-low)*growth+in.blur), 0), 1)
	}
	return chance < 0.005
}
