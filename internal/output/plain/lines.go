// Package plain writes snapshots as text without a screen: status lines, and the summary at exit.
package plain

import (
	"fmt"
	"io"
	"strings"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Lines prints a status line about once a second, and each event and drill step as it happens.
type Lines struct {
	last    *view.Snapshot
	printed time.Time
}

// Print writes what is new in a snapshot.
func (l *Lines) Print(w io.Writer, s *view.Snapshot) error {
	last := l.last
	if last == nil {
		last = &view.Snapshot{}
	}
	l.last = s

	var b strings.Builder
	line := func(at time.Time, text string) { fmt.Fprintf(&b, "%s  %s\n", at.Local().Format(time.TimeOnly), text) }
	for _, entry := range newEntries(last.Log, s.Log) {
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

// newEntries does not go by place, because the log is trimmed, and a backfill puts the past in front.
func newEntries(before, now []view.LogEntry) (entries []view.LogEntry) {
	if len(before) == len(now) && (len(now) == 0 || before[0] == now[0]) {
		return nil
	}
	seen := make(map[view.LogEntry]bool, len(before))
	for _, entry := range before {
		seen[entry] = true
	}
	for _, entry := range now {
		if !seen[entry] {
			entries = append(entries, entry)
		}
	}
	return entries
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
	text := fmt.Sprintf("streams %s  shed %s  arrivals %s", streams, rate(s.Shed.PerSecond, s.Shed.Partial), rate(s.Arrivals.PerSecond, false))
	if c := s.Clients; c.Total > c.Unknown {
		text += "  converged " + model.Percent(c.Converged, c.Total)
	} else if c.Total > 0 {
		text += "  converged " + unknown
	}
	return text
}

const unknown = "?"

func count(n *int64, partial bool) string {
	if n == nil {
		return unknown
	}
	return atLeast(model.Count(*n), partial)
}

func rate(perSecond *float64, partial bool) string {
	if perSecond == nil {
		return unknown
	}
	return atLeast(model.PerSecond(*perSecond), partial)
}

func atLeast(figure string, partial bool) string {
	if partial {
		return ">=" + figure
	}
	return figure
}
