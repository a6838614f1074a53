package extract

import (
	"maps"
	"path"
	"slices"
	"strings"

	"stormwatch/collectors/internal/series"
)

const (
	// wrapperDepth is how many times a wrapper may count one request.
	wrapperDepth = 4
	// takeOver is how many times more requests another route must hold before it is counted instead.
	takeOver = 1.5
)

// oneOfEachGroup picks, of the chosen routes that wrap each other, the one that holds the most. It keeps
// to its pick while that is about right, since each route's counters have a past of their own.
func (s *scoped) oneOfEachGroup(open map[string]float64) []string {
	weight := func(route string) float64 {
		if s.isWrapper(route) {
			return open[route] / wrapperDepth
		}
		return open[route]
	}
	picks := map[string]string{}
	for _, route := range s.choice.names {
		group := groupOf(route)
		if best, found := picks[group]; !found || weight(route) > weight(best) || (weight(route) == weight(best) && s.isWrapper(best)) {
			picks[group] = route
		}
	}
	for group, kept := range s.history.handlers {
		if slices.Contains(s.choice.names, kept) && weight(picks[group]) <= takeOver*weight(kept) {
			picks[group] = kept
		}
	}
	s.history.handlers = picks
	if s.choice.how == asGiven {
		s.choice.other = map[string]bool{}
		for route := range open {
			s.choice.other[route] = !slices.Contains(s.choice.names, route)
		}
	}
	s.choice.names = slices.Sorted(maps.Values(picks))
	return s.choice.names
}

func groupOf(route string) string { return route[:max(0, strings.LastIndexByte(route, '/'))] }

func (p *Preset) isWrapper(route string) bool { return path.Base(route) == p.Wrapper }

// onceEach keeps, of the series that differ only in their route, the one that has counted the most. A
// wrapper's stands only where there is no other.
func (s *scoped) onceEach(samples []series.Sample) (kept []series.Sample) {
	type place struct {
		index   int
		wrapper bool
	}
	places := map[string]place{}
	for _, each := range samples {
		route := s.routeOf(each)
		counted, carries := s.history.handlers[groupOf(route)]
		if route != counted && (s.choice.other[route] || (!carries && s.choice.names != nil)) {
			continue
		}
		each.Labels = slices.DeleteFunc(slices.Clone(each.Labels), func(l series.Label) bool { return slices.Contains(s.RouteLabel, l.Name) })
		each.Key = ""
		key, wrapper := each.Series(), s.isWrapper(route) && route != counted
		switch at, found := places[key]; {
		case !found:
			places[key], kept = place{len(kept), wrapper}, append(kept, each)
		case !each.Finite(), at.wrapper && !wrapper, at.wrapper == wrapper && each.Value > kept[at.index].Value:
			places[key], kept[at.index] = place{at.index, wrapper}, each
		}
	}
	return kept
}
