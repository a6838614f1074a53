package clients

import (
	"cmp"

	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// probe is what the fold keeps between the pages of one fleet, tap or log.
type probe struct {
	kind  observe.ProbeKind
	epoch string
	state observe.ProbeState
	// open counts the streams that a log has shown to begin, and not yet to end.
	open int64
	// origin is the time on our clock at which the probe's clock read 0.
	origin timeline.Instant
	// awayAtStart holds the attempts of each client that was already away when a run began from now, such as
	// the fleet of an earlier drill. It is left out until it shows again.
	awayAtStart map[string]int

	// An answer may take several pages. more is set until its last, first during the first answer, and full
	// if it lists every client. listing is that of its first page.
	more, first, full bool
	listing           int32
}

func away(r *observe.ClientReport) bool {
	return r.Transport == observe.Waiting || r.Transport == observe.Gone
}

func (s *source) isTap() bool { return s.probe != nil && s.probe.kind == observe.ProbeTap }
func (s *source) isLog() bool { return s.probe != nil && s.probe.kind == observe.ProbeLog }

// passive reports whether the source watches real clients, which tell it nothing.
func (s *source) passive() bool { return s.isTap() || s.isLog() }

func (p *probe) time(offset observe.Millis) timeline.Instant { return p.origin.Add(offset) }

// synchronise narrows the origin. The probe read its clock at some time during the round trip, so the
// origin moves only when it falls outside of that: enough to follow drift, and never by a slow answer.
func (p *probe) synchronise(at timeline.Instant, page *observe.ProbePage) {
	latest := at.Add(-page.Now)
	p.origin = min(max(cmp.Or(p.origin, latest), latest.Add(-page.RoundTrip-1)), latest)
}

// Event is a client's loss of its stream, or an attempt to get one.
type Event struct {
	At          timeline.Instant
	Loss, Retry bool
	// Returning is set for an attempt by a client that lost a stream, and not by a newcomer.
	Returning bool
}

// Page takes a probe's answer. It returns the losses and attempts in it, which are valid until the next
// call, and how many attempts were neither accepted nor shed.
func (r *Roster) Page(from *sources.Source, at timeline.Instant, page *observe.ProbePage) (events []Event, unanswered int64) {
	s := r.sourceOf(from)
	r.events = r.events[:0]
	s.Yielded, s.reported = true, at.Add(-page.RoundTrip)
	attached := s.probe == nil
	p := r.beginPage(s, at, page)
	for i := range page.Events {
		_ = s.clients[page.Events[i].Client] // in a loop this tight, the waits for memory overlap
	}
	for _, f := range page.Faults {
		r.run.Reported(s.Name, f, p.time(f.From), p.time(f.Until))
	}
	if p.state.Ambiguous == "" {
		r.reports(s, at, page)
	} else {
		r.dismiss(s)
	}
	for i := range page.Events {
		if r.event(s, &page.Events[i], at) && !attached {
			unanswered++
		}
	}
	if p.full && !p.more {
		r.vanishUnlisted(s, at, p.listing)
	}
	p.first = p.first && p.more
	return r.events, unanswered
}

func (r *Roster) beginPage(s *source, at timeline.Instant, page *observe.ProbePage) *probe {
	if s.probe == nil || s.probe.epoch != page.Epoch {
		if s.probe != nil {
			r.run.Doubt(at, "%s restarted, and its clients with it", s.Name)
			r.vanishUnlisted(s, at, r.newListing())
		}
		s.probe = &probe{kind: page.Kind, epoch: page.Epoch, awayAtStart: map[string]int{}, first: s.probe == nil}
	}
	p := s.probe
	if listing := r.newListing(); !p.more || page.Full {
		p.listing, p.full = listing, page.Full
	}
	if p.synchronise(at, page); page.Ended != nil {
		p.open = page.Accepted - *page.Ended
	}
	if page.Error != "" && p.state.Error == "" {
		r.run.Note(at, view.LogWarning, "%s: %s", s.Name, page.Error)
	}
	p.more, p.state = page.More, page.ProbeState
	p.state.Ambiguous, p.state.Error = text.Plain(page.Ambiguous), text.Plain(page.Error)
	if page.Lost > 0 {
		r.run.Doubt(at, "%s dropped events before they were read, so arrivals are undercounted", s.Name)
	}
	return p
}

func (r *Roster) reports(s *source, at timeline.Instant, page *observe.ProbePage) {
	p := s.probe
	for i := range page.Clients {
		report := &page.Clients[i]
		if p.first && r.settings.FromNow && s.isTap() && away(report) {
			p.awayAtStart[report.ID] = report.Attempts
		}
		if attempts, listed := p.awayAtStart[report.ID]; listed && attempts == report.Attempts && away(report) && report.PendingSince == 0 {
			continue
		}
		delete(p.awayAtStart, report.ID)
		if report.VersionIs == observe.VersionShared && !s.sharedIDs {
			s.sharedIDs = true
			r.trust(s)
		}
		if c := r.enrol(s, report.ID); c != nil {
			r.report(c, report, at)
		}
	}
	if !s.passive() {
		r.suspectCursors(s)
	}
}

func (r *Roster) report(c *client, report *observe.ClientReport, at timeline.Instant) {
	s := c.source
	key := groupKey{source: s, cohort: text.Plain(report.Cohort), hash: text.Plain(report.Hash), transport: text.PlainAs(report.Transport)}
	key.version, key.flags = r.versionOf(c, report, at)
	key.flags |= flagsOf(report)
	if key.version != nil && (c.group == nil || c.group.version != key.version) {
		c.rememberVersion(at, key.version)
	}
	c.noteReport(report, key.flags)
	c.conduct |= left.when(report.Left)
	c.listing, c.vanished, c.attempts, c.lastError, c.nextRetry = r.listings, 0, int32(report.Attempts), text.Plain(report.LastError), 0
	if report.NextRetry != 0 {
		c.nextRetry = s.probe.time(report.NextRetry)
	}
	r.place(c, c.withConduct(key), at)
}

// dismiss drops a source's clients, because their ids turned out not to name one client each.
func (r *Roster) dismiss(s *source) {
	for i := len(r.all) - 1; i >= 0 && len(s.clients) > 0; i-- {
		if r.all[i].source == s {
			r.remove(r.all[i])
		}
	}
}

// event applies one event of a page that was read at some time, and reports whether it was an attempt that
// was neither accepted nor shed.
func (r *Roster) event(s *source, e *observe.ClientEvent, read timeline.Instant) (unanswered bool) {
	at := min(s.probe.time(e.At), r.run.Latest)
	arrival := e.Kind == observe.EventAttempt && e.Outcome != observe.Local
	// A probe's first page reaches back before the run, which is history and not a storm.
	current := at >= r.run.Start
	c := s.clients[e.Client]
	_, ignored := s.probe.awayAtStart[e.Client]
	// With no client, as when it reports for itself too, the event is counted only if the ids are of no use.
	counts := c != nil || (!ignored && (s.probe.state.Ambiguous != "" || s.isLog()))
	if current && counts && (arrival || (e.Kind == observe.EventEnd && e.Outcome != observe.Left)) {
		r.events = append(r.events, Event{At: at, Loss: !arrival, Retry: c != nil && c.tries > 0, Returning: c != nil && c.away})
	}
	if e.Kind == observe.EventLogin && current {
		r.logins.add(e)
	}
	switch {
	case e.Kind == observe.EventForget:
		delete(s.probe.awayAtStart, e.Client)
		// A report in the same page, or of a stream in the same answer, means that the client came back.
		if c != nil && c.listing != r.listings && (c.listing < s.probe.listing || c.group.transport != observe.Streaming) {
			r.remove(c)
		}
	case c != nil:
		c.rememberEvent(at, e)
		if current || !r.settings.FromNow {
			r.study(c, at, e)
		}
		if key := c.withConduct(c.group.groupKey); key.flags != c.group.flags {
			r.place(c, key, read)
		}
	}
	return arrival && e.Outcome != observe.Accepted && e.Outcome != observe.Shed
}
