// Package format words the parts of a snapshot that the plain lines, the reports and the export share.
package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"stormwatch/model"
	"stormwatch/model/view"
)

// Simulated is the caution that goes with every simulated figure.
const Simulated = "These figures come from a simulation on virtual time, not from real clients or servers."

// Flows says what becomes of the arrivals, leaving out what is not measured. It is empty when neither
// the arrivals nor the streams that end are.
func Flows(s *view.Snapshot) string {
	if s.Attempts.PerSecond == nil && s.Ended.PerSecond == nil {
		return ""
	}
	var parts []string
	add := func(name string, f view.Flow) {
		if f.PerSecond != nil {
			parts = append(parts, name+" "+AtLeast(model.PerSecond(*f.PerSecond), f.Partial))
		}
	}
	if s.Attempts.PerSecond != nil {
		add("arrivals", Arrivals(s, s.Attempts))
	}
	add("accepted", s.Accepted)
	add("shed", s.Shed)
	add("abandoned", s.Abandoned)
	if s.Streams.Pending != nil {
		parts = append(parts, "pending "+AtLeast(model.Count(*s.Streams.Pending), s.Streams.Partial))
	}
	add("ended", s.Ended)
	return strings.Join(parts, ", ")
}

// Arrivals corrects a count of arrivals that is below the count of those that were accepted or shed. That happens
// when a proxy sheds what the servers never see, and the higher count is then a lower bound.
func Arrivals(s *view.Snapshot, arrivals view.Flow) view.Flow {
	for _, part := range []view.Flow{s.Accepted, s.Shed} {
		if arrivals.PerSecond != nil && part.PerSecond != nil && *part.PerSecond > *arrivals.PerSecond {
			arrivals.PerSecond, arrivals.Partial = part.PerSecond, true
		}
	}
	return arrivals
}

// Onset gives the time of day at which a storm began, no finer than it is known.
func Onset(clock string, storm *view.Storm) string {
	if storm.Precision > 2000 {
		return "about " + clock
	}
	return clock
}

// AtLeast marks a figure that is only a lower bound.
func AtLeast(figure string, partial bool) string {
	if partial {
		return ">=" + figure
	}
	return figure
}

// Deploy gives a deploy's progress.
func Deploy(d *view.Deploy) string {
	return fmt.Sprintf("%s of %s drained", model.Count(d.Done), model.CountOf(d.Total, "instance"))
}

// GroupName is a group's value, which a row for the rest or for a missing label does not have.
func GroupName(g view.Group) string {
	switch {
	case g.Value != "":
		return g.Value
	case g.Rest:
		return "(others)"
	}
	return "(none)"
}

// Missing is the estimate of a group's missing clients; 0 when there is none.
func Missing(g view.Group) int64 {
	if g.Missing == nil {
		return 0
	}
	return g.Missing.Estimate
}

// Range formats a count that may not be exact: "88 (71 to 104)".
func Range(r view.Range) string {
	if r.Low == r.High {
		return model.Count(r.Estimate)
	}
	return fmt.Sprintf("%s (%s to %s)", model.Count(r.Estimate), model.Count(r.Low), model.Count(r.High))
}

// Number formats a value of unknown unit and size.
func Number(n float64) string {
	if size := math.Abs(n); size >= 100 && size < 1e15 {
		return model.Count(int64(math.Round(n)))
	}
	return strconv.FormatFloat(n, 'g', 3, 64)
}

// RoundUp returns the next of 1, 2, 5, 10, 20 and so on, or of their tenths and hundredths.
func RoundUp(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if x <= factor*unit {
			return factor * unit
		}
	}
	return 10 * unit
}

// TimeStep returns the shortest round time that cuts a span into no more than so many parts.
func TimeStep(span time.Duration, parts int) time.Duration {
	for _, seconds := range []int{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200} {
		if step := time.Duration(seconds) * time.Second; span <= time.Duration(parts)*step {
			return step
		}
	}
	const day = 24 * time.Hour
	return (span/time.Duration(parts) + day - 1).Truncate(day)
}

// Tick labels a round time: 30s, 1m30s, 5m, 1h.
func Tick(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Compared counts the clients that have a version to be judged by.
func Compared(t view.Tally) int { return t.Total - t.Unversioned }

// Stale counts those among them that are not known to hold the right one.
func Stale(t view.Tally) int { return Compared(t) - t.Converged }

// Converged is the share of them that do.
func Converged(t view.Tally) string { return model.Percent(t.Converged, Compared(t)) }

// Transport says how a client is connected or, where that would mislead, what is wrong with the connection.
func Transport(c view.Client) string {
	switch {
	case c.Pending > 0:
		return "pending " + c.Pending.String()
	case c.Streams > 1:
		return model.CountOf(c.Streams, "stream")
	case c.Silent > 0:
		return "silent " + c.Silent.String()
	}
	return string(c.Transport)
}
