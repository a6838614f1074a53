package streams

import (
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// Polls slower than this may each miss a short cache for good reason.
	busyPollsPerSecond = 50
	// A pause this long ends a burst of polls, a spell of shedding, or a spell at the cap.
	spellGap      = 10 * timeline.Second
	maxDepartures = 64
)

// loadTracker builds the [view.Pressure] evidence.
type loadTracker struct {
	view.Pressure
	overrunAt timeline.Instant

	fullSince, lastFull            timeline.Instant
	fullCap, shedBefore, lastTotal int64

	sheddingSince, lastShed timeline.Instant
	lastPolls               timeline.Instant

	// health counts the whole run, and unjudged the checks since the last tick.
	health, unjudged view.HealthRecord
	unhealthy        bool
}

func (p *loadTracker) checked(status int) {
	p.unhealthy = status < 200 || status > 299
	for _, record := range []*view.HealthRecord{&p.health, &p.unjudged} {
		record.Checks++
		if p.unhealthy {
			record.Failed++
		}
		if status == 429 || status == 503 {
			record.Refused++
		}
	}
}

func (p *loadTracker) healthRecord() *view.HealthRecord {
	if p.health.Checks == 0 {
		return nil
	}
	return new(p.health)
}

func (p *loadTracker) polled(at, from timeline.Instant, polls, originReads int64, exported bool) {
	if !exported || from == 0 || polls == 0 || polls*1000 < busyPollsPerSecond*int64(at-from) {
		return
	}
	if from.Since(p.lastPolls) > spellGap {
		p.Polls, p.OriginReads = 0, 0
	}
	p.Polls, p.OriginReads, p.lastPolls = p.Polls+polls, p.OriginReads+originReads, at
}

// checkCap runs before the instance takes the reading's gauges. A later loss that holds at the cap withdraws an overrun.
func (p *loadTracker) checkCap(in *instance, r *observe.Reading, lastLoss timeline.Instant) {
	if r.Active == nil || r.Cap == nil {
		return
	}
	active, limit := *r.Active, *r.Cap
	// Lowering a cap cuts nobody, so above a lowered cap only growth counts.
	grew := in.active != nil && in.limit != nil && active > max(*in.active, *in.limit)
	switch {
	case active > limit+1 && (limit >= in.highestCap || grew): // +1: some servers count the scrape itself
		if p.Overrun == nil || active-limit > p.Overrun.Active-p.Overrun.Cap {
			p.Overrun = &view.Overrun{Instance: in.name, Active: active, Cap: limit}
		}
		p.overrunAt = in.heard
	case p.Overrun != nil && in.layer.account.estimate.Cut > 0 && lastLoss > p.overrunAt && active == limit && in.name == p.Overrun.Instance:
		p.Overrun = nil
	}
}

func (p *loadTracker) departed(in *instance, at timeline.Instant) {
	midlife := in.joined.Add(at.Since(in.joined) / 2)
	replaced := in.layer.lastJoin > midlife
	p.Departures = append(p.Departures[max(0, len(p.Departures)-maxDepartures+1):], view.Departure{
		Instance: in.name, Joined: in.joined.Time(), Left: at.Time(), Streams: in.peak, Replaced: replaced,
	})
}

func (p *loadTracker) tick(t *Tiers, s *view.Snapshot) {
	shedding := orZero(s.Shed.PerSecond) > 0
	if shedding {
		if t.run.Now.Since(p.lastShed) > spellGap {
			p.sheddingSince = t.run.Now
		}
		p.lastShed = t.run.Now
	}
	p.Shedding = 0
	if t.run.Now.Since(p.lastShed) <= spellGap {
		p.Shedding = p.lastShed.Since(p.sheddingSince)
	}

	active, limit := orZero(s.Streams.Active), orZero(s.Streams.Cap)
	full := limit > 0 && active*100 >= limit*99
	if !full || limit != p.fullCap {
		p.fullSince, p.fullCap, p.shedBefore = t.run.Now, limit, p.lastTotal
	}
	p.Full, p.ShedWhileFull = t.run.Now.Since(p.fullSince), orZero(s.Shed.Total)-p.shedBefore
	p.CapLowered = full && slices.ContainsFunc(t.Primary().instances, func(in *instance) bool {
		return in.limit != nil && *in.limit < in.highestCap
	})

	// An instance that is in an outage, or draining, is right to fail its health check.
	loaded := (full || (limit == 0 && shedding && active > 0)) && !t.run.Faults.Any(observe.ActionOutage, observe.ActionDrain)
	if loaded && p.unjudged.Checks > 0 {
		if t.run.Now.Since(p.lastFull) > spellGap {
			p.HealthWhileFull = view.HealthRecord{}
		}
		p.HealthWhileFull.Checks += p.unjudged.Checks
		p.HealthWhileFull.Refused += p.unjudged.Refused
		p.lastFull = t.run.Now
	}
	p.lastTotal = orZero(s.Shed.Total)
	p.unjudged = view.HealthRecord{}
}
