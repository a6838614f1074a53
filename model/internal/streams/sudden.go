package streams

import (
	"cmp"
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// Servers that start within this long of each other went down together. A deploy takes them in turn.
	together = 10 * timeline.Second
	// A whole drain fits between two readings that are further apart than this.
	finestDrain = 15500
)

// suddenShare is the share of a server's streams that must end within a span for that to be all at once.
func suddenShare(span float64) float64 { return min(0.6, 0.02*max(span, Window.Seconds())) }

// blow is what one instance lost over its latest readings.
type blow struct {
	ended              Count
	before, fell, span float64
	restarted          bool
}

// CutAtOnce counts the streams that nearly every instance lost at the same time, or returns 0. A loss on only
// some instances is what a deploy looks like, and is left to the count of missing clients.
func (l *Layer) CutAtOnce(floor float64, after timeline.Instant) (streams float64) {
	span := max(Window, l.cadence)
	if f := l.Flows(span, after); f.Ended.Excess() < floor/2 && f.Wiped == 0 {
		return 0
	}
	blows, restarts := l.blows(span, after)
	var struck, serving int
	first, last := timeline.Instant(math.MaxInt64), timeline.Instant(0)
	for _, in := range l.instances {
		b := blows[in]
		switch {
		case b != nil && (b.restarted || (!restarts && l.struck(in, b))):
			struck, serving, streams = struck+1, serving+1, streams+max(b.ended.Excess(), b.fell)
			if b.restarted && in.started != 0 {
				first, last = min(first, in.started), max(last, in.started)
			}
		case !in.retired && (l.loaded(in.level) || l.deploy.began != 0 || l.run.Now.Since(in.joined) < deployPause):
			serving++
		}
	}
	if struck*4 < serving*3 || streams-l.account.others < floor || (last != 0 && last.Since(first) > together) {
		return 0
	}
	return streams
}

// blows sums the latest changes by instance. A restart says when it happened, so it counts for two readings more.
func (l *Layer) blows(span observe.Millis, after timeline.Instant) (blows map[*instance]*blow, restarts bool) {
	blows, base, changes := map[*instance]*blow{}, l.Baseline(), l.since(3*span)
	for i := range changes {
		c := &changes[i]
		if c.from <= after || !c.watched || (!l.within(c, span) && (!c.restarted || c.instance.started == 0 || !l.within(c, 3*span))) {
			continue
		}
		b := blows[c.instance]
		if b == nil {
			b = &blow{}
			blows[c.instance] = b
		}
		ended := l.ends(c, &base)
		b.ended.Seen, b.ended.Baseline = b.ended.Seen+ended.Seen, b.ended.Baseline+ended.Baseline
		b.before, b.fell, b.span = max(b.before, float64(c.before)), b.fell+float64(c.fell), b.span+c.seconds()
		b.restarted, restarts = b.restarted || c.restarted, restarts || c.restarted
	}
	return blows, restarts
}

// Lookalike returns the one group whose streams, server by server, are about as many as just ended there; or nil.
// That is the only trace of a group that is cut and back between two readings, when admissions have no label.
func (l *Layer) Lookalike(after timeline.Instant) *Group {
	groups := slices.DeleteFunc(slices.Clone(l.groups.all), func(g *Group) bool { return g.Placed })
	if len(groups) < 2 {
		return nil
	}
	blows, _ := l.blows(max(Window, l.cadence), after)
	misfit, cut := map[*Group]float64{}, 0.0
	for _, in := range l.instances {
		if b := blows[in]; b != nil {
			cut += b.ended.Excess()
			for _, p := range in.parts {
				misfit[p.group] += math.Abs(b.ended.Excess()-float64(p.before)) - b.ended.Excess()
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return cmp.Compare(misfit[a], misfit[b]) })
	if cut+misfit[groups[0]] > min(cut/10, (cut+misfit[groups[1]])/2) {
		return nil
	}
	return groups[0]
}

// struck reports whether an instance lost a good part of its streams at once.
func (l *Layer) struck(in *instance, b *blow) bool {
	least := suddenShare(b.span) * b.before
	if b.span > (2 * timeline.Minute).Seconds() { // Demand can do anything in that time.
		return false
	}
	// Streams that reach their longest life in step also end and come back, so a level that holds takes more.
	if !b.ended.Above(max(1, least, b.before/4, b.ended.Baseline)) {
		return b.fell >= max(1, least, 2*b.ended.Baseline)
	}
	if !l.IsProxy() || b.fell >= least {
		return true
	}
	// Through a proxy, one server's drain is also streams that end and come back.
	if b.span > finestDrain/1000.0 || l.Draining() {
		return false
	}
	return (len(in.upstreams) > 0 && l.run.Now.Since(l.lastRotation) > 2*l.cadence && !l.anyDeclines()) || b.ended.Excess() >= 0.75*b.before
}

// loaded reports whether an instance's streams are at least a quarter of an even share.
func (l *Layer) loaded(streams int64) bool {
	return streams > 0 && streams*4*int64(l.reporting) >= l.gauges.active
}
