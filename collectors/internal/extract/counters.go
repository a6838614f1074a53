package extract

import (
	"fmt"
	"slices"
	"time"

	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

// counter returns a signal's samples: nil when it is not exported or cannot be read, and empty when it has
// yet to count anything.
func (s *scoped) counter(which signal, couldBeUnused bool) []series.Sample {
	selector, f := s.counterSeries(which)
	samples := selector.Pick(f)
	if which == signalShed {
		samples = s.streamSheds(samples)
	}
	if len(samples) > 0 {
		s.history.exported[which] = true
		return s.countable(samples)
	}
	if s.history.exported[which] || selector.Named(f) || (couldBeUnused && s.createdOnUse(which)) {
		return []series.Sample{}
	}
	return nil
}

// countable returns a counter's samples, or none when one is negative or too large to go up by one.
func (s *scoped) countable(samples []series.Sample) []series.Sample {
	for _, each := range samples {
		if each.Finite() && count(each.Value) == nil {
			s.unreadable = append(s.unreadable, fmt.Sprintf("%s is %g, which no count can be", each.Name, each.Value))
			return nil
		}
	}
	return s.finite(samples)
}

// counterSeries returns the selector that a signal is read by, and the frame to apply it to.
func (s *scoped) counterSeries(which signal) (series.Selector, series.Frame) {
	selector, f := *s.selector(which), s.frameOf(which)
	switch {
	case which == signalAccepted && s.AcceptedFallback.Named(f) && !s.createsOrHas(which, f):
		return s.AcceptedFallback, f
	case which == signalShed && s.ShedFallback.Named(f) && !selector.Named(f):
		return s.ShedFallback, s.whole
	case which == signalShed && s.NestedWithin != "" && !s.isReplaced(which):
		return selector, s.whole // any route around the counted one may refuse
	}
	return selector, f
}

// createsOrHas reports whether a signal has series on the routes, or may yet have.
func (s *scoped) createsOrHas(which signal, f series.Frame) bool {
	selector := *s.selector(which)
	return selector.Named(f) && (selector.Any(f) || !selector.Any(s.whole) || s.createdOnUse(which))
}

// streamSheds leaves out the refusals of other traffic, and those that are counted twice.
func (s *scoped) streamSheds(samples []series.Sample) []series.Sample {
	h := s.history
	if h.streamRequests = h.streamRequests || s.StreamRequests.Any(s.whole); h.streamRequests {
		samples = slices.DeleteFunc(samples, func(each series.Sample) bool {
			return !slices.ContainsFunc(s.StreamRequests, func(t series.Term) bool { return t.Matchers.Accept(each.Labels) })
		})
	}
	if s.NestedWithin != "" && !s.isReplaced(signalShed) {
		return s.onceEach(samples)
	}
	return samples
}

// frontSheds counts the requests that a proxy refused before it chose their route.
type frontSheds struct {
	started time.Time
	// most keeps the count from dipping, as a difference of counters does.
	most, denied float64
}

// withFrontSheds adds the errors that belong to no route, as far as the proxy has denied requests. An error
// alone may be a request for an unknown host, and a denial alone may be a 403.
func (s *scoped) withFrontSheds(shed []series.Sample, started time.Time) []series.Sample {
	failed, denied := s.FrontErrors.Pick(s.whole), s.FrontDenied.Pick(s.whole)
	if shed == nil || len(denied) == 0 || !s.Shed.Named(s.whole) {
		return shed
	}
	front := &s.history.front
	if !started.Equal(front.started) || sum(denied) < front.denied {
		*front = frontSheds{started: started}
	}
	if n := min(sum(failed), sum(denied)); count(n) != nil {
		front.most, front.denied = max(front.most, n), sum(denied)
	}
	return append(shed, series.Sample{Name: s.FrontDenied[0].Family, Value: front.most})
}

func countersOf(samples []series.Sample) observe.Counters {
	if samples == nil {
		return nil
	}
	values := make(observe.Counters, len(samples))
	for _, s := range samples {
		values[s.Series()] = s.Value
	}
	return values
}
