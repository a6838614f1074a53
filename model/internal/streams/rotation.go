package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// judgeDrains decides whether the declines are drains. When most holders fall together, they are not.
func (l *Layer) judgeDrains() {
	now, recent := l.run.Now, max(Window, l.cadence+l.cadence/2)
	l.declines = slices.DeleteFunc(l.declines, func(d *decline) bool { return !d.drain || now.Since(d.last) > max(LongWindow, 3*l.cadence) })
	var current []*decline
	for _, d := range l.declines {
		if (!d.confirmed || !d.finished) && now.Since(d.last) <= recent {
			current = append(current, d)
		}
	}
	if len(current) == 0 {
		return
	}
	holders, falling := l.countHolders(current)
	l.fewDrain = holders >= 2 && (falling*10 <= holders*6 || (l.Coarse() && l.inTurn(current, holders, falling)))
	l.fewDrain = l.fewDrain && !slices.ContainsFunc(current, l.ebbs)
	ebbPace := FastestEbb * seconds(max(Window, l.cadence))
	for _, d := range current {
		switch {
		case d.confirmed:
			d.stalled = !l.fewDrain && d.pace <= ebbPace
		case now.Since(d.steepened) < l.cadence: // the others have yet to be read
		case !l.fewDrain:
			d.drain = false // and it is listed again if it goes on
			if d.pace > 2*ebbPace {
				d.holder.dropped = d.last // or the last holder to be read would seem to fall alone
			}
		case d.fallen*4 >= d.top:
			d.confirmed = true
			l.deploy.drains(l, d, holders)
		}
	}
	l.declines = slices.DeleteFunc(l.declines, func(d *decline) bool { return !d.drain })
}

// countHolders counts them all, and those that are losing their streams much as the declines are.
func (l *Layer) countHolders(declines []*decline) (holders, falling int) {
	var fastest float64
	var latest timeline.Instant
	for _, d := range declines {
		latest = max(latest, d.last)
		if fastest = max(fastest, d.pace); d.delisted {
			holders++
		}
	}
	for _, d := range declines {
		if d.pace >= fastest/3 {
			falling++
		}
	}
	count := func(h *holder) {
		d := h.decline
		dropped := (d == nil || !d.drain) && max(latest.Since(h.dropped), h.dropped.Since(latest)) <= 2*l.cadence
		if holders++; dropped || (d != nil && !d.drain && d.fallen >= 5 && d.pace >= fastest/3) {
			falling++
		}
	}
	for _, in := range l.instances {
		for _, h := range in.upstreams {
			count(h)
		}
		// One that drained earlier and never came back can take no streams, however long it stays listed.
		if len(in.upstreams) == 0 && (!in.retired || slices.ContainsFunc(declines, func(d *decline) bool { return d.holder == &in.holder })) {
			count(&in.holder)
		}
	}
	// Instances that went dark have lost theirs too, unless the rest hold as many as they did.
	if l.gauges.active*10 < l.gauges.unseen*7 && (!l.Coarse() || slices.ContainsFunc(declines, func(d *decline) bool { return d.wasDark })) {
		falling += l.gauges.dark
	}
	return holders, falling
}

// ebbs reports whether a decline could be the whole layer's ebb: it is slow, of most of the streams, and they go nowhere.
func (l *Layer) ebbs(d *decline) bool {
	slow := d.share() <= FastestEbb*seconds(d.last.Since(d.began)+l.cadence)
	return slow && !d.confirmed && d.top*10 > d.among*6 && (d.among-l.gauges.active)*2 >= d.fallen
}

func (d *decline) share() float64 { return float64(d.fallen) / float64(max(d.top, 1)) }

// inTurn reports whether holders that were all seen to fall in one round of readings did so one after another.
func (l *Layer) inTurn(declines []*decline, holders, falling int) bool {
	replaced, first, last := 0, timeline.Instant(math.MaxInt64), timeline.Instant(0)
	for _, d := range declines {
		if d.started != 0 {
			replaced, first, last = replaced+1, min(first, d.started), max(last, d.started)
		}
	}
	if replaced == 0 {
		return falling < holders && l.run.Now.Since(max(l.lastRise, l.lastJoin)) <= 2*l.cadence
	}
	return (replaced*10 <= holders*6 && falling <= len(declines)) || last.Since(first) > 10*timeline.Second
}

// Coarse reports whether a whole drain fits between two of the layer's readings.
func (l *Layer) Coarse() bool { return l.cadence > finestDrain }

// DrainCouldHide reports whether a deploy may be under way, and one lost reading could hide a whole drain.
func (l *Layer) DrainCouldHide() bool {
	joined := l.lastJoin.Since(l.first) > l.cadence && l.run.Now.Since(l.lastJoin) <= deployPause
	return 2*l.cadence > finestDrain && (joined || l.Deploying())
}

// coarse reports whether a drain could have gone unseen up to a change: between readings, or before the first.
func (l *Layer) coarse(c *change) bool {
	return l.Coarse() || c.at.Since(c.from) > finestDrain || (c.from.Since(l.first) < l.cadence && l.cadence >= Window)
}

// Draining reports whether some server is handing its streams to the others, or has just done so.
func (t *Tiers) Draining() bool {
	for _, l := range t.layers {
		recent := func(at timeline.Instant) bool { return t.run.Now.Since(at) <= max(Window, 3*l.cadence) }
		if l.Coarse() && recent(l.lastRotation) {
			return true
		}
		for _, d := range l.declines {
			if (d.confirmed || (l.fewDrain && d.share() >= 0.1)) && recent(d.last) {
				return true
			}
		}
	}
	return t.run.Faults.Any(observe.ActionDrain)
}
