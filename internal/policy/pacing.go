package policy

import (
	"errors"
	"strings"
	"time"

	"stormwatch/internal/input"
)

// ShedForm is how a client is told to come back later.
type ShedForm string

// The forms of a shed.
const (
	ShedStatus ShedForm = "status" // a status and Retry-After, which ends a standard EventSource for good
	ShedRetry  ShedForm = "retry"  // 200, a retry: field and a clean end
)

// MarshalText implements encoding.TextMarshaler.
func (f ShedForm) MarshalText() ([]byte, error) { return []byte(f), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *ShedForm) UnmarshalText(text []byte) error {
	form := ShedForm(strings.ToLower(strings.TrimSpace(string(text))))
	if form != ShedStatus && form != ShedRetry {
		return errors.New("use status or retry")
	}
	*f = form
	return nil
}

// Pacing is how a server or tap tells clients when to come back. Its methods take a draw u, uniform in [0, 1).
type Pacing struct {
	ShedWith   ShedForm
	RetryAfter input.Span
	// RetryHint is the range of a retry: field sent as each SSE stream opens. The zero span sends none.
	RetryHint input.Span
}

// DefaultPacing sheds with 503 and a Retry-After of 5 to 30 s.
func DefaultPacing() Pacing {
	return Pacing{ShedWith: ShedStatus, RetryAfter: input.Span{Min: 5 * time.Second, Max: 30 * time.Second}}
}

// OpeningHint is the retry: for a stream that opens, or 0 if it gets none.
func (p Pacing) OpeningHint(u float64) time.Duration { return millisIn(p.RetryHint, u) }

// StatusWait is the Retry-After of a shed with a status.
func (p Pacing) StatusWait(u float64) time.Duration {
	low := WholeSeconds(p.RetryAfter.Min)
	choices := max(p.RetryAfter.Max-low, 0)/time.Second + 1
	return low + time.Duration(int64(u*float64(choices)))*time.Second
}

// RetryWait is the wait of a shed with retry:. The range moves up to start at least, because one wait for all is a second wave.
func (p Pacing) RetryWait(least time.Duration, u float64) time.Duration {
	return max(millisIn(p.RetryAfter, u)+max(least-p.RetryAfter.Min, 0), time.Millisecond)
}

func millisIn(span input.Span, u float64) time.Duration {
	if span.Max == 0 {
		return 0
	}
	return max(span.At(u).Truncate(time.Millisecond), time.Millisecond)
}

// WholeSeconds rounds up, because Retry-After has no fractions.
func WholeSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }
