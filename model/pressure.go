package model

import "slices"

const (
	// Polls slower than this may each miss a short cache for good reason.
	busyPollsPerSecond = 50
	// A pause this long ends a burst of polls, a spell of shedding, or a spell at the cap.
	spellGap      = 10 * second
	maxDepartures = 64
)

// pressure builds the [Pressure] evidence.
type pressure struct {
	Pressure
	overrunStorm int

	fullSince, lastFull instant
	fullCap, shedBefore int64

	sheddingSince, lastShed instant
	lastPolls               instant

	// health counts the whole run, and unjudged the checks since the last tick.
	health, unjudged HealthRecord
	unhealthy        bool
}

func (p *pressure) checked(status int) {
	p.unhealthy = status < 200 || status > 299
	for _, record := range []*HealthRecord{&p.health, &p.unjudged} {
		record.Checks++
		if p.unhealthy {
			record.Failed++
		}
		if status == 429 || status == 503 {
			record.Refused++
		}
	}
}

func (p *pressure) healthRecord() *HealthRecord {
	if p.health.Checks == 0 {
		return nil
	}
	return new(p.health)
}

func (p *pressure) polled(at, from instant, polls, originReads int64, exported bool) {
	if !exported || from == 0 || polls == 0 || polls*1000 < busyPollsPerSecond*int64(at-from) {
		return
	}
	if from.since(p.lastPolls) > spellGap {
		p.Polls, p.OriginReads = 0, 0
	}
	p.Polls, p.OriginReads, p.lastPolls = p.Polls+polls, p.OriginReads+originReads, at
}

// checkCap runs before the instance takes the reading's gauges.
func (p *pressure) checkCap(in *instance, r *Reading, storm int) {
	if r.Active == nil || r.Cap == nil {
		return
	}
	active, limit := *r.Active, *r.Cap
	// Lowering a cap cuts nobody, so above a lowered cap only growth counts.
	grew := in.active != nil && in.limit != nil && active > max(*in.active, *in.limit)
	switch {
	case active > limit+1 && (limit >= in.highestCap || grew): // +1: some servers count the scrape itself
		if p.Overrun == nil || active-limit > p.Overrun.Active-p.Overrun.Cap {
			p.Overrun = &Overrun{Instance: in.name, Active: active, Cap: limit}
		}
		p.overrunStorm = storm
	case p.Overrun != nil && storm > p.overrunStorm && active == limit && in.name == p.Overrun.Instance:
		p.Overrun = nil
	}
}

func (p *pressure) departed(in *instance, at instant) {
	midlife := in.joined.add(at.since(in.joined) / 2)
	replaced := slices.ContainsFunc(in.layer.instances, func(other *instance) bool { return other.joined > midlife })
	p.Departures = append(slices.Clone(p.Departures[max(0, len(p.Departures)-maxDepartures+1):]), Departure{
		Instance: in.name, Joined: in.joined.time(), Left: at.time(), Streams: in.peak, Replaced: replaced,
	})
}

func (p *pressure) tick(f *Fold, s *Snapshot) {
	shedding := orZero(s.Shed.PerSecond) > 0
	if shedding {
		if f.now.since(p.lastShed) > spellGap {
			p.sheddingSince = f.now
		}
		p.lastShed = f.now
	}
	p.Shedding = 0
	if f.now.since(p.lastShed) <= spellGap {
		p.Shedding = p.lastShed.since(p.sheddingSince)
	}

	active, limit := orZero(s.Streams.Active), orZero(s.Streams.Cap)
	full := limit > 0 && active*100 >= limit*99
	if !full || limit != p.fullCap {
		p.fullSince, p.fullCap, p.shedBefore = f.now, limit, orZero(f.snapshot.Shed.Total)
	}
	p.Full, p.ShedWhileFull = f.now.since(p.fullSince), orZero(s.Shed.Total)-p.shedBefore
	p.CapLowered = full && slices.ContainsFunc(f.layerOf(signalActive).instances, func(in *instance) bool {
		return in.limit != nil && *in.limit < in.highestCap
	})

	// An instance that is in an outage, or draining, is right to fail its health check.
	loaded := (full || (limit == 0 && shedding && active > 0)) && !f.faults.any(ActionOutage, ActionDrain)
	if loaded && p.unjudged.Checks > 0 {
		if f.now.since(p.lastFull) > spellGap {
			p.HealthWhileFull = HealthRecord{}
		}
		p.HealthWhileFull.Checks += p.unjudged.Checks
		p.HealthWhileFull.Refused += p.unjudged.Refused
		p.lastFull = f.now
	}
	p.unjudged = HealthRecord{}
}
