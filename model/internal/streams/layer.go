package streams

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/ledger"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// No source is read less often than this, whatever it says.
const slowestCadence = 10 * timeline.Minute

// Layer is a set of instances whose figures add up. A proxy, its backend and the probes see the same
// streams, so each figure is taken from one layer, and layers are never added.
type Layer struct {
	run  *timeline.Run
	name string
	rank int
	// primary is set when the open streams are taken from it.
	primary   bool
	instances []*instance
	exports   [signalCount]bool
	// totals include instances that have since left.
	totals [signalCount]int64
	// first is the time of its first reading, and lastJoin that of its newest instance.
	first, lastJoin timeline.Instant
	// cadence is the longest time between the readings of any instance, and reporting how many are up.
	cadence   observe.Millis
	reporting int
	// servers is how many instances there were in the latest calm.
	servers int
	gauges  gauges

	// oldestRead is the latest reading of the instance that was read longest ago, of those that are up.
	oldestRead timeline.Instant

	// changes are in the order that they arrived.
	changes   []change
	incidents incidents
	// departed is the latest instance to go out of sight with streams, and lastAllDown when none could be read.
	departed    Departure
	lastAllDown timeline.Instant

	account account
	// behind is the ledger of the servers behind a proxy.
	behind ledger.Book
	// posted is set when the ledger has news, and stepped is when the account last took any.
	posted  bool
	stepped timeline.Instant
	overlap overlap
	groups  groups

	// declining lists the servers that are losing streams steeply, and fewDecline is set while most are not.
	declining  []*server
	fewDecline bool
	// lastRotation is when a server last went out of service or came back.
	lastRotation, rotatingUntil timeline.Instant
	deploy                      deploy
}

// Departure is an instance that went out of sight with its streams.
type Departure struct {
	LastRead, Noticed timeline.Instant
	Streams           int64
	// Delisted is set when discovery dropped it while it still answered.
	Delisted bool
}

// Layers in order of preference.
const (
	rankServer = iota
	rankProxy
	rankTap
	rankFleet
	rankLog
)

type signal int

const (
	signalActive signal = iota
	signalAccepted
	signalShed
	signalAttempts
	signalAbandoned
	signalEnded
	signalCount
)

func (in *instance) meter(s signal) *meter {
	switch s {
	case signalAccepted:
		return &in.counters[acceptedCounter].meter
	case signalShed:
		return &in.counters[shedCounter].meter
	case signalAbandoned:
		return &in.abandoned
	case signalEnded:
		return &in.ended
	default:
		return &in.arrivals
	}
}

// Name is "server", a proxy's preset, or a kind of probe.
func (l *Layer) Name() string { return l.name }

// IsProbe reports whether the layer sees each client: a tap, a fleet or a log.
func (l *Layer) IsProbe() bool { return l.rank >= rankTap }

// Reporting reports whether any of its instances is up.
func (l *Layer) Reporting() bool { return l.reporting > 0 }

// IsLog reports whether the layer is an access log, which cannot count open streams.
func (l *Layer) IsLog() bool { return l.rank == rankLog }

// IsProxy reports whether other servers stand behind the layer.
func (l *Layer) IsProxy() bool { return l.rank == rankProxy }

// Cadence is the longest time between the readings of any of its instances.
func (l *Layer) Cadence() observe.Millis { return cmp.Or(l.cadence, timeline.Second) }

// CountsArrivals reports whether it exports the streams that it admits.
func (l *Layer) CountsArrivals() bool { return l.exports[signalAccepted] }

// CountsAbandoned reports whether it can tell that clients give up on an attempt.
func (l *Layer) CountsAbandoned() bool { return l.exports[signalAbandoned] }

// Departed returns the latest instance to go out of sight while it held streams.
func (l *Layer) Departed() Departure { return l.departed }

func (l *Layer) absorb(c change) {
	in := c.instance
	for s, now := range [...]struct {
		exported bool
		grown    int64
	}{
		signalActive:    {in.hasActive, 0},
		signalAccepted:  {in.meter(signalAccepted).exported, c.accepted},
		signalShed:      {in.meter(signalShed).exported, c.shed},
		signalAttempts:  {in.counters[attemptCounter].exported || l.IsProbe(), c.attempts},
		signalAbandoned: {in.abandoned.exported, c.abandoned},
		signalEnded:     {in.ended.exported, c.finished()},
	} {
		l.exports[s], l.totals[s] = l.exports[s] || now.exported, l.totals[s]+now.grown
	}
	l.first = cmp.Or(l.first, c.at)
	l.changes = append(l.changes, c)
	if c.shed >= 10 && !l.IsProbe() && c.at.Since(in.lastShed) > max(LongWindow, 2*l.cadence) {
		l.incidents.add(shedding, in.name, c.at)
	}
	if c.shed >= 10 {
		in.lastShed = c.at
	}
}

// tick decides which instances are up, and sums their gauges.
func (l *Layer) tick() {
	now := l.run.Now
	l.instances = slices.DeleteFunc(l.instances, func(in *instance) bool { return in.gone })
	if l.reporting, l.oldestRead, l.gauges = 0, now, (gauges{oldest: now}); len(l.instances) > 0 {
		l.cadence = 0
	}
	for _, in := range l.instances {
		up := in.down == "" && in.read != 0 && in.source.Fresh(now, in.heard, in.every)
		wasUp := in.up
		if in.up = up; up {
			l.reporting, l.oldestRead, in.retired = l.reporting+1, min(l.oldestRead, in.read), false
		} else if wasUp || (in.level > 0 && in.source.Refused) {
			l.markUnreachable(in, wasUp)
		}
		l.cadence = max(l.cadence, in.cadence())
		l.gauges.add(in)
	}
	l.rememberServers()
	l.gauges.twice = l.overlap.twice(&l.gauges, &l.account.whole, now)
	if l.gauges.read == 0 && l.gauges.unreachable > 0 {
		l.lastAllDown = now
	}
	keep := max(LongWindow, 3*l.cadence)
	l.changes = slices.DeleteFunc(l.changes, func(c change) bool { return !l.within(&c, keep) })
	l.incidents.expire(now)
	l.judgeDrains()
	l.deploy.tick(l)
	l.groups.tick(l)
}

// rememberServers keeps a layer down, and not unknown, after discovery has dropped its last instance.
func (l *Layer) rememberServers() {
	g, m := &l.gauges, l.account.estimate
	switch {
	case len(l.instances) > 0:
		if m.Age == 0 || m.Quiet > 0 { // They leave one by one, so this is how many there were before.
			l.servers = len(l.instances)
		}
	case !l.IsProbe() && l.departed.Streams > 0 && m.Open+m.High > 0:
		readings := int(l.run.Now.Since(l.departed.Noticed) / l.Cadence())
		g.unreachable, g.missing, g.failed, g.unseen = l.servers, l.servers, l.servers*(1+readings), int64(m.Open+max(m.Cut, m.Likely))
	}
}

func (l *Layer) markUnreachable(in *instance, wasUp bool) {
	switch in.loseSight(); {
	case !wasUp:
	case in.decline.drain:
		in.retired = true
		l.vacate(&in.server, l.run.Now, wentDark)
	case in.level > 0:
		l.departed = Departure{LastRead: in.read, Noticed: l.run.Now, Streams: in.level}
		l.incidents.add(wentDark, in.name, l.run.Now)
	}
}
