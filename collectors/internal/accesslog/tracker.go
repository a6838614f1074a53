package accesslog

import (
	"crypto/rand"
	"slices"

	"stormwatch/internal/protocol/identity"
	"stormwatch/model/observe"
)

const (
	second observe.Millis = 1000
	// A client is forgotten after forgetAfter without a line, or sooner when there are more than maxClients.
	maxClients  = 200_000
	forgetAfter = 3600 * second
	sweepEvery  = 600 * second
	// Ids are shared when one stream in sharedOneIn, and minOverlaps of them, ran beside another of its id.
	// Older streams count for half after each overlapWindow.
	sharedOneIn, minOverlaps, overlapWindow = 4, 3, 10_000
)

// client is what a tracker remembers of one id. It has no pointer, so the collector of garbage skips the table.
type client struct {
	// seen is the time of its latest event, and until the latest end of a stream of its.
	seen, until observe.Millis
	// Its report is at index in the page of that number.
	page, index, attempts uint32
}

// tracker turns records into the pages of a probe.
type tracker struct {
	parser  *parser
	epoch   string
	clients map[identity.Hash]client
	swept   observe.Millis
	// strangersUntil is the latest start of an open stream whose client may not be in the table.
	strangersUntil observe.Millis
	// late is set when accepted attempts cannot be counted at their own time.
	late bool
	// lines is the time in which no line is lacking. A live log has no last.
	lines span

	attempts, accepted, shed, abandoned, ended, left, pending int64
	// Of the recent streams, overlaps ran beside another of their id, and nameless had no id.
	streams, overlaps, nameless int
	resolution                  observe.Millis

	pages   uint32
	reports []observe.ClientReport
	events  []observe.ClientEvent
}

func newTracker(p *parser) *tracker {
	return &tracker{parser: p, epoch: rand.Text(), clients: map[identity.Hash]client{}, pages: 1}
}

func (t *tracker) classOf(r record) *class { return &t.parser.classes[r.class].class }

// aligned moves a start that whole seconds have put just before the end of the client's previous stream.
func (t *tracker) aligned(r record) record {
	if !t.classOf(r).coarse {
		return r
	}
	if c := t.clients[r.client]; c.until > r.start && c.until-r.start < second {
		r.start, r.duration = c.until, uint32(max(0, r.end()-c.until))
	}
	return r
}

// attempt adds the start of a request, and reports whether its end is to follow.
func (t *tracker) attempt(r record) (ends bool) {
	k := t.classOf(r)
	c := t.clients[r.client]
	c.attempts++
	t.attempts++
	switch {
	case k.outcome == observe.Accepted:
		t.accepted++
		t.countOverlap(&c, r, k)
	case k.outcome == observe.Shed:
		t.shed++
	case k.abandoned:
		t.abandoned++
	}
	e := observe.ClientEvent{
		Kind: observe.EventAttempt, Client: t.report(r, c, r.start), At: r.start,
		Outcome: k.outcome, Status: k.status, Abandoned: k.abandoned, RetryAfter: k.retryAfter,
	}
	if k.lostSession {
		e.Reason = observe.ReasonSessionRefused
	}
	if k.outcome != observe.Accepted {
		e.Took = observe.Millis(r.duration)
		t.pending++
	}
	if !k.untimed {
		t.events = append(t.events, e)
	}
	return !k.unended
}

// end adds the end of a stream, or of the wait for one that never came.
func (t *tracker) end(r record) {
	k := t.classOf(r)
	if k.outcome != observe.Accepted {
		t.pending--
		return
	}
	// Its client is unknown only if the stream began before the run, or the client was forgotten since.
	if r.start <= t.strangersUntil {
		if _, known := t.clients[r.client]; !known {
			t.report(r, client{}, r.end())
		}
	}
	if t.ended++; k.ending == observe.Left {
		t.left++
	}
	t.events = append(t.events, observe.ClientEvent{
		Kind: observe.EventEnd, Client: r.client.String(), At: r.end(), Outcome: k.ending, Lifetime: observe.Millis(r.duration),
	})
}

