package clients

import (
	"cmp"

	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// probe is what the fold keeps between the pages of one fleet or tap.
type probe struct {
	kind  observe.ProbeKind
	epoch string
	state observe.ProbeState
	// origin is the time on our clock at which the probe's clock read 0.
	origin timeline.Instant
	// awayAtStart holds the attempts of each client that was already away when a run began from now, such as
	// the fleet of an earlier drill. It is left out until it shows again.
	awayAtStart map[string]int
}

func away(r *observe.ClientReport) bool {
	return r.Transport == observe.Waiting || r.Transport == observe.Gone
}

func (s *source) isTap() bool { return s.probe != nil && s.probe.kind == observe.ProbeTap }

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
	if attached || s.probe.epoch != page.Epoch {
		if !attached {
			r.run.Doubt(at, "%s restarted, and its clients with it", s.Name)
			r.vanishUnlisted(s, at, r.newListing())
		}
		s.probe = &probe{kind: page.Kind, epoch: page.Epoch, awayAtStart: map[string]int{}}
		for i := 0; attached && r.settings.FromNow && s.isTap() && i < len(page.Clients); i++ {
			if report := &page.Clients[i]; away(report) {
				s.probe.awayAtStart[report.ID] = report.Attempts
			}
		}
	}
	p := s.probe
	p.synchronise(at, page)
	p.state = observe.ProbeState{Ramping: page.Ramping, Ambiguous: text.Plain(page.Ambiguous)}
	if page.Lost > 0 {
		r.run.Doubt(at, "%s dropped events before they were read, so arrivals are undercounted", s.Name)
	}

	if p.state.Ambiguous == "" {
		r.reports(s, at, page)
	} else {
		r.dismiss(s)
	}
	for i := range page.Events {
		if r.event(s, &page.Events[i]) && !attached {
			unanswered++
		}
	}
	return r.events, unanswered
}

func (r *Roster) reports(s *source, at timeline.Instant, page *observe.ProbePage) {
	listing := r.newListing()
	for i := range page.Clients {
		report := &page.Clients[i]
		if attempts, listed := s.probe.awayAtStart[report.ID]; listed && attempts == report.Attempts && away(report) {
			continue
		}
		delete(s.probe.awayAtStart, report.ID)
		c := r.enrol(s, report.ID)
		if c == nil {
			continue
		}
		key := groupKey{
			source: s, cohort: text.Plain(report.Cohort), hash: text.Plain(report.Hash),
			version: r.versions.sight(report.Version, at), transport: text.PlainAs(report.Transport),
		}
		if c.group != nil && report.Transport != observe.Streaming {
			key.left = c.group.left
		}
		if key.version != nil && (c.group == nil || c.group.version != key.version) {
			c.remember(entry{at: at, version: key.version})
		}
		c.listing, c.vanished, c.attempts, c.lastError, c.nextRetry = listing, 0, report.Attempts, text.Plain(report.LastError), 0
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
func (r *Roster) dismiss(s *source) {
	for i := len(r.all) - 1; i >= 0 && len(s.clients) > 0; i-- {
		if r.all[i].source == s {
			r.remove(r.all[i])
		}
	}
}

// event applies one client event, and reports whether it was an attempt that was neither accepted nor shed.
func (r *Roster) event(s *source, e *observe.ClientEvent) (unanswered bool) {
	at := min(s.probe.time(e.At), r.run.Latest)
	arrival := e.Kind == observe.EventAttempt && e.Outcome != observe.Local
	// A probe's first page reaches back before the run, which is history and not a storm.
	current := at >= r.run.Start
	c := s.clients[e.Client]
	switch {
	case c != nil && e.Kind == observe.EventForget:
		// A report later in the same page means that the client came back.
		if c.listing != r.listings {
			r.remove(c)
		}
	case c != nil:
		c.remember(entryOf(at, e))
		if current && (arrival || (e.Kind == observe.EventEnd && e.Outcome != observe.Left)) {
			r.events = append(r.events, Event{At: at, Loss: !arrival, Retry: c.tries > 0, Returning: c.away})
		}
		if e.Kind == observe.EventEnd && e.Outcome == observe.Left && c.group.transport != observe.Streaming {
			key := c.group.groupKey
			key.left = true
			r.place(c, key, at)
		}
		if current || !r.settings.FromNow {
			r.study(c, at, e)
		}
	case current && s.probe.state.Ambiguous != "" && (arrival || e.Kind == observe.EventEnd):
		r.events = append(r.events, Event{At: at, Loss: !arrival})
	}
	return arrival && e.Outcome != observe.Accepted && e.Outcome != observe.Shed
}
