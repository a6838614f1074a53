package extract

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"stormwatch/collectors/internal/series"
	"stormwatch/internal/input"
	"stormwatch/model"
)

// maxRoutes bounds what is remembered of one kind of proxy.
const maxRoutes = 20_000

// routes knows which routes carry streams. All instances of a kind of proxy share it, so that they agree.
type routes struct {
	given []string

	mu sync.Mutex
	// byPreset has the evidence for each route.
	byPreset map[string]map[string]evidence
	// seen has the given routes that some instance has had, and seenIn the presets of those instances.
	seen, seenIn map[string]bool
}

// evidence is what a route's requests have been seen to be, weakest first. It is never forgotten, so a route
// stays chosen when its streams are gone.
type evidence int

const (
	shortLived evidence = iota
	unknown
	// possible is a few long-lived requests, or many at some earlier time.
	possible
	// likely is many at one moment, and certain is many for a while.
	likely
	certain
)

// choice is the routes that an instance's figures are of.
type choice struct {
	// names is nil when the series name no routes, and everything counts.
	names []string
	// how says why these, for a person.
	how string
	// other has the routes that are known to carry something else.
	other map[string]bool
	// missing says that a route which was asked for does not exist.
	missing string
	// elsewhere is set when those that were asked for belong to another kind of proxy.
	elsewhere bool
}

func (c choice) String() string { return fewOf(c.names) }

func fewOf(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:few], ", "), model.Count(len(names)-few))
	}
	return strings.Join(names, ", ")
}

func (p *Preset) findsRoutes() bool {
	return len(p.RouteLabel) > 0 && len(p.Accepted)+len(p.Completed) > 0
}

// routeOf is empty for a series of the whole process.
func (p *Preset) routeOf(s series.Sample) string {
	for _, label := range p.RouteLabel {
		if name := s.Labels.Get(label); name != "" {
			if group := s.Labels.Get(p.NestedWithin); group != "" {
				return group + "/" + name
			}
			return name
		}
	}
	return ""
}

func (p *Preset) byRoute(samples []series.Sample) map[string]float64 {
	sums := map[string]float64{}
	for _, s := range samples {
		sums[p.routeOf(s)] += s.Value
	}
	return sums
}

// scope narrows f to the routes that carry streams.
func (e *Extractor) scope(f series.Frame, p *Preset, h *History) *scoped {
	s := &scoped{Preset: p, history: h, seenFamilies: &e.seenFamilies, whole: f, frame: f}
	if len(p.RouteLabel) == 0 {
		return s
	}
	open := p.byRoute(p.active(f).Pick(f))
	delete(open, "")
	switch present := slices.Sorted(maps.Keys(open)); {
	case len(e.routes.given) > 0:
		s.choice = e.routes.asked(p, f)
	case !p.isReplaced(signalActive):
		s.choice = e.routes.found(p, present)
	case p.countsUsualGauge():
		s.choice = choice{names: present, how: "those of --active"}
	}
	if s.choice.names == nil {
		return s
	}
	counted := s.choice.names
	if p.NestedWithin != "" {
		counted = s.oneOfEachGroup(open)
	}
	s.frame = make(series.Frame, len(f))
	for family, samples := range f {
		s.frame[family] = slices.DeleteFunc(slices.Clone(samples), func(each series.Sample) bool {
			route := p.routeOf(each)
			_, chosen := slices.BinarySearch(counted, route)
			return route != "" && !chosen
		})
	}
	return s
}

// frameOf returns the frame for a signal. A counter of the user's own stands as it was written, since its
// label may name something else, such as a frontend, unless it has the route that the user gave.
func (s *scoped) frameOf(which signal) series.Frame {
	if s.isReplaced(which) && which != signalActive && (s.choice.how != asGiven || !s.selector(which).Any(s.frame)) {
		return s.whole
	}
	return s.frame
}

const asGiven = "as given"

// asked returns the routes of --route. A name stands for a nested route as a whole, or by either part.
func (r *routes) asked(p *Preset, f series.Frame) choice {
	all := p.byRoute(slices.Concat(p.active(f).Pick(f), p.InFlight.Pick(f))) // a route may have no servers
	delete(all, "")
	present := slices.Sorted(maps.Keys(all))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen, r.seenIn = map[string]bool{}, map[string]bool{}
	}
	c := choice{names: []string{}, how: asGiven}
	for _, name := range r.given {
		is := func(part string) bool { return strings.EqualFold(part, name) }
		for _, route := range present {
			if is(route) || (p.NestedWithin != "" && slices.ContainsFunc(strings.Split(route, "/"), is)) {
				c.names, r.seen[name], r.seenIn[p.Name] = append(c.names, route), true, true
			}
		}
		if !r.seen[name] && len(present) > 0 {
			c.missing = "--route: " + input.Unknown("route", name, present).Error()
		}
	}
	c.elsewhere = len(r.seenIn) > 0 && !r.seenIn[p.Name]
	c.names = slices.Compact(slices.Sorted(slices.Values(c.names)))
	if len(c.names) == 0 {
		c.names = slices.Sorted(slices.Values(r.given))
	}
	return c
}

// found returns the routes with the best evidence. Without any, all count that are not known to be short-lived.
func (r *routes) found(p *Preset, present []string) choice {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.byPreset[p.Name]
	c, best := choice{other: map[string]bool{}}, shortLived
	for _, e := range known {
		best = max(best, e)
	}
	for route, e := range known {
		c.other[route] = e == shortLived
		if e == best && best >= likely {
			c.names, c.how = append(c.names, route), "found by its long-lived requests"
		}
	}
	if slices.Sort(c.names); c.names != nil || len(present) == 0 {
		return c
	}
	if c.how = "no route has shown many long-lived requests yet"; !p.findsRoutes() {
		c.how = "all count; choose with --route"
	}
	if c.names = slices.DeleteFunc(slices.Clone(present), func(route string) bool { return c.other[route] }); len(c.names) == 0 {
		c.names, c.other = present, nil
	}
	return c
}

// learn records evidence. Being short-lived while busy outweighs all but certainty, and otherwise only ignorance.
func (r *routes) learn(p *Preset, route string, e evidence, busy bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byPreset == nil {
		r.byPreset = map[string]map[string]evidence{}
	}
	if r.byPreset[p.Name] == nil {
		r.byPreset[p.Name] = map[string]evidence{}
	}
	known := r.byPreset[p.Name]
	before, listed := known[route]
	switch {
	case e == unknown, !listed && len(known) >= maxRoutes:
	case e > before, !listed, e == shortLived && busy && before != certain:
		known[route] = e
	}
}

func (r *routes) carriesStreams(p *Preset, route string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byPreset[p.Name][route] >= likely
}
