package tap

import (
	"cmp"
	"container/list"
	"net/http"
	"strings"
	"sync"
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
}

type client struct {
	entry  journal.Entry
	report observe.ClientReport
	cohort *cohort
	// isAddress is set when the id is an IP address, and shared once it has named several clients.
	isAddress, shared bool
	streams           int
	absence
}

// requester is who made a request.
type requester struct {
	id, cohort string
	isAddress  bool
}

func newRoster(identity Identity) *roster {
	r := &roster{
		journal: journal.New(observe.ProbeTap, maxEvents), namer: newNamer(identity),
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

// attempted records the answer to a request for a stream that began at start. If it was accepted, the
// client stays on the roster at least until ended is called.
func (r *roster) attempted(v requester, start time.Time, event observe.ClientEvent, problem string) *client {
	r.attempts.WithLabelValues(string(event.Outcome)).Inc()
	event.Kind, event.At = observe.EventAttempt, r.journal.Offset(start)
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.enrol(v)
	r.returned(c, start)
	c.report.Attempts++
	c.report.Version = cmp.Or(event.Cursor, c.report.Version)
	c.report.LastError = cmp.Or(problem, c.report.LastError)
	if event.Outcome == observe.Accepted {
		r.gainStream(c)
	} else if c.streams == 0 {
		c.refusals++
		c.asked = max(event.RetryAfter, event.RetryHint).Duration()
		r.markAway(c, c.report.Transport == observe.Polling)
	}
	r.journal.Update(&c.entry, c.report, event)
	return c
}

func (r *roster) gainStream(c *client) {
	if c.element != nil {
		r.away.Remove(c.element)
	}
	c.absence, c.report.Transport = absence{}, observe.Streaming
	if c.streams++; c.streams == 2 {
		r.multiStream[c] = time.Now()
	} else if c.streams > 2 {
		r.markShared(c, time.Now())
	}
}

// delivered records the id of an event that has been written to the client.
func (r *roster) delivered(c *client, id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.report.Version = id
	r.journal.Update(&c.entry, c.report)
}

func (r *roster) ended(c *client, event observe.ClientEvent, problem string) {
	event.Kind, event.At = observe.EventEnd, r.journal.Offset(time.Now())
	r.mu.Lock()
	defer r.mu.Unlock()
	c.report.LastError = problem
	if c.streams--; c.streams < 2 {
		delete(r.multiStream, c)
	}
	if c.streams == 0 {
		c.left, c.asked = event.Outcome == observe.Left, event.RetryHint.Duration()
		r.markAway(c, false)
	}
	r.journal.Update(&c.entry, c.report, event)
}

// polled takes a poll's cursor for the version held, because the tap does not read the answers.
func (r *roster) polled(v requester, start time.Time, event observe.ClientEvent) {
	event.Kind, event.At = observe.EventPoll, r.journal.Offset(start)
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.enrol(v)
	if c.streams == 0 {
		r.returned(c, start)
		c.report.Version = cmp.Or(event.Cursor, c.report.Version)
		r.markAway(c, true)
	}
	r.journal.Update(&c.entry, c.report, event)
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
