package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// With readings further apart than this, a whole drain fits between two of them.
const finestDrain = 15500

// holder is something that holds streams and can be drained: an instance, or a server behind a proxy.
type holder struct {
	name    string
	level   int64
	out     bool
	decline *decline
	// dropped is when it last lost its streams in a way that was no drain.
	dropped timeline.Instant
}

// decline is a holder's present run of losing streams and taking few.
type decline struct {
	holder *holder
	// began is the reading that first showed it, steepened the first in which it could be a drain, and last the
	// latest in which it went on.
	began, steepened, last timeline.Instant
	// top is the level that it fell from, and ordinary how many would have ended anyway.
	top, fallen, arrived int64
	ordinary             float64
	// among is how many streams the whole layer held then.
	among int64
	// pace is the share of top that it has lost in the last few seconds.
	pace float64

	// drain is set while it could be one: far beyond the ordinary, and not all at once. unseen is set when
	// the holder went between two readings, so that a drain is only presumed.
	drain, unseen bool
	// confirmed is set once the other holders have been read since, and were not falling too.
	confirmed bool
	// finished is set once the holder is empty or gone, and started is when its new process began.
	finished bool
	// stalled is set when a drain has slowed to the pace at which all the holders ebb.
	stalled bool
	// delisted is set when the holder is no longer counted among the others.
	delisted bool
	// wasDark is set when readings were missed before it was found empty.
	wasDark bool
	started timeline.Instant
}

// loss is the part of a change's ended streams that one decline accounts for.
type loss struct {
	decline *decline
	streams int64
}

// isDrain reports whether a decline is taken for a drain now: it was confirmed, or few others fall with it.
func (l *Layer) isDrain(d *decline) bool { return d.drain && (d.confirmed || l.fewDrain) }

func (l *Layer) moved(c *change) (streams float64) {
	for _, loss := range c.losses {
		if l.isDrain(loss.decline) {
			streams += float64(loss.streams)
		}
	}
	return min(streams, float64(max(0, c.ended)))
}

// step moves a holder to a new level.
func (l *Layer) step(h *holder, c *change, level, arrived int64) {
	before, d := h.level, h.decline
	fell := before - level
	if h.level = level; -fell >= 5+before/10 {
		l.lastRise = c.at
	}
	if arrived*4 > fell && l.wasCut(c, max(before, level), fell+arrived) {
		h.dropped = c.at
	}
	if d == nil && (fell <= 0 || arrived*4 > fell) {
		return
	}
	if d == nil {
		d = l.begin(h, c, before)
	}
	d.arrived += arrived
	idle := fell == 0 && before > 0 && c.at.Since(d.last) > max(Window, l.cadence)
	if fell < 0 || idle || d.stalled || d.arrived*4 > d.fallen+fell {
		// One that turns round before it is half empty only lost streams. So did a process that was
		// merely found empty, and fills again with no restart.
		refilled := d.unseen && h == &c.instance.holder && c.instance.started != 0
		d.finished = d.drain && before*2 <= d.top && !refilled
		d.drain, d.confirmed, h.decline = d.finished, d.confirmed && d.finished, nil
		return
	}
	if fell == 0 {
		return
	}
	d.pace = d.pace*math.Exp(-seconds(c.at.Since(d.last))/seconds(Window)) + float64(fell)/float64(max(d.top, 1))
	d.last, d.fallen, d.ordinary = c.at, d.fallen+fell, d.ordinary+l.usual.Hazard*float64(before)*c.seconds()
	sudden := float64(fell) >= float64(d.top)*min(0.9, max(0.4, c.seconds()/3))
	if sudden && !d.drain && !l.coarse(c) {
		h.decline, h.dropped = nil, c.at
		l.incidents.add(emptied, h.name, c.at)
		return
	}
	if !d.drain && float64(d.fallen) <= d.ordinary {
		h.decline = nil
		return
	}
	if !d.drain && (h.out || float64(d.fallen) >= max(3, 2*d.ordinary+2*math.Sqrt(d.ordinary), float64(d.top)/20)) {
		d.drain, d.unseen, d.steepened = true, sudden, c.at
		l.declines = append(l.declines, d)
	}
	d.finished = level == 0
	c.losses = append(c.losses, loss{d, fell + arrived})
}

