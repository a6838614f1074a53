package streams

import (
	"cmp"
	"math"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// Layer is a set of instances whose figures add up. A proxy, its backend and the probes see the same
// streams, so each figure is taken from one layer, and layers are never added.
type Layer struct {
	name      string
	rank      int
	instances []*instance
	exports   [signalCount]bool
	// accepted and shed include instances that have since left.
	accepted, shed int64
	// first is the time of its first reading, and lost the last reading of the latest instance to go
	// dark or leave while it held streams.
	first, lost timeline.Instant
	// changes are the recent ones, which the storm detector looks at.
	changes []change
}

// Layers in order of preference.
const (
	rankServer = iota
	rankProxy
	rankTap
	rankFleet
)

type signal int

const (
	signalActive signal = iota
	signalAccepted
	signalShed
	signalCount
)

func (t *Tiers) layerFor(r *observe.Reading) *Layer {
	if r.Proxy {
		return t.layerNamed(cmp.Or(text.Plain(r.Preset), "proxy"), rankProxy)
	}
	return t.layerNamed("server", rankServer)
}

func (t *Tiers) layerNamed(name string, rank int) *Layer {
	wanted := Layer{name: name, rank: rank}
	i, found := slices.BinarySearchFunc(t.layers, &wanted, func(a, b *Layer) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.name, b.name))
	})
	if !found {
		t.layers = slices.Insert(t.layers, i, new(wanted))
	}
	return t.layers[i]
}

// layerOf returns the best layer that has ever exported a signal, or nil. When that layer goes dark the
// figure has a gap: it does not jump to another layer's count.
func (t *Tiers) layerOf(s signal) *Layer {
	for _, l := range t.layers {
		if l.exports[s] {
			return l
		}
	}
	return nil
}

func (l *Layer) absorb(c change) {
	in := c.instance
	l.exports[signalActive] = l.exports[signalActive] || in.hasActive
	l.exports[signalAccepted] = l.exports[signalAccepted] || in.accepted.exported
	l.exports[signalShed] = l.exports[signalShed] || in.shed.exported
	l.accepted += c.accepted
	l.shed += c.shed
	l.first = cmp.Or(l.first, c.at)
	l.changes = append(l.changes, c)
}

func (l *Layer) judge(now timeline.Instant) {
	for _, in := range l.instances {
		up := in.down == "" && in.source.Fresh(now, in.read, in.every)
		if in.up && !up && in.active != nil && *in.active > 0 {
			l.lost = max(l.lost, in.read)
		}
		in.up = up
	}
}

// cadence is the longest time between the samples of any of its instances.
func (l *Layer) cadence() observe.Millis {
	var longest observe.Millis
	for _, in := range l.instances {
		longest = max(longest, cmp.Or(in.every, in.source.Every, timeline.Second))
	}
	return cmp.Or(longest, timeline.Second)
}

// gauges is the sum of a layer's open streams over the instances that answer.
type gauges struct {
	active, low, high, limit int64
	read, missing, capped    int
}

func (l *Layer) gauges() gauges {
	var g gauges
	for _, in := range l.instances {
		switch {
		case in.up && in.active != nil:
			g.read++
			g.active, g.low, g.high = g.active+*in.active, g.low+min(in.low, *in.active), g.high+max(in.high, *in.active)
			if in.limit != nil {
				g.capped++
				g.limit += *in.limit
			}
		case in.hasActive || !in.up:
			g.missing++
		}
	}
	return g
}

// rates is the sum of one meter over the instances that answer.
type rates struct {
	now, highest  float64
	read, missing int
}

func acceptedMeter(in *instance) *meter { return &in.accepted.meter }
func shedMeter(in *instance) *meter     { return &in.shed.meter }
func arrivalMeter(in *instance) *meter  { return &in.arrivals }

func (l *Layer) rates(of func(*instance) *meter) rates {
	var r rates
	if l == nil {
		return r
	}
	for _, in := range l.instances {
		m := of(in)
		if rate, ok := m.rate(); ok && in.up {
			r.read++
			r.now, r.highest = r.now+rate, r.highest+max(rate, m.highest)
		} else if m.exported || !in.up {
			r.missing++
		}
	}
	return r
}

// orGap returns the highest rate since the last tick, or NaN when none was measured.
func (r rates) orGap() float64 {
	if r.read == 0 {
		return math.NaN()
	}
	return r.highest
}

// settle starts the next tick's extremes afresh.
func (l *Layer) settle() {
	for _, in := range l.instances {
		in.low, in.high = math.MaxInt64, 0
		in.accepted.highest, in.shed.highest, in.arrivals.highest = 0, 0, 0
	}
}
