package observe

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Millis is a span, or an offset on a probe's clock, in whole milliseconds.
type Millis int64

// ToMillis truncates d to milliseconds.
func ToMillis(d time.Duration) Millis { return Millis(d.Milliseconds()) }

// Duration converts m.
func (m Millis) Duration() time.Duration { return time.Duration(m) * time.Millisecond }

// String rounds m for reading: 350ms, 4.2s, 21s, 3m05s, 2h10m.
func (m Millis) String() string {
	switch s := m / 1000; {
	case m < 1000:
		return fmt.Sprintf("%dms", m)
	case s < 10:
		return strconv.FormatFloat(float64(m/100)/10, 'f', -1, 64) + "s"
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	}
}

// Duration is a span that people type, such as "250ms", "5s" or "1d".
type Duration time.Duration

// String implements [fmt.Stringer].
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText ignores spaces and letter case. It refuses a bare number, which could be in any unit.
func (d *Duration) UnmarshalText(text []byte) error {
	s := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	parsed, err := parseDays(s)
	if err != nil {
		if _, err := strconv.ParseFloat(s, 64); err == nil {
			return fmt.Errorf("duration %s has no unit: write %[1]ss or %[1]sms", s)
		}
		return fmt.Errorf("%q is not a duration: write it like 250ms, 5s or 2m", text)
	}
	if parsed < 0 {
		return fmt.Errorf("duration %s is negative", s)
	}
	*d = Duration(parsed)
	return nil
}

var leadingDays = regexp.MustCompile(`^([-+]?)(\d*\.?\d+)([dw])([\d.].*)?$`)

// parseDays is [time.ParseDuration] with days of 24 hours and weeks of 7 days in front, as in 1d12h.
func parseDays(s string) (time.Duration, error) {
	parts := leadingDays.FindStringSubmatch(s)
	if parts == nil {
		return time.ParseDuration(s)
	}
	rest, err := parseDays(cmp.Or(parts[4], "0"))
	if err != nil {
		return 0, err
	}
	hours := map[string]int{"d": 24, "w": 7 * 24}[parts[3]]
	// Repeating the term leaves the arithmetic, and its overflow, to the standard parser.
	return time.ParseDuration(parts[1] + strings.Repeat(parts[2]+"h", hours) + rest.String())
}

// Share is a part of a whole, from 0 to 1.
type Share float64

// ParseShare reads "0.5" or "50%".
func ParseShare(text string) (Share, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	number = strings.TrimSpace(number)
	if percent {
		number += "e-2" // exact, where dividing by 100 is not
	}
	v, err := strconv.ParseFloat(number, 64)
	if err == nil && !percent && v > 1 && v <= 100 {
		return 0, fmt.Errorf("share %s is above 1: write %[1]s%% if you mean a percentage", number)
	}
	if err != nil || !(v >= 0 && v <= 1) {
		return 0, fmt.Errorf("%q is not a share: write 0 to 1, or 0%% to 100%%", text)
	}
	return Share(v), nil
}

// String formats s as a percentage.
func (s Share) String() string { return strconv.FormatFloat(float64(s)*100, 'g', 10, 64) + "%" }

// UnmarshalText implements [encoding.TextUnmarshaler] with [ParseShare].
func (s *Share) UnmarshalText(text []byte) (err error) {
	*s, err = ParseShare(string(text))
	return err
}

// UnmarshalJSON takes a number as well as a string.
func (s *Share) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	return s.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}

// Of returns ceil(s × n).
func (s Share) Of(n int) int {
	// In floating point 0.07 × 100 is a little over 7, which must not become 8.
	return int(math.Ceil(float64(s) * float64(n) * (1 - 1e-12)))
}

// Seconds returns the span in seconds.
func (m Millis) Seconds() float64 { return float64(m) / 1000 }
