package extract

import (
	"maps"
	"math"
	"time"

	"stormwatch/collectors/internal/series"
)

// A route's requests in progress, over the rate at which they complete, is their mean life (Little's law).
const (
	// Ordinary requests take under shortLife, and streams last longLife or more. A route that has both lies
	// between, and counts if it holds more than any other.
	shortLife = 0.5
	mixedLife = 2.0
	longLife  = 10.0
	// fewRequests is too few to judge by.
	fewRequests = 5
	// largeShare of the streams is enough to judge by in one frame.
	largeShare = 0.1
	// turnoverSpread is how many times sooner than on another route streams may end.
	turnoverSpread = 30
	// longestStall is how long an API may hang before it is taken for streams, where a proxy cannot tell
	// requests that await an answer from live ones.
	longestStall = 10 * time.Minute
)

// survey follows the routes of one instance.
type survey struct {
	at, started time.Time
	routes      map[string]routeSurvey
	live        liveCheck
	// most is the most streams that one of its routes has held.
	most float64
}

type routeSurvey struct {
	completed float64
	// longFor is the time that its requests have been long-lived, less the time that they were short-lived.
	longFor time.Duration
	// runs counts the latest frames in which they were long-lived.
	runs int
}

// load is one route in one frame.
type load struct {
	held, completed, peak, aborted float64
	// answered is set when held leaves out requests that await an answer.
	answered bool
	// share is held over the most that any route has held.
	share float64
}

// Survey learns from a frame which routes carry streams, and returns how many the instance holds on those.
// Give it each instance's frames in order.
func (e *Extractor) Survey(f series.Frame, p *Preset, h *History, at time.Time) (streams float64) {
	if len(p.RouteLabel) > 0 && len(e.routes.given) > 0 {
		e.routes.asked(p, f) // so that an instance which is read earlier knows that the routes exist
	}
	if !p.findsRoutes() {
		return sum(p.active(f).Pick(f))
	}
	s, started := &h.survey, StartOf(p.Started.Pick(f))
	loads := s.loads(f, p, started)
	if at.After(s.at) {
		s.judge(loads, at, started, func(route string, found evidence, busy bool) { e.routes.learn(p, route, found, busy) })
	}
	for route, l := range loads {
		if e.routes.carriesStreams(p, route) {
			streams, s.most = streams+l.held, max(s.most, l.held)
		}
	}
	return streams
}

// judge moves the survey on to a frame, and tells what it shows of each route.
func (s *survey) judge(loads map[string]load, at, started time.Time, tell func(route string, found evidence, busy bool)) {
	next, most, slowest := make(map[string]routeSurvey, len(loads)), s.most, math.Inf(1)
	for _, l := range loads {
		if most = max(most, l.held); l.held >= fewRequests {
			slowest = min(slowest, max(fewRequests, l.completed/l.held))
		}
	}
	elapsed, restarted := at.Sub(s.at), !started.Equal(s.started)
	if uptime := at.Sub(started); restarted && uptime > 0 {
		elapsed = min(elapsed, uptime)
	}
	for route, l := range loads {
		r, found := s.routes[route], unknown
		if l.share = l.held / max(1, most); restarted {
			r.completed = 0
		}
		if s.at.IsZero() {
			found = r.sinceStart(l, at.Sub(started).Seconds(), !started.IsZero(), slowest)
		} else if l.completed >= r.completed-readSkew {
			found = r.sinceLast(l, elapsed)
		}
		tell(route, found, l.held >= fewRequests)
		r.completed = l.completed
		next[route] = r
	}
	s.at, s.started, s.routes = at, started, next
}

// loads has the routes whose completed requests are counted.
func (s *survey) loads(f series.Frame, p *Preset, started time.Time) map[string]load {
	open := p.byRoute(p.active(f).Pick(f))
	splits := s.live.splits(f, p, open, started)
	completed, accepted := p.byRoute(p.Completed.Pick(f)), p.byRoute(p.AcceptedFallback.Pick(f))
	maps.Copy(accepted, p.byRoute(p.Accepted.Pick(f)))
	peaks, aborted := p.byRoute(p.Peak.Pick(f)), p.byRoute(p.Aborted.Pick(f))
	loads := make(map[string]load, len(open))
	for route, held := range open {
		l := load{held: held, completed: completed[route], peak: peaks[route], aborted: aborted[route]}
		if part, known := splits[route]; known {
			l.held, l.answered = part.live, true
		}
		opened, counted := accepted[route]
		if len(p.Completed) == 0 {
			l.completed = max(0, opened-l.held)
		}
		if route != "" && (counted || len(p.Completed) > 0) && count(l.held+l.completed) != nil {
			loads[route] = l
		}
	}
	return loads
}

// sinceStart judges a route by the totals of its process, which is all that a first frame has. slowest is the
// fewest completions for each request in progress on any route.
func (r *routeSurvey) sinceStart(l load, uptime float64, timed bool, slowest float64) evidence {
	rate := 0.0
	if timed {
		rate = l.completed / max(1, uptime)
	}
	isLong := l.held >= fewRequests && l.isLong(rate) && (l.completed/l.held <= turnoverSpread*slowest || (timed && l.share == 1))
	wasLong := l.peak >= fewRequests && l.peak >= longLife*rate
	// A stream ends when one side hangs up, and an ordinary request when its answer is complete.
	endsByAbort := l.completed >= fewRequests && l.aborted >= l.completed/2
	switch {
	case wasLong && endsByAbort && l.aborted <= 2*l.completed, isLong && l.answered:
		return certain
	case isLong:
		r.runs = 1
		return likely
	case l.peak >= fewRequests && endsByAbort:
		return likely
	case wasLong, l.held > 0 && l.held < fewRequests && l.completed < turnoverSpread*l.held:
		return possible
	case l.completed >= turnoverSpread*max(1, l.held) && (l.held < shortLife*rate || (!timed && l.share < 1)):
		r.longFor = -longestStall
		return shortLived
	}
	return unknown
}

// sinceLast judges a route by what has happened since the frame before.
func (r *routeSurvey) sinceLast(l load, elapsed time.Duration) evidence {
	rate := max(0, l.completed-r.completed) / elapsed.Seconds()
	if l.held == 0 || !l.isLong(rate) {
		if r.runs = 0; l.held < shortLife*rate {
			r.longFor = max(-longestStall, r.longFor-elapsed)
			return shortLived
		}
		return unknown
	}
	r.runs, r.longFor = r.runs+1, min(longestStall, r.longFor+elapsed)
	switch {
	case r.runs < 2 && (l.share < largeShare || l.held < fewRequests): // streams that move must not be missed for a frame
		return unknown
	case l.held < fewRequests:
		return possible
	case l.answered || r.longFor > 0:
		return certain
	}
	return likely
}

func (l load) isLong(rate float64) bool {
	life := longLife
	if l.share == 1 && l.answered {
		life = shortLife
	} else if l.share == 1 {
		life = mixedLife
	}
	return l.held >= life*rate
}
