package production

import (
	"slices"
	"time"

	"stormwatch/model/observe"
)

// View is what Prometheus has of a tier.
type View string

// The views.
const (
	Pods      View = "pods"       // each server's streams, admissions and refusals
	PodGauges View = "pod-gauges" // only each server's streams
	// HAProxy has a route for the streams, with each server's share and the attempts that wait.
	HAProxy View = "haproxy"
	// MixedProxy counts the API's requests with the streams, and has no figure by server.
	MixedProxy View = "mixed-proxy"
	ProxyGauge View = "proxy-gauge" // only the proxy's streams
	// PodsAndProxy is Pods and MixedProxy together.
	PodsAndProxy View = "pods-and-proxy"
)

// Views lists them all.
var Views = []View{Pods, PodGauges, HAProxy, MixedProxy, ProxyGauge, PodsAndProxy}

func series(value float64) observe.Counters { return observe.Counters{"": value} }

// scrape reads the targets that are due, each at its own moment in the interval.
func (t *Tier) scrape() {
	due := func(phase int) bool { return t.Second%t.Scrape == phase }
	read := func(r observe.Reading) {
		if r.Every = observe.Millis(t.Scrape) * 1000; t.rng.Float64() < t.LostScrapes && !r.Removed {
			r = observe.Reading{Instance: r.Instance, Proxy: r.Proxy, Preset: r.Preset, Down: "timeout"}
		}
		t.apply(observe.Observation{At: t.Now(), Source: "prometheus", Reading: &r})
	}
	if due(0) && t.View != Pods && t.View != PodGauges {
		read(t.proxyReading())
	}
	t.Servers = slices.DeleteFunc(t.Servers, func(s *Server) bool {
		if !due(s.phase) {
			return false
		}
		gone := s.leaves && t.Second > s.drainsUntil && t.Second >= s.downUntil
		if !s.delisted && (t.View == Pods || t.View == PodGauges || t.View == PodsAndProxy) {
			s.delisted = gone || (s.leaves && t.Delists)
			read(t.serverReading(s))
		}
		return gone
	})
	t.apply(observe.Observation{At: t.Now(), Source: "prometheus", Contact: &observe.Contact{State: observe.ContactUp}})
}

func (t *Tier) serverReading(s *Server) observe.Reading {
	r := observe.Reading{Instance: s.name}
	switch {
	case s.delisted:
		r.Removed = true
	case t.Second > s.drainsUntil && (t.Second < s.downUntil || s.leaves):
		r.Down = "connection refused"
	default:
		if r.Active, r.Started = new(int64(s.streams.total()+s.lingering)), s.started; t.View != PodGauges {
			r.Accepted, r.Shed = series(s.accepted), series(s.shed)
		}
	}
	return r
}

func (t *Tier) proxyReading() observe.Reading {
	r := observe.Reading{Instance: "edge", Proxy: true, Preset: "caddy", Started: Start.Add(-time.Hour), Active: new(int64(t.Connected()))}
	switch t.View {
	case HAProxy:
		r.Preset, r.Route, r.Pending = "haproxy", "streams", new(int64(t.queued))
		r.Accepted, r.Shed, r.Attempts, r.HungUp = series(t.proxy.accepted), series(t.proxy.shed), series(t.proxy.attempts), series(t.proxy.hungUp)
		for _, s := range t.Servers {
			r.Upstreams = append(r.Upstreams, observe.Upstream{Name: s.name, Active: int64(s.streams.total()), Out: t.Second < s.downUntil || s.leaves})
		}
	case MixedProxy, PodsAndProxy:
		r.Route, r.Accepted, r.Shed = "all", series(t.proxy.accepted+t.api.accepted), series(t.proxy.shed+t.api.shed)
	}
	return r
}
