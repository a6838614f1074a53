package extract

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

// openStreams is an instance's gauges. Either is nil when it is unknown.
type openStreams struct {
	live, pending *int64
	// shares are the series behind live, in proportion to the live streams of each.
	shares []series.Sample
}

func (s *scoped) openStreams(started time.Time) (open openStreams) {
	selector, f := s.activeSeries()
	if !s.hasGauge(selector, f) {
		return open
	}
	samples := selector.Pick(f)
	if len(s.finite(samples)) < len(samples) {
		return open
	}
	if why := s.blindSpot(selector); why != "" {
		s.unreadable = append(s.unreadable, why)
		return open
	}
	if len(s.Live) > 0 {
		samples, open.pending = s.withoutPending(samples, started)
	} else if pending := s.finite(s.Pending.Pick(s.frame)); len(pending) > 0 {
		open.pending = count(sum(pending))
	}
	total := sum(samples)
	if len(selector.Subtracted()) > 0 && total > -readSkew {
		total = max(0, total)
	}
	if open.live = count(total); open.live == nil {
		s.unreadable = append(s.unreadable, fmt.Sprintf("%s is %g, which no count of streams can be", selector[0].Family, total))
		return openStreams{}
	}
	*open.live, open.shares = max(0, *open.live-s.ownStreams()), samples
	return open
}

// activeSeries returns the selector of the open streams, and the frame to apply it to.
func (s *scoped) activeSeries() (series.Selector, series.Frame) {
	return s.active(s.whole), s.frameOf(signalActive)
}

// hasGauge reports whether the open streams are known: they have a series, or their absence means none.
func (s *scoped) hasGauge(selector series.Selector, f series.Frame) bool {
	added := selector.Added()
	if added.Any(f) {
		s.history.exported[signalActive] = true
		return true
	}
	own := s.Name == "" || s.isReplaced(signalActive)
	// What the family does have is on other routes, or is left out, as the proxy's own listener is.
	elsewhere := added.Any(s.whole) || slices.ContainsFunc(added, func(t series.Term) bool {
		return len(s.whole[t.Family]) > 0 && !slices.ContainsFunc(t.Matchers, func(m series.Matcher) bool { return !m.Negative })
	})
	switch {
	case s.createdOnUse(signalActive), elsewhere && !own:
		return true
	case s.history.exported[signalActive]:
		s.unreadable = append(s.unreadable, selector[0].Family+" is no longer exported")
	case !own:
		s.unreadable = append(s.unreadable, fmt.Sprintf("it looks like %s, but has no %s: see 'stormwatch check'", s.Name, selector[0].Family))
	}
	return false
}

func sum(samples []series.Sample) (total float64) {
	for _, s := range samples {
		total += s.Value
	}
	return total
}

// count is nil for a value that only a miscount can have.
func count(value float64) *int64 {
	if !(value >= 0 && value < 1<<53) {
		return nil
	}
	return new(int64(math.Round(value)))
}

// limit sums the limits. There is no cap while a part without a limit carries streams.
func (s *scoped) limit() *int64 {
	limits := s.Cap.Pick(s.frame)
	if len(limits) == 0 {
		return nil
	}
	selector, f := s.activeSeries()
	busy := map[string]bool{}
	for _, each := range selector.Pick(f) {
		if each.Value > 0 {
			busy[each.Labels.String()] = true
		}
	}
	var total float64
	for _, each := range limits {
		if each.Finite() && each.Value > 0 {
			total += each.Value
		} else if busy[each.Labels.String()] {
			return nil
		}
	}
	if total == 0 {
		return nil
	}
	return count(total)
}

// manyUpstreams is where a proxy's list of servers is mostly the empty slots of a template.
const manyUpstreams = 200

// upstreams lists the servers of the routes, by name.
func (s *scoped) upstreams() (all []observe.Upstream) {
	if s.UpstreamLabel == "" {
		return nil
	}
	type server struct{ route, name string }
	of := func(each series.Sample) server { return server{s.routeOf(each), each.Labels.Get(s.UpstreamLabel)} }
	out := map[server]bool{}
	for _, each := range s.UpstreamUp.Pick(s.frame) {
		out[of(each)] = each.Value == 0
	}
	selector, f := s.activeSeries()
	samples := selector.Pick(f)
	for _, each := range samples {
		id, active := of(each), count(each.Value)
		if id.name == "" || active == nil || (len(samples) > manyUpstreams && out[id] && *active == 0) {
			continue
		}
		all = append(all, observe.Upstream{Name: strings.TrimPrefix(id.route+"/"+id.name, "/"), Active: *active, Out: out[id]})
	}
	if all == nil { // The proxy says which servers are in service, and not what each holds.
		for _, each := range s.UpstreamUp.Pick(s.whole) {
			if name := each.Labels.Get(s.UpstreamLabel); name != "" && s.routeOf(each) == "" && len(all) < manyUpstreams {
				all = append(all, observe.Upstream{Name: name, Out: each.Value == 0, Uncounted: true})
			}
		}
	}
	slices.SortFunc(all, func(a, b observe.Upstream) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
