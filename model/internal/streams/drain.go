package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/ledger"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// A server that a proxy keeps out of service for longer than this is no longer being drained.
const longestDrain = 5 * timeline.Minute

// server is something that holds streams and can be drained: an instance, or a server behind a proxy.
// What this file says of it is for the event log, and changes no count.
type server struct {
	name    string
	level   int64
	page    *ledger.Server
	decline decline
	// outSince is when a proxy took it out of service; 0 while it is in.
	outSince timeline.Instant
}

// decline is a server's present run of losing streams and taking few.
type decline struct {
	// began and last are its first and latest readings; began is 0 when there is none.
	began, last timeline.Instant
	// readings counts those in which it fell steeply.
	readings int
	// top is the level that it fell from, and ordinary how many would have ended anyway.
	top, fallen, arrived int64
	ordinary             float64
	// steep is set when it is far beyond the ordinary, and drain once the other servers were seen not to fall too.
	steep, drain bool
}

// follow moves a server to a new level.
func (l *Layer) follow(s *server, c *change, level, arrived int64) {
	before, d := s.level, &s.decline
	fell := before - level
	s.level = level
	idle := fell == 0 && before > 0 && c.at.Since(d.last) > max(Window, l.cadence)
	if fell < 0 || idle || (d.arrived+arrived)*4 > d.fallen+fell {
		if d.drain && before*2 <= d.top {
			l.deploy.finish(s.name, d.last)
		}
		*d = decline{}
	}
	if fell > 0 && !d.drain && d.fallen*4 < before && float64(fell) >= float64(before)*min(0.9, max(0.4, c.seconds()/3)) {
		c.wiped += fell
		l.wiped(s, c, 0)
		return
	}
	if fell <= 0 || arrived*4 > fell {
		return
	}
	if d.began == 0 {
		*d = decline{began: c.at, top: before}
	}
	ordinary := l.Baseline().MostClosing() * float64(before) * c.seconds()
	if float64(fell) > 2*ordinary+estimator.Chance(ordinary)/2 {
		d.readings++
	}
	d.last, d.fallen, d.arrived = c.at, d.fallen+fell, d.arrived+arrived
	if d.ordinary += ordinary; float64(d.fallen) <= d.ordinary && !d.drain {
		*d = decline{}
		return
	}
	steep := s.outSince != 0 || float64(d.fallen) >= max(3, 2*d.ordinary+estimator.Chance(d.ordinary), float64(d.top)/20)
	if steep && !d.steep {
		d.steep, l.declining = true, append(l.declining, s)
	}
	if d.drain {
		l.deploy.last = max(l.deploy.last, c.at)
		if level == 0 {
			l.deploy.finish(s.name, c.at)
		}
	}
}

// wiped takes a server that lost its streams between two readings. started is when its new process began, if that is known.
func (l *Layer) wiped(s *server, c *change, started timeline.Instant) {
	if s.decline = (decline{}); c.at.Since(c.from) > Window*11/10 {
		l.deploy.turn(l, s.name, c.at, started)
	}
	if !c.restarted {
		l.incidents.add(emptied, s.name, c.at)
	}
}

// restart takes an instance's new process, before its streams.
func (l *Layer) restart(in *instance, c *change, started timeline.Instant) {
	planned := in.decline.steep && in.decline.fallen*4 >= in.decline.top
	switch {
	case planned || in.retired || (l.deploy.began != 0 && !l.loaded(in.level)):
		l.deploy.finish(in.name, c.at)
	default:
		if in.crashes = append(in.crashes, c.at); c.at.Since(c.from) <= finestDrain {
			c.wiped += in.level
		}
		l.wiped(&in.server, c, started)
	}
	in.level, in.decline = 0, decline{}
}

