package tap

import (
	"cmp"
	"container/list"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"stormwatch/internal/traffic/journal"
	"stormwatch/model/observe"
)

// These bound the tap's memory under endless new ids.
const (
	maxAway    = 50_000
	maxCohorts = 64
	maxEvents  = 100_000
)

// roster turns what the proxy sees into a report per client.
type roster struct {
	journal  *journal.Journal
	namer    namer
	attempts *prometheus.CounterVec
	// streams counts those that are live.
	streams atomic.Int64

	mu      sync.Mutex
	clients map[string]*client
	cohorts map[string]*cohort
	// away holds the clients with no stream, the longest silent first.
	away list.List
	// multiStream holds the clients with more than one stream, and since when.
	multiStream map[*client]time.Time
	// ambiguousAt is when an id was last seen to be shared; zero while ids are trusted.
	ambiguousAt time.Time
	// downFrom and downUntil span the latest time that the port was closed.
	downFrom, downUntil time.Time
	down                bool
	// holding is set while a blackhole is in force.
	holding bool
	// versionIs turns to shared once the upstream has said so.
	versionIs         observe.VersionKind
	versionsInPayload bool
}

type client struct {
	entry  journal.Entry
	report observe.ClientReport
	cohort *cohort
	// isAddress is set when the id is an IP address, and shared once it has named several clients.
	isAddress, shared bool
	streams           int
	// latest is the newest of its streams, while that is open.
	latest *relay
	// emptySince is when that opened, until it carries content, and heldSince when a blackhole took it.
	emptySince, heldSince time.Time
	// pending holds its attempts that have no answer, oldest first.
	pending []*attempt
	// lastEnd is when its latest stream ended.
	lastEnd time.Time
	duplication
	absence
}

// requester is who made a request.
type requester struct {
	id, cohort, protocol string
	isAddress            bool
}

func newRoster(identity Identity) *roster {
	r := &roster{
		journal: journal.New(observe.ProbeTap, maxEvents), namer: newNamer(identity), versionIs: observe.VersionEventID,
		clients: map[string]*client{}, cohorts: map[string]*cohort{}, multiStream: map[*client]time.Time{},
		attempts: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "stormwatch_tap_attempts_total", Help: "Requests for a stream, by their answer."}, []string{"outcome"}),
	}
	for _, outcome := range []observe.Outcome{observe.Accepted, observe.Shed, observe.Expired, observe.Rejected, observe.Failed, observe.Local} {
		r.attempts.WithLabelValues(string(outcome))
	}
	return r
}

// identify names a request's client and cohort, and says whether a fault can follow the client by that name.
func (r *roster) identify(request *http.Request) (v requester, unique bool) {
	v.id, v.isAddress = r.namer.id(request)
	if v.protocol = observe.ProtocolSSE; wantsWebSocket(request) {
		v.protocol = observe.ProtocolWebSocket
	}
	name := cohortOf(request)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cohorts[name] == nil && len(r.cohorts) >= maxCohorts {
		name = "other"
	}
	if r.cohorts[name] == nil {
		name = strings.Clone(name)
		r.cohorts[name] = &cohort{name: name}
	}
	v.cohort = r.cohorts[name].name
	return v, !v.isAddress && r.ambiguousAt.IsZero()
}

func (r *roster) enrol(v requester) *client {
	c := r.clients[v.id]
	if c == nil {
		c = &client{report: observe.ClientReport{ID: v.id, Transport: observe.Waiting}, isAddress: v.isAddress}
		r.clients[v.id] = c
	}
	c.cohort, c.report.Cohort = r.cohorts[v.cohort], v.cohort
	return c
}

// update puts a client's state in the journal, with the events that led to it.
func (r *roster) update(c *client, events ...observe.ClientEvent) {
	report := c.report
	report.VersionIs, report.Left, report.Held = r.versionIs, c.left, !c.heldSince.IsZero()
	if len(c.pending) > 0 {
		report.PendingSince, report.Subscribing = r.journal.Offset(c.pending[0].start), c.pending[0].opened
	}
	if since := cmp.Or(c.heldSince, c.emptySince); !since.IsZero() {
		report.SilentSince = r.journal.Offset(since)
	}
	if c.duplicated {
		report.Streams = c.streams
	}
	r.journal.Update(&c.entry, report, events...)
}