// report stores a record's client, lists it in the page, and returns its id.
func (t *tracker) report(r record, c client, at observe.Millis) string {
	k := t.classOf(r)
	if c.page != t.pages {
		c.page, c.index = t.pages, uint32(len(t.reports))
		t.reports = append(t.reports, observe.ClientReport{ID: r.client.String(), Cohort: k.cohort})
	}
	c.seen = max(c.seen, at)
	t.clients[r.client], t.reports[c.index].Attempts = c, int(c.attempts)
	if k.coarse {
		t.resolution = second
	}
	if k.nameless {
		t.nameless = overlapWindow
	} else if t.nameless > 0 {
		t.nameless--
	}
	return t.reports[c.index].ID
}

func (t *tracker) countOverlap(c *client, r record, k *class) {
	if t.streams++; t.streams > overlapWindow {
		t.streams, t.overlaps = t.streams/2, t.overlaps/2
	}
	// A proxy can notice late that a client has left, so a short overlap with a long stream is none.
	if overlap := min(c.until, r.end()) - r.start; overlap > second && 2*overlap > observe.Millis(r.duration) && !k.untimed {
		t.overlaps++
	}
	c.until = max(c.until, r.end())
}

func (t *tracker) ambiguity() string {
	switch {
	case t.nameless > 0:
		return "the log has no client addresses: name clients with --client-id"
	case t.overlaps >= minOverlaps && t.overlaps*sharedOneIn >= t.streams:
		return "clients share ids or addresses: choose a unique one with --client-id"
	}
	return ""
}

// page returns what was added since the last one.
func (t *tracker) page(now observe.Millis) *observe.ProbePage {
	if len(t.clients) > maxClients || now-t.swept >= sweepEvery {
		t.forget(now)
	}
	counts := [...]int64{t.attempts, t.abandoned, t.ended, t.left, t.pending}
	page := &observe.ProbePage{
		Kind: observe.ProbeLog, Epoch: t.epoch, Now: now, Accepted: t.accepted, Shed: t.shed,
		Attempts: &counts[0], Abandoned: &counts[1], Ended: &counts[2], Left: &counts[3],
		ProbeState: observe.ProbeState{
			Ambiguous: t.ambiguity(), Resolution: t.resolution, LateAccepts: t.late,
			LinesFrom: t.lines.first, LinesUntil: t.lines.last, ZoneUnknown: t.parser.zone.guessed && t.parser.zone.asWritten,
		},
		Clients: t.reports, Events: t.events, Notices: t.parser.takeNotices(t.lines.first, now),
	}
	if !t.late { // or those that are pending now are in no line yet
		page.Pending = &counts[4]
	}
	t.pages++
	t.reports, t.events = make([]observe.ClientReport, 0, min(len(t.reports), maxPageEvents)*9/8), make([]observe.ClientEvent, 0, min(len(t.events), maxPageEvents)*9/8)
	return page
}

// forget drops the clients that are idle, and a quarter of them if there are too many.
func (t *tracker) forget(now observe.Millis) {
	t.swept = now
	idleSince := now - forgetAfter
	if len(t.clients) > maxClients {
		signs := make([]observe.Millis, 0, len(t.clients))
		for _, c := range t.clients {
			signs = append(signs, max(c.seen, c.until))
		}
		slices.Sort(signs)
		t.strangersUntil = now
		idleSince = max(idleSince, signs[len(signs)-maxClients*3/4])
	}
	for hash, c := range t.clients {
		if max(c.seen, c.until) <= idleSince && c.page != t.pages {
			delete(t.clients, hash)
			t.events = append(t.events, observe.ClientEvent{Kind: observe.EventForget, Client: hash.String(), At: now})
		}
	}
}
