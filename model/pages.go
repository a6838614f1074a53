package model

import (
	"cmp"

	"stormwatch/model/internal/text"
)

// probe is what the fold keeps between the pages of one fleet or tap.
type probe struct {
	kind  ProbeKind
	epoch string
	state ProbeState
	// origin is the time on our clock at which the probe's clock read 0.
	origin instant
	// bygone holds the attempts of each client that was already away when a run began from now, such as
	// the fleet of an earlier drill. It is left out until it shows again.
	bygone map[string]int
}

func away(r *ClientReport) bool { return r.Transport == Waiting || r.Transport == Gone }

func (s *source) isTap() bool { return s.probe != nil && s.probe.kind == ProbeTap }

func (p *probe) time(offset Millis) instant { return p.origin.add(offset) }

// synchronise narrows the origin. The probe read its clock at some time during the round trip, so the
// origin moves only when it falls outside of that: enough to follow drift, and never by a slow answer.
func (p *probe) synchronise(at instant, page *ProbePage) {
	latest := at.add(-page.Now)
	p.origin = min(max(cmp.Or(p.origin, latest), latest.add(-page.RoundTrip-1)), latest)
}

func (f *Fold) probe(s *source, at instant, page *ProbePage) {
	s.yielded, s.reported = true, at.add(-page.RoundTrip)
	attached := s.probe == nil
	if attached || s.probe.epoch != page.Epoch {
		if !attached {
			f.doubt(at, "%s restarted, and its clients with it", s.name)
			f.roster.vanishUnlisted(s, at, f.roster.newListing())
		}
		s.probe = &probe{kind: page.Kind, epoch: page.Epoch, bygone: map[string]int{}}
		for i := 0; attached && f.settings.FromNow && s.isTap() && i < len(page.Clients); i++ {
			if report := &page.Clients[i]; away(report) {
				s.probe.bygone[report.ID] = report.Attempts
			}
		}
	}
	p := s.probe
	p.synchronise(at, page)
	p.state = ProbeState{Ramping: page.Ramping, Ambiguous: Plain(page.Ambiguous)}
	if page.Lost > 0 {
		f.doubt(at, "%s dropped events before they were read, so arrivals are undercounted", s.name)
	}

	var unanswered int64
	if p.state.Ambiguous == "" {
		f.reports(s, at, page)
	} else {
		f.dismiss(s)
	}
	for i := range page.Events {
		if f.event(s, &page.Events[i]) && !attached {
			unanswered++
		}
	}
	f.probeReading(s, at, page, unanswered)
}

// probeReading makes the probe an instance of its own layer, for when no server gives a figure.
func (f *Fold) probeReading(s *source, at instant, page *ProbePage, unanswered int64) {
	r := Reading{
		Active: new(page.Streams),
		// A new epoch is a new series, and so counts from zero.
		Accepted: Counters{page.Epoch: float64(page.Accepted)}, Shed: Counters{page.Epoch: float64(page.Shed)},
	}
	in := s.instances[""]
	if in == nil {
		l := f.layerNamed(string(ProbeFleet), rankFleet)
		if s.isTap() {
			l = f.layerNamed(string(ProbeTap), rankTap)
		}
		in = f.join(s, &r, l)
	}
	f.update(in, at, &r, unanswered)
}

func (f *Fold) reports(s *source, at instant, page *ProbePage) {
	r := &f.roster
	listing := r.newListing()
	for i := range page.Clients {
		report := &page.Clients[i]
		if attempts, listed := s.probe.bygone[report.ID]; listed && attempts == report.Attempts && away(report) {
			continue
		}
		delete(s.probe.bygone, report.ID)
		c := r.enrol(s, report.ID)
		if c == nil {
			continue
		}
		key := groupKey{
			source: s, cohort: Plain(report.Cohort), hash: Plain(report.Hash),
			version: r.versions.sight(report.Version, at), transport: text.PlainAs(report.Transport),
		}
		if c.group != nil && report.Transport != Streaming {
			key.left = c.group.left
		}
		if key.version != nil && (c.group == nil || c.group.version != key.version) {
			c.remember(moment{at: at, version: key.version})
		}
		c.listing, c.vanished, c.attempts, c.lastError, c.nextRetry = listing, 0, report.Attempts, Plain(report.LastError), 0
		if report.NextRetry != 0 {
			c.nextRetry = s.probe.time(report.NextRetry)
		}
		r.place(c, key, at)
	}
	if page.Full {
		r.vanishUnlisted(s, at, listing)
	}
}

// dismiss drops a source's clients, because their ids turned out not to name one client each.
func (f *Fold) dismiss(s *source) {
	r := &f.roster
	for i := len(r.all) - 1; i >= 0 && len(s.clients) > 0; i-- {
		if r.all[i].source == s {
			r.remove(r.all[i])
		}
	}
}

// event applies one client event, and reports whether it was an attempt that was neither accepted nor shed.
func (f *Fold) event(s *source, e *ClientEvent) (unanswered bool) {
	at := min(s.probe.time(e.At), f.latest)
	arrival := e.Kind == EventAttempt && e.Outcome != Local
	// A probe's first page reaches back before the run, which is history and not a storm.
	current := at >= f.start
	c := s.clients[e.Client]
	switch {
	case c != nil && e.Kind == EventForget:
		// A report later in the same page means that the client came back.
		if c.listing != f.roster.listings {
			f.roster.remove(c)
		}
	case c != nil:
		c.remember(momentOf(at, e))
		if current && (arrival || (e.Kind == EventEnd && e.Outcome != Left)) {
			f.storms.pass(passage{at: at, loss: !arrival, retry: c.tries > 0, returning: c.away})
		}
		if e.Kind == EventEnd && e.Outcome == Left && c.group.transport != Streaming {
			key := c.group.groupKey
			key.left = true
			f.roster.place(c, key, at)
		}
		if current || !f.settings.FromNow {
			f.study(c, at, e)
		}
	case current && s.probe.state.Ambiguous != "" && (arrival || e.Kind == EventEnd):
		f.storms.pass(passage{at: at, loss: !arrival})
	}
	return arrival && e.Outcome != Accepted && e.Outcome != Shed
}
