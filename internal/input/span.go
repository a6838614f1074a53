package input

import (
	"fmt"
	"strings"
	"time"

	"stormwatch/model/observe"
)

// Span is a range of durations, written "5s..30s", or "5s" for a constant.
type Span struct{ Min, Max time.Duration }

// At returns the duration that lies the share u, from 0 to 1, of the way through the span.
func (s Span) At(u float64) time.Duration { return s.Min + time.Duration(u*float64(s.Max-s.Min)) }

// MarshalText implements encoding.TextMarshaler.
func (s Span) MarshalText() ([]byte, error) {
	if s.Min == s.Max {
		return []byte(s.Min.String()), nil
	}
	return fmt.Appendf(nil, "%s..%s", s.Min, s.Max), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Span) UnmarshalText(text []byte) error {
	from, to, ranged := strings.Cut(string(text), "..")
	if !ranged {
		to = from
	}
	var low, high observe.Duration
	if err := low.UnmarshalText([]byte(from)); err != nil {
		return err
	}
	if err := high.UnmarshalText([]byte(to)); err != nil {
		return err
	}
	if high < low {
		return fmt.Errorf("range %s runs backwards: write %s..%s", text, high, low)
	}
	*s = Span{time.Duration(low), time.Duration(high)}
	return nil
}
