package extract

import (
	"math"
	"time"

	"stormwatch/collectors/internal/series"
)

const (
	// A page is not written all at one moment, so counts that should agree can differ by readSkew, or by
	// readSkewShare of them.
	readSkew      = 5
	readSkewShare = 0.02
	// lastingMismatch is how many frames in a row show that a difference of counters is off for good.
	lastingMismatch = 3
)

// liveCheck follows whether a preset's Live, a difference of two counters, still counts the live streams.
// It stops doing so, until the process restarts, when a server is removed with its counter, when counters
// are cleared, or when the proxy answers requests by itself.
type liveCheck struct {
	started time.Time
	routes  map[string]liveRoute
}

type liveRoute struct {
	opened     float64
	mismatches int
}

// split is a route's requests in progress.
type split struct{ live, pending float64 }

// splits returns the routes whose live streams can be told from their pending attempts. open is their Active.
func (c *liveCheck) splits(f series.Frame, p *Preset, open map[string]float64, started time.Time) map[string]split {
	if !started.Equal(c.started) {
		*c = liveCheck{started: started}
	}
	opened, closed := p.byRoute(p.Live.Added().Pick(f)), p.byRoute(p.Live.Subtracted().Pick(f))
	unanswered, isDifference := p.byRoute(p.Unanswered.Pick(f)), len(p.Live.Subtracted()) > 0
	splits, next := map[string]split{}, map[string]liveRoute{}
	for route, inFlight := range p.byRoute(p.InFlight.Pick(f)) {
		_, hasOpened := opened[route]
		_, hasClosed := closed[route]
		live, state := opened[route]+closed[route], c.routes[route]
		next[route] = state
		if !hasOpened || (isDifference && !hasClosed) || math.IsNaN(live-inFlight) {
			continue
		}
		least := 0.0
		if bound, known := unanswered[route]; known && bound < open[route] {
			least = open[route] - max(0, bound)
		}
		slack := max(readSkew, readSkewShare*inFlight)
		switch {
		case state.mismatches >= lastingMismatch:
		case opened[route] < state.opened-slack && isDifference && !started.IsZero():
			state.mismatches = lastingMismatch
		case live < least-slack:
			state.mismatches++
		default:
			live = min(max(live, least), open[route])
			splits[route], state.mismatches = split{live, max(0, inFlight-live)}, 0
		}
		state.opened = opened[route]
		next[route] = state
	}
	c.routes = next
	return splits
}

// withoutPending scales each route's samples down to its live streams. The count of pending attempts is nil
// when no route tells them apart.
func (s *scoped) withoutPending(samples []series.Sample, started time.Time) ([]series.Sample, *int64) {
	open := s.byRoute(s.active(s.whole).Pick(s.whole))
	splits := s.history.live.splits(s.whole, s.Preset, open, started)
	for i, each := range samples {
		route := s.routeOf(each)
		if part, known := splits[route]; known && each.Value > 0 {
			samples[i].Value *= part.live / open[route]
		}
	}
	pending, known := 0.0, false
	for route := range s.byRoute(s.InFlight.Pick(s.frame)) {
		part, found := splits[route]
		pending, known = pending+part.pending, known || found
	}
	if !known {
		return samples, nil
	}
	return samples, count(pending)
}