// attempted records the answer to an attempt. If it was accepted, by stream, the client stays on the
// roster at least until ended is called.
func (r *roster) attempted(a *attempt, event observe.ClientEvent, problem string, stream *relay) *client {
	r.attempts.WithLabelValues(string(event.Outcome)).Inc()
	event.Kind, event.At = observe.EventAttempt, r.journal.Offset(a.start)
	if event.Outcome != observe.Accepted {
		event.Took = observe.ToMillis(time.Since(a.start))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.enrol(a.requester)
	if a.start.Before(c.lastEnd) {
		// Which came first tells a takeover from a reconnect, so rounding must not hide it.
		event.At = min(event.At, r.journal.Offset(c.lastEnd)-1)
	}
	c.settle(a)
	r.returned(c, a.start)
	c.report.Attempts++
	c.report.Protocol = a.protocol
	r.presented(c, a.requester, event.Cursor)
	c.report.LastError = cmp.Or(problem, c.report.LastError)
	if event.Outcome == observe.Accepted {
		r.gainStream(c, stream)
	} else if c.streams == 0 {
		c.asked = max(event.RetryAfter, event.RetryHint).Duration()
		r.markAway(c, c.report.Transport == observe.Polling)
	}
	r.update(c, event)
	return c
}

// presented takes a cursor for the version held, unless versions are in the payload.
func (r *roster) presented(c *client, v requester, cursor string) {
	if !r.versionsInPayload && (v.protocol == observe.ProtocolSSE || v.protocol == observe.ProtocolWebSocket) {
		c.report.Version = cmp.Or(cursor, c.report.Version)
	}
}

// moved records that a client's stream goes on over another connection.
func (r *roster) moved(c *client, to *relay) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.latest = to
}

func (r *roster) gainStream(c *client, stream *relay) {
	if c.element != nil {
		r.away.Remove(c.element)
	}
	c.absence, c.report.Transport = absence{}, observe.Streaming
	r.streams.Add(1)
	r.countStream(c, time.Now())
	if c.follow(stream); stream.sharedIDs {
		r.versionIs = observe.VersionShared
	}
}

// follow makes the client's report describe this stream, or none.
func (c *client) follow(stream *relay) {
	c.latest, c.emptySince, c.heldSince, c.report.Encoding, c.report.Heartbeat = stream, time.Time{}, time.Time{}, "", 0
	if stream == nil {
		return
	}
	if c.report.Encoding = stream.coding; !stream.hasContent {
		c.emptySince = stream.opened
	}
}

// delivered records the id of an event that has been written to the client.
func (r *roster) delivered(c *client, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.report.Version = id
	r.update(c)
}

func (r *roster) ended(c *client, stream *relay, event observe.ClientEvent, problem string) {
	at := time.Now()
	event.Kind, event.At = observe.EventEnd, r.journal.Offset(at)
	r.mu.Lock()
	defer r.mu.Unlock()
	c.report.LastError, c.lastEnd = problem, at
	r.streams.Add(-1)
	r.countEnd(c, event.Outcome != observe.Left, time.Now())
	if c.latest == stream {
		c.follow(nil)
	}
	if c.streams == 0 {
		c.left, c.asked = event.Outcome == observe.Left, event.RetryHint.Duration()
		r.markAway(c, false)
	}
	r.update(c, event)
}

// polled takes a poll's cursor for the version held, because the tap does not read the answers.
func (r *roster) polled(v requester, start time.Time, event observe.ClientEvent) {
	event.Kind, event.At = observe.EventPoll, r.journal.Offset(start)
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.enrol(v)
	if c.streams == 0 {
		r.returned(c, start)
		r.presented(c, v, event.Cursor)
		r.markAway(c, true)
	}
	r.update(c, event)
}

// markAway notes a sign of life from a client that has no stream.
func (r *roster) markAway(c *client, polling bool) {
	c.lastSign, c.report.Transport = time.Now(), observe.Waiting
	if polling {
		c.report.Transport = observe.Polling
	}
	if c.element != nil {
		r.away.MoveToBack(c.element)
		return
	}
	c.element = r.away.PushBack(c)
	if r.away.Len() > maxAway {
		oldest, _ := r.away.Front().Value.(*client)
		r.forget(oldest)
	}
}

func (r *roster) forget(c *client) {
	r.away.Remove(c.element)
	delete(r.clients, c.report.ID)
	r.journal.Forget(&c.entry)
}
