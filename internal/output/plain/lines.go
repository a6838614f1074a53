// Package plain writes snapshots as text without a screen: status lines, and the summary at exit.
package plain

import (
	"fmt"
	"io"
	"strings"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Lines prints a status line about once a second, and each event and drill step as it happens.
type Lines struct {
	last           *view.Snapshot
	began, printed time.Time
}

// Print writes what is new in a snapshot.
func (l *Lines) Print(w io.Writer, s *view.Snapshot) error {
	last := l.last
	if last == nil {
		last = &view.Snapshot{}
	}
	l.last = s
	if l.began.Unix() <= 0 {
		l.began = s.Time
	}

	var b strings.Builder
	line := func(at time.Time, text string) {
		if s.Simulated {
			text = "SIMULATED  " + text
		}
		fmt.Fprintf(&b, "%s  %s\n", stamp(at, l.began), text)
	}
	for _, entry := range format.NewEntries(last.Log, s.Log) {
		line(entry.At, "- "+entry.Text)
	}
	for _, step := range newSteps(last.Drill, s.Drill) {
		line(s.Time, "> "+step)
	}
	// A little under a second, so that jitter in the ticks does not skip one.
	if s.State != last.State || s.Time.Sub(l.printed) >= 900*time.Millisecond {
		l.printed = s.Time
		line(s.Time, fmt.Sprintf("%-10s  %s  (%s)", strings.ToUpper(string(s.State)), figures(s), s.Reason))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func newSteps(before, now *observe.Drill) (lines []string) {
	if now == nil {
		return nil
	}
	for i, step := range now.Steps {
		if step.State == observe.StepPending || (before != nil && i < len(before.Steps) && before.Steps[i].State == step.State) {
			continue
		}
		text := fmt.Sprintf("step %d/%d %s: %s", i+1, len(now.Steps), step.State, step.Name)
		if step.Detail != "" {
			text += " (" + step.Detail + ")"
		}
		lines = append(lines, text)
	}
	return lines
}

func figures(s *view.Snapshot) string {
	streams := count(s.Streams.Active, s.Streams.Partial)
	if s.Streams.Cap != nil {
		streams += "/" + model.Count(*s.Streams.Cap)
	}
	if expected := s.Streams.Expected; expected != nil && !s.AllClear {
		streams += "  expected " + model.Count(*expected)
	}
	if missing := missing(s); missing != "" && !strings.Contains(s.Reason, missing) {
		streams += "  " + missing
	}
	if pending := s.Streams.Pending; pending != nil && *pending > 0 {
		streams += "  pending " + count(pending, s.Streams.Partial)
	}
	arrivals := format.Arrivals(s, view.Flow{PerSecond: s.Arrivals.PerSecond})
	text := fmt.Sprintf("streams %s  shed %s  arrivals %s", streams, rate(s.Shed.PerSecond, s.Shed.Partial), rate(arrivals.PerSecond, arrivals.Partial))
	if abandoned := s.Abandoned.PerSecond; abandoned != nil && *abandoned > 0 {
		text += "  abandoned " + rate(abandoned, s.Abandoned.Partial)
	}
	if c := s.Clients; format.Compared(c.Tally) > c.Unknown {
		text += "  converged " + format.Converged(c.Tally)
	} else if c.Unknown > 0 {
		text += "  converged " + unknown
	}
	return text + beside(s.Beside)
}

// missing is empty when all is clear, or nobody can be missing.
func missing(s *view.Snapshot) string {
	if r := s.Streams.Missing; r != nil && r.High > 0 && !s.AllClear {
		return r.String()
	}
	return ""
}

func beside(queries []view.Beside) string {
	var b strings.Builder
	for _, query := range queries {
		value := unknown
		if query.Value != nil {
			value = format.Number(*query.Value)
		}
		fmt.Fprintf(&b, "  %s %s", query.Name, value)
	}
	return b.String()
}

// stamp gives the date too, of a time that is not on the same day as another.
func stamp(t, other time.Time) string {
	if t, other = t.Local(), other.Local(); t.Year() != other.Year() || t.YearDay() != other.YearDay() {
		return t.Format("Jan 2 " + time.TimeOnly)
	}
	return t.Format(time.TimeOnly)
}

const unknown = "?"

func count(n *int64, partial bool) string {
	if n == nil {
		return unknown
	}
	return format.AtLeast(model.Count(*n), partial)
}

func rate(perSecond *float64, partial bool) string {
	if perSecond == nil {
		return unknown
	}
	return format.AtLeast(model.PerSecond(*perSecond), partial)
}
