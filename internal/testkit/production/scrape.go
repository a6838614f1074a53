package production

import (
	"slices"
	"time"

	"stormwatch/model/observe"
)

func series(value float64) observe.Counters { return observe.Counters{"": value} }

// scrape reads the targets that are due, each at its own moment in the interval.
func (t *Tier) scrape() {
	read := func(phase int, r observe.Reading) {
		if t.Second%t.Scrape != phase {
			return
		}
		if r.Every = observe.Millis(t.Scrape) * 1000; t.rng.Float64() < t.LostScrapes {
			r = observe.Reading{Instance: r.Instance, Proxy: r.Proxy, Preset: r.Preset, Down: "timeout"}
		}
		t.apply(observe.Observation{At: t.Now(), Source: "prometheus", Reading: &r})
	}
	proxy := observe.Reading{
		Instance: "edge", Proxy: true, Preset: "haproxy", Route: "streams", Started: Start.Add(-time.Hour),
		Active: new(int64(t.Connected())), Pending: new(int64(t.queued)), Accepted: series(t.proxy.accepted),
		Shed: series(t.proxy.shed), Attempts: series(t.proxy.attempts), HungUp: series(t.proxy.hungUp),
	}
	t.Servers = slices.DeleteFunc(t.Servers, func(s *Server) bool {
		r := observe.Reading{Instance: s.name, Active: new(int64(s.Open)), Accepted: series(s.accepted), Shed: series(s.shed), Started: s.started}
		down := t.Second > s.drainsUntil && (t.Second < s.downUntil || s.leaves)
		switch {
		case down && s.leaves && t.Second >= s.downUntil:
			r = observe.Reading{Instance: s.name, Removed: true}
		case down:
			r = observe.Reading{Instance: s.name, Down: "connection refused"}
		}
		if !t.FromProxy {
			read(s.phase, r)
		}
		proxy.Upstreams = append(proxy.Upstreams, observe.Upstream{Name: s.name, Active: int64(s.Open - s.lingering), Out: t.Second < s.downUntil})
		return r.Removed && t.Second%t.Scrape == s.phase
	})
	switch {
	case t.FromProxy:
		read(0, proxy)
	case t.APIErrors != nil:
		t.proxy.errors += *t.APIErrors
		read(0, observe.Reading{Instance: "edge", Proxy: true, Preset: "envoy", Shed: series(t.proxy.shed + t.proxy.errors)})
	}
	t.apply(observe.Observation{At: t.Now(), Source: "prometheus", Contact: &observe.Contact{State: observe.ContactUp}})
}
