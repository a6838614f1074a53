package simulator

import (
	"net/http"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/server"
	"stormwatch/model/observe"
)

// Start is when every simulation begins, so that one seed gives one output.
var Start = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

const (
	fleetSource  = "fleet"
	healthSource = "healthz"
	// ZoneLabel is the label that an instance's zone is read from.
	ZoneLabel = "zone"
	// There are no flags to hash: a state is either whole or not.
	wholeHash, divergedHash = "whole", "diverged"
)

// Observe has the world give observations to sink from now on, with no time on them. zones names an
// instance's zone, and may be nil. Call it once, before time passes. The lists of a probe's page are
// used again once sink returns.
func (w *World) Observe(sink func(observe.Observation), zones func(*Instance) string) {
	r := &reporter{
		world: w, observe: sink, zones: zones, versions: []string{""}, ramping: true,
		reported: make([]reportedClient, len(w.clients)), numbered: make([]int, len(w.cohorts)),
	}
	w.reporter = r
	for i := range w.clients {
		r.name(i)
		r.changed(i)
		r.flushIfFull()
	}
	r.ramping = false
}

// Read observes every instance, the health endpoint and the fleet, as collectors do once in each interval.
func (w *World) Read(interval time.Duration) {
	r, every := w.reporter, observe.ToMillis(interval)
	up := &observe.Contact{State: observe.ContactUp, Every: every}
	down := &observe.Contact{State: observe.ContactDown, Every: every, Error: connectionRefused.reason}
	for _, in := range w.instances {
		switch in.state {
		case running, draining:
			r.observe(observe.Observation{Source: in.source(), Reading: r.reading(in, every)})
			r.observe(observe.Observation{Source: in.source(), Contact: up})
		case stopped:
			r.observe(observe.Observation{Source: in.source(), Contact: down})
		}
	}
	health, contact := w.healthWhileDown(), up
	if r.healthChecks++; len(w.rotation) > 0 {
		health = &observe.Health{Status: http.StatusOK}
		if w.broken(server.DefenceHealth) && w.rotation[r.healthChecks%len(w.rotation)].slots(w.now) == 0 {
			health.Status = http.StatusServiceUnavailable
		}
	}
	if health.Status == 0 {
		contact = down
	}
	r.observe(observe.Observation{Source: healthSource, Health: health})
	r.observe(observe.Observation{Source: healthSource, Contact: contact})
	r.flush()
	r.observe(observe.Observation{Source: fleetSource, Contact: up})
}

func (r *reporter) reading(in *Instance, every observe.Millis) *observe.Reading {
	counter := func(n int64) observe.Counters { return observe.Counters{"total": float64(n)} }
	reading := &observe.Reading{
		Preset: "stormwatch", Every: every, Active: new(int64(in.streams)), Pending: new(int64(in.held - in.streams + in.slotless)),
		Accepted: counter(in.accepted), Shed: counter(in.shed), Attempts: counter(in.attempts), Abandoned: counter(in.abandoned),
		Polls: counter(in.polls), OriginReads: counter(in.originReads),
		Started: Start.Add(in.started), Version: r.version(r.world.version), Hash: wholeHash,
	}
	if limit := in.admission.Cap(r.world.now); limit != policy.NoLimit {
		reading.Cap = new(int64(limit))
	}
	if r.zones != nil {
		reading.Parts = []observe.Part{{Label: ZoneLabel, Value: r.zones(in), Active: reading.Active, Accepted: reading.Accepted, Shed: reading.Shed}}
	}
	return reading
}

func (r *reporter) removed(in *Instance) {
	if r != nil {
		r.observe(observe.Observation{Source: in.source(), Contact: &observe.Contact{State: observe.ContactRemoved}})
	}
}