// judgeDrains decides which declines are drains. When most servers fall together, none is.
func (l *Layer) judgeDrains() {
	now, recent := l.run.Now, max(Window, l.cadence*3/2)
	l.declining = slices.DeleteFunc(l.declining, func(s *server) bool {
		s.decline.steep = s.decline.steep && (s.decline.drain || now.Since(s.decline.last) <= recent)
		return !s.decline.steep || now.Since(s.decline.last) > recent
	})
	if l.fewDecline = false; len(l.declining) == 0 {
		return
	}
	servers := 0
	for _, in := range l.instances {
		if !in.retired {
			servers += max(1, len(in.upstreams))
		}
	}
	var fastest float64
	for _, s := range l.declining {
		fastest = max(fastest, s.decline.pace(l.cadence))
	}
	falling := l.incidents.count(emptied, now.Add(-2*l.cadence))
	for _, s := range l.declining {
		if s.decline.pace(l.cadence) >= fastest/3 && s.level > 0 {
			falling++
		}
	}
	l.fewDecline = servers >= 2 && falling*10 <= servers*6
	for _, s := range l.declining {
		d := &s.decline
		if !d.drain && !l.fewDecline {
			d.readings = 0
		}
		if !d.drain && l.fewDecline && d.readings >= 2 && d.fallen*4 >= d.top && d.pace(l.cadence) >= fastest/3 && now.Since(d.began) >= l.cadence {
			d.drain = true
			l.deploy.drains(l, s, servers)
		}
	}
}

// pace is the share of its streams that it loses in a second.
func (d *decline) pace(cadence observe.Millis) float64 {
	return float64(d.fallen) / float64(max(1, d.top)) / (d.last.Since(d.began) + cadence).Seconds()
}

func (l *Layer) anyDeclines() bool { return len(l.declining) > 0 }

// Draining reports whether some of the layer's servers are handing their streams to the others, or have just done so.
func (l *Layer) Draining() bool {
	if l.deploy.began != 0 && l.run.Now.Since(l.deploy.last) <= max(Window, 2*l.cadence) {
		return true
	}
	return l.fewDecline && slices.ContainsFunc(l.declining, func(s *server) bool { return s.decline.fallen*10 >= s.decline.top })
}

// Draining reports whether any layer is, or a drain was asked for.
func (t *Tiers) Draining() bool {
	return slices.ContainsFunc(t.layers, (*Layer).Draining) || t.run.Faults.Any(observe.ActionDrain)
}

// rotating reports whether a proxy has lately taken a server out of service, and does not count that server's streams.
func (l *Layer) rotating() bool { return l.rotatingUntil > l.stepped }

// readUpstreams follows the servers behind a proxy.
func (in *instance) readUpstreams(c *change, upstreams []observe.Upstream) {
	l, known := in.layer, make(map[string]*server, len(in.upstreams))
	for _, s := range in.upstreams {
		known[s.name] = s
	}
	earlier := in.upstreams
	in.upstreams = make([]*server, 0, len(upstreams))
	for _, u := range upstreams {
		name := text.Plain(u.Name)
		s, listed := known[name]
		if delete(known, name); !listed {
			s = &server{name: name, level: u.Active, page: l.behind.Add()}
		}
		l.rotate(s, c, u, listed)
		s.page.Post(ledger.Entry{At: secondsAt(c.at), Open: float64(u.Active), Adopted: !listed || !c.watched || c.restarted})
		l.follow(s, c, u.Active, 0)
		in.upstreams = append(in.upstreams, s)
	}
	for _, s := range earlier {
		if known[s.name] == s {
			s.page.Remove()
			l.vacate(s, c.at, left)
		}
	}
}

// rotate takes a proxy's word on whether a server is in service.
func (l *Layer) rotate(s *server, c *change, u observe.Upstream, listed bool) {
	if u.Uncounted && (s.outSince != 0 || (u.Out && listed)) && (s.outSince == 0 || c.at.Since(s.outSince) < longestDrain) {
		l.rotatingUntil = c.at.Add(timeline.Second)
	}
	switch {
	case u.Out && s.outSince == 0 && listed:
		s.outSince, l.lastRotation = c.at, c.at
		l.incidents.add(wentDark, s.name, c.at)
	case u.Out && s.outSince == 0:
		s.outSince = timeline.Instant(math.MinInt32) // It went out before anyone looked.
	case !u.Out && s.outSince != 0:
		s.outSince, l.lastRotation = 0, c.at
	}
}

// vacate takes a server that is no longer there. One that is dropped while it still answers has been told to drain.
func (l *Layer) vacate(s *server, at timeline.Instant, how incidentKind) {
	l.incidents.add(how, s.name, at)
	l.lastRotation = at
	l.deploy.finish(s.name, at)
	s.decline = decline{}
}
