package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// A storm's series go on for this long after it, so that a quick recovery can be drawn beside a slow one.
const chartedAfter = 2 * time.Minute

const stranded = "stranded"

// storm is one storm's facts, as they stood when it recovered, or when the next storm or the run's end cut it off.
type storm struct {
	view.Storm
	// end is when it recovered, or was last seen. superseded is set when the next storm began before that.
	end        time.Time
	superseded bool
	// settled is set when it has not recovered, and yet its figures are final: those still missing have given up.
	settled bool

	arrivals view.Arrivals
	// arrivalLayer and rateLayer name where the arrivals and the rate of sheds were counted.
	arrivalLayer, rateLayer string
	shedBefore              shedTotal
	statuses                []view.StatusCount
	sheds                   []layerSheds
	lastShed                time.Time

	// whole follows all the clients, and parts each group and cohort.
	whole part
	parts []part
	// restartedAll is set once every server has restarted, perhaps between two readings.
	restartedAll bool
	// wentDown is the number of servers, if the storm began with all of them going down.
	wentDown int

	clients view.Tally
	// judged is set once clients were compared with a version, and fellBehind once some did not hold it.
	judged, fellBehind bool
	// converged is since when all of them have held it; zero while some do not.
	converged time.Time

	// flows are as they stood at busiestAt, the time of the most arrivals.
	flows     string
	busiestAt time.Time
	most      float64
	// findings has the ids of those made while it lasted.
	findings []string

	// history is the run's, taken before age made the storm's part coarse. It is nil when no chart is kept, and
	// only its extremes remain.
	history      view.History
	keptExtremes view.Point
	beside       []view.Beside
	// until is where its charts must stop.
	until time.Time
}

func (s *storm) clone() *storm {
	c := *s
	if s.Recovered == nil {
		c.parts = slices.Clone(s.parts)
	}
	return &c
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
	s.clients, s.settled = now.Clients.Tally, nobodyIsComing(now)
	s.restartedAll = s.restartedAll || restartedAll(now, s.Onset)
	if s.wentDown == 0 && now.Time.Sub(s.Onset) <= max(time.Minute, 3*s.Precision.Duration()) {
		s.wentDown = s.allWentDown(now)
	}
	s.followFlows(now)
	s.followParts(now)
	for _, f := range now.Findings {
		s.findings = appendNew(s.findings, f.ID)
	}

	c := now.Clients
	s.judged = s.judged || (format.Compared(c.Tally) > 0 && c.Reference != nil)
	switch {
	case c.Total == 0 || format.Stale(c.Tally) > 0:
		s.fellBehind, s.converged = true, time.Time{}
	case s.converged.IsZero() && c.AsOf.After(s.Onset):
		s.converged = now.Time
	}
}

func (s *storm) followFlows(now *view.Snapshot) {
	s.arrivals, s.arrivalLayer, s.rateLayer = now.Arrivals, cmp.Or(now.Attempts.Layer, now.Accepted.Layer), now.Shed.Layer
	if now.Arrivals.Source == view.FromClients {
		s.arrivalLayer = string(view.FromClients)
	}
	shed := s.mostShed()
	s.statuses = statusesSince(s.shedBefore.statuses, statusesOf(now))
	if s.sheds = shedsSince(s.shedBefore.layers, now.ShedByLayer); s.mostShed() > shed {
		s.lastShed = now.Time
	}
	arrivals := view.Flow{PerSecond: cmp.Or(now.Attempts.PerSecond, now.Arrivals.PerSecond)}
	if rate := format.Arrivals(now, arrivals).PerSecond; rate != nil && *rate > s.most {
		s.flows, s.busiestAt, s.most = format.Flows(now), now.Time, *rate
	}
}

func nobodyIsComing(s *view.Snapshot) bool {
	if c := s.Clients; probed(c.Tally) {
		return c.Gone > 0 && c.Waiting+c.Polling == 0
	}
	shedding := s.Shed.PerSecond != nil && *s.Shed.PerSecond > 0
	return s.State == view.StateStuck && !shedding && slices.ContainsFunc(s.Findings, func(f view.Finding) bool { return f.ID == stranded })
}

// restartedAll reports whether every server that counts the streams has restarted since a time.
func restartedAll(s *view.Snapshot, since time.Time) (all bool) {
	for _, in := range s.Instances {
		if in.Layer != s.Streams.Layer {
			continue
		}
		if all = restarted(in, s.Time.Sub(since)); !all {
			break
		}
	}
	return all
}

func restarted(in view.Instance, within time.Duration) bool {
	return in.Restarts > 0 && (in.Uptime == nil || in.Uptime.Duration() <= within)
}

// allWentDown counts the servers if each has restarted since the onset, or is down with its streams, and is else 0.
func (s *storm) allWentDown(now *view.Snapshot) (servers int) {
	emptied := s.Low != nil && *s.Low == 0
	for _, in := range now.Instances {
		switch {
		case in.Layer != "server":
		case in.Up && in.Uptime != nil && restarted(in, now.Time.Sub(s.Onset)), !in.Up && emptied:
			servers++
		default:
			return 0
		}
	}
	return servers
}

// supersede ends the storm's charts where the next one begins.
func (s *storm) supersede(next *view.Snapshot) {
	s.superseded = s.Recovered == nil
	if onset := next.Storm.Onset; onset.After(s.Onset) && onset.Before(s.until) {
		s.until = onset
	}
}

func (s *storm) dropCharts() {
	s.keptExtremes, s.history, s.beside = s.extremes(), nil, nil
	s.parts = slices.Clone(s.shortParts()[:min(len(s.shortParts()), toldParts)])
}

// extremes come from the series that the storm's charts draw, so that a figure and its chart agree.
func (s *storm) extremes() view.Point {
	if s.history == nil {
		return s.keptExtremes
	}
	return s.history.Resample(s.Onset, s.Onset.Add(windowOf(s).to), 1)[0]
}

func (s *storm) length() time.Duration { return s.end.Sub(s.Onset) }

// caused reports whether an action started the storm.
func (s *storm) caused() bool {
	kind, _, _ := strings.Cut(s.Cause, " ")
	return observe.Action{Kind: observe.ActionKind(kind)}.Cuts()
}

// unfinished reports whether the storm's counts could still have grown when the run stopped following it.
func (s *storm) unfinished() bool { return s.Recovered == nil && !s.settled && !s.superseded }

// probed reports whether a fleet or tap told how any of these clients is connected.
func probed(t view.Tally) bool { return t.Streaming+t.Polling+t.Waiting+t.Gone > 0 }

func appendNew(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}
