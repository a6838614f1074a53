package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// A storm's series go on for this long after it, so that a quick recovery can be drawn beside a slow one.
const chartedAfter = 2 * time.Minute

// storm is one storm's figures, as they stood when it recovered, or when the next storm or the run's end cut it off.
type storm struct {
	view.Storm
	// end is when it recovered, or was last seen. superseded is set when the next storm began before that.
	end        time.Time
	superseded bool

	arrivals    view.Arrivals
	shedPeak    *float64
	shedPartial bool
	clients     view.Tally
	// judged is set once clients were compared with a version, and fellBehind once some did not hold it.
	judged, fellBehind bool
	// converged is since when all of them have held it; zero while some do not.
	converged time.Time

	// flows are as they stood at busiest, the time of the most attempts.
	flows   string
	busiest time.Time
	most    float64
	// groups has each group as it stood when it was shortest, and findings the ids of those made meanwhile.
	groups   []view.Group
	findings []string

	// history is the run's, taken before age made the storm's part coarse. It is nil when no chart is kept.
	history view.History
	beside  []view.Beside
	// until is where its charts must stop.
	until time.Time
}

func (s *storm) follow(now *view.Snapshot) {
	if s.Recovered == nil || now.Time.Sub(s.end) <= chartedAfter {
		s.history, s.beside, s.until = now.History, now.Beside, now.Time
	}
	if s.Recovered != nil {
		return
	}
	s.Storm, s.end = *now.Storm, now.Time
	if s.Recovered != nil {
		s.end = s.Onset.Add(s.Recovered.Duration())
	}
	s.arrivals, s.shedPeak, s.shedPartial, s.clients = now.Arrivals, now.Shed.PeakPerSecond, now.Shed.Partial, now.Clients.Tally
	s.keepWorst(now)

	c := now.Clients
	s.judged = s.judged || (format.Compared(c.Tally) > 0 && c.Reference != nil)
	switch {
	case c.Total == 0 || format.Stale(c.Tally) > 0:
		s.fellBehind, s.converged = true, time.Time{}
	case s.converged.IsZero() && c.AsOf.After(s.Onset):
		s.converged = now.Time
	}
}

func (s *storm) keepWorst(now *view.Snapshot) {
	if attempts := cmp.Or(now.Attempts.PerSecond, now.Arrivals.PerSecond); attempts != nil && *attempts > s.most {
		s.flows, s.busiest, s.most = format.Flows(now), now.Time, *attempts
	}
	for _, f := range now.Findings {
		s.findings = appendNew(s.findings, f.ID)
	}
	for _, g := range now.Groups {
		i := slices.IndexFunc(s.groups, func(kept view.Group) bool {
			return kept.Label == g.Label && kept.Value == g.Value && kept.Rest == g.Rest
		})
		switch {
		case i < 0 && len(s.groups) < maxGroups:
			s.groups = append(s.groups, g)
		case i >= 0 && format.Missing(g) > format.Missing(s.groups[i]):
			s.groups[i] = g
		}
	}
}

// supersede ends the storm's charts where the next one begins.
func (s *storm) supersede(next *view.Snapshot) {
	s.superseded = s.Recovered == nil
	if onset := next.Storm.Onset; onset.After(s.Onset) && onset.Before(s.until) {
		s.until = onset
	}
}

func (s *storm) length() time.Duration { return s.end.Sub(s.Onset) }

// caused reports whether an action started the storm.
func (s *storm) caused() bool {
	kind, _, _ := strings.Cut(s.Cause, " ")
	return observe.Action{Kind: observe.ActionKind(kind)}.Cuts()
}

// measure is one figure of a storm. Less is better, unless it is neutral.
type measure struct {
	name, text string
	// value is meant only when known is set. With atLeast, the true figure may be any amount higher.
	value                   float64
	known, atLeast, neutral bool
	// peak marks the most random arrivals in some interval, which chance moves by about its square root.
	peak bool
}

func (m measure) asPeak() measure {
	m.peak = true
	return m
}

const notMeasured = "not measured"

// The measures that sum a storm up.
const (
	timeToRecover = "Time to recover"
	peakArrivals  = "Peak arrivals"
	sheds         = "Sheds"
	clientsLost   = "Clients lost"
	fewestStreams = "Fewest streams"
)

// measures returns the same figures, in the same order, for every storm.
func (s *storm) measures() []measure {
	shed := counted(sheds, s.Shed)
	if shed.known && s.shedPartial {
		shed.text, shed.atLeast = "at least "+shed.text, true
	}
	before, low := counted("Streams before", s.Baseline), counted(fewestStreams, s.Low)
	before.neutral, low.neutral = true, true
	return []measure{
		s.timeTo(timeToRecover, s.Recovered), s.timeToConverge(),
		rated(peakArrivals, s.arrivals.PeakPerSecond).asPeak(), counted("Busiest 100ms", s.busiestTenth()).asPeak(),
		shed, rated("Peak shed rate", s.shedPeak).asPeak(),
		counted(clientsLost, when(probed(s.clients), int64(s.clients.Gone))),
		counted("Clients left stale", when(s.judged, int64(format.Stale(s.clients)))),
		before, low,
	}
}

func (s *storm) timeTo(name string, took *observe.Millis) measure {
	if took != nil {
		return measure{name: name, text: took.String(), value: float64(*took), known: true}
	}
	watched := observe.ToMillis(s.length())
	return measure{name: name, text: fmt.Sprintf("not within %s", watched), value: float64(watched), known: true, atLeast: true}
}

func (s *storm) timeToConverge() measure {
	const name = "Time to converge"
	switch {
	case !s.judged:
		return measure{name: name, text: notMeasured}
	case !s.fellBehind: // no version changed while clients were away, so convergence was not put to the test
		return measure{name: name, text: "none fell behind"}
	}
	return s.timeTo(name, when(!s.converged.IsZero(), observe.ToMillis(s.converged.Sub(s.Onset))))
}

// busiestTenth is the most arrivals in 100 ms, where the bins are fine enough to tell.
func (s *storm) busiestTenth() *int64 {
	a := s.arrivals
	if a.Source != view.FromClients || a.Bin <= 0 || a.Bin > 100 || len(a.First) == 0 {
		return nil
	}
	var most int64
	for i := range a.First {
		var sum int64
		for j := i; j < min(i+int(100/a.Bin), len(a.First)); j++ {
			sum += int64(attempts(a, j))
		}
		most = max(most, sum)
	}
	return &most
}

// attempts counts the first attempts and retries in one bin.
func attempts(a view.Arrivals, bin int) int {
	if bin < len(a.Retries) {
		return a.First[bin] + a.Retries[bin]
	}
	return a.First[bin]
}

// probed reports whether a fleet or tap told how any of these clients is connected.
func probed(t view.Tally) bool { return t.Streaming+t.Polling+t.Waiting+t.Gone > 0 }

func counted(name string, n *int64) measure {
	if n == nil {
		return measure{name: name, text: notMeasured}
	}
	return measure{name: name, text: model.Count(*n), value: float64(*n), known: true}
}

func rated(name string, perSecond *float64) measure {
	if perSecond == nil {
		return measure{name: name, text: notMeasured}
	}
	return measure{name: name, text: model.PerSecond(*perSecond), value: *perSecond, known: true}
}

func when[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return &value
}