// wasCut reports whether an instance that goes on taking streams lost a good part of those it held.
func (l *Layer) wasCut(c *change, held, ended int64) bool {
	if !l.usual.Known || l.coarse(c) || (l.Deploying() && c.seconds() > seconds(Window)) {
		return false // it may have taken another's streams, and then begun its own drain
	}
	lost := Count{float64(ended), l.usual.Hazard * float64(held) * c.seconds()}
	return l.loaded(held) && lost.Above(max(10, lost.Usual, float64(held)/4), 6)
}

// loaded reports whether an instance's streams are at least a quarter of an even share.
func (l *Layer) loaded(streams int64) bool {
	return streams > 0 && streams*4*int64(l.reporting) >= l.gauges.active
}

func (l *Layer) begin(h *holder, c *change, top int64) *decline {
	h.decline = &decline{holder: h, began: c.at, steepened: c.at, last: c.at, top: top, among: l.gauges.active}
	return h.decline
}

// empty ends all of a holder's streams, as its process is gone. With presumed set, it may have drained out of sight.
func (l *Layer) empty(h *holder, c *change, presumed bool) {
	d := h.decline
	if (d == nil || !d.drain) && (presumed || l.coarse(c)) && h.level > 0 {
		d = l.begin(h, c, h.level)
		d.drain, d.unseen, d.wasDark = true, true, c.missedReading(l.cadence)
		l.declines = append(l.declines, d)
	}
	if d != nil && d.drain {
		d.delisted = c.instance.gone || h != &c.instance.holder
		if d.finished, d.started = true, startOfNext(c); h.level > 0 {
			d.last, d.fallen, d.pace = c.at, d.fallen+h.level, d.pace+float64(h.level)/float64(max(d.top, 1))
			c.losses = append(c.losses, loss{d, h.level})
		}
	} else if l.loaded(h.level) {
		h.dropped = c.at
	}
	h.level, h.decline = 0, nil
}

// startOfNext is when the process that took a holder's place began, or 0 if none did.
func startOfNext(c *change) timeline.Instant {
	if last := c.instance.continuity.last; last != nil && !c.instance.gone {
		return startOf(last)
	}
	return 0
}

// vacate books the streams of an instance that is no longer there. One that discovery drops while it
// still answers has most likely been told to drain.
func (l *Layer) vacate(in *instance, at timeline.Instant, how incidentKind) {
	l.incidents.add(how, in.name, at)
	l.lastRotation = at
	c := change{instance: in, from: in.read, at: at, seen: l.run.Latest, ended: in.level, fell: in.level, emptied: in.level, learned: true}
	if in.gone && in.up && in.level > 0 && !in.drained() {
		l.delisted = Departure{in.read, at, in.level}
	}
	l.empty(&in.holder, &c, in.up)
	if c.ended > 0 {
		l.changes, l.lastMove = append(l.changes, c), max(l.lastMove, at)
	}
}

// drained reports whether an instance was giving up its streams when it was last read.
func (in *instance) drained() bool {
	d := in.decline
	return d != nil && in.layer.isDrain(d) && in.level*10 <= d.top*9
}

// readUpstreams follows the servers behind a proxy.
func (in *instance) readUpstreams(c *change, upstreams []observe.Upstream, watched bool) {
	if len(upstreams) == 0 {
		return
	}
	l, known := in.layer, make(map[string]*holder, len(in.upstreams))
	for _, h := range in.upstreams {
		known[h.name] = h
	}
	earlier, turned := in.upstreams, 0
	in.upstreams = make([]*holder, len(upstreams))
	for i, u := range upstreams {
		name := text.Plain(u.Name)
		h := known[name]
		if delete(known, name); h == nil || !watched {
			h = &holder{name: name, level: u.Active, out: u.Out}
		}
		if u.Out && !h.out {
			l.incidents.add(wentDark, name, c.at)
		}
		if u.Out != h.out && slices.ContainsFunc(upstreams, func(other observe.Upstream) bool { return !other.Out && other.Active > 0 }) {
			turned++
		}
		l.step(h, c, u.Active, 0)
		h.out, in.upstreams[i] = u.Out, h
	}
	if turned > 0 && turned < len(upstreams) {
		l.lastRotation = c.at
	}
	for _, h := range earlier {
		if known[h.name] != nil && watched {
			l.incidents.add(left, h.name, c.at)
			l.empty(h, c, true)
		}
	}
}
