package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"stormwatch/model/observe"
)

// pageSize keeps a page's clients in the processor's cache from their events to the fold.
const pageSize = 256

// reporter keeps what a fleet would say of its clients. A nil reporter keeps nothing.
type reporter struct {
	world   *World
	observe func(observe.Observation)
	zones   func(*Instance) string

	reported []reportedClient
	// numbered counts the ids given in each cohort.
	numbered []int
	dirty    []int
	reports  []observe.ClientReport
	events   []observe.ClientEvent
	// versions holds the text of each, so that a report allocates none.
	versions []string
	ramping  bool
	// These count as a real fleet does.
	attempts, accepted, shed, abandoned, left int64
	healthChecks                              int
}

type reportedClient struct {
	id, lastError string
	dirty         bool
}

func (r *reporter) name(i int) {
	group := r.world.clients[i].cohort
	r.numbered[group]++
	r.reported[i].id, r.reported[i].lastError = r.world.cohorts[group].Name+"-"+strconv.Itoa(r.numbered[group]), ""
}

func (r *reporter) version(v uint32) string {
	for int(v) >= len(r.versions) {
		r.versions = append(r.versions, strconv.Itoa(len(r.versions)))
	}
	return r.versions[v]
}

// offset puts a time on the probe's clock, where 0 would mean none.
func offset(at time.Duration) observe.Millis { return observe.ToMillis(at) + 1 }

func (r *reporter) changed(i int) {
	if r != nil && !r.reported[i].dirty {
		r.reported[i].dirty, r.dirty = true, append(r.dirty, i)
	}
}

func (r *reporter) add(i int, e observe.ClientEvent) {
	e.Client = r.reported[i].id
	r.events = append(r.events, e)
	r.changed(i)
}

var statusTexts = sync.OnceValue(func() []string {
	texts := make([]string, 600)
	for status := range texts {
		texts[status] = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	}
	return texts
})

func (r *reporter) request(i int, kind observe.EventKind, answer refusal) observe.ClientEvent {
	c := &r.world.clients[i]
	if answer.outcome != observe.Accepted {
		r.reported[i].lastError = cmp.Or(answer.reason, statusTexts()[answer.status])
	}
	return observe.ClientEvent{
		Kind: kind, At: offset(c.since), Cursor: r.version(r.world.presented(c)),
		Outcome: answer.outcome, Status: answer.status, RetryAfter: observe.ToMillis(answer.retryAfter), Abandoned: answer.abandoned,
	}
}

func (r *reporter) attempted(i int, answer refusal) {
	if r == nil {
		return
	}
	c, e := &r.world.clients[i], r.request(i, observe.EventAttempt, answer)
	if answer.outcome != observe.Accepted {
		e.Took = observe.ToMillis(r.world.now - c.since)
	}
	if c.attempts > 1 {
		e.Planned = e.At // no simulated client runs late
	}
	if r.attempts++; answer.abandoned {
		r.abandoned++
	}
	switch answer.outcome {
	case observe.Accepted:
		r.accepted++
	case observe.Shed:
		r.shed++
		e.RetryHint = observe.ToMillis(c.retry.Hint())
	}
	r.add(i, e)
}

func (r *reporter) polled(i int, answer refusal) {
	if r != nil {
		r.add(i, r.request(i, observe.EventPoll, answer))
	}
}

func (r *reporter) ended(i int, how observe.Outcome) {
	if r == nil {
		return
	}
	w := r.world
	c := &w.clients[i]
	switch how {
	case observe.Left:
		r.left++
	case observe.Closed:
		r.reported[i].lastError = "stream closed by the server"
	case observe.Silent:
		r.reported[i].lastError = "stream fell silent"
	case observe.Reset:
		r.reported[i].lastError = "stream lost: connection reset by peer"
	}
	lifetime, silence := w.now-c.since, w.now-max(c.since, w.published)
	idle := silence
	if heartbeat := w.config.Server.Heartbeat; heartbeat > 0 && how != observe.Silent {
		silence, idle = min(silence, heartbeat), idle%heartbeat
	}
	r.add(i, observe.ClientEvent{
		Kind: observe.EventEnd, At: offset(w.now), Outcome: how, Cursor: r.version(c.cursor), RetryHint: observe.ToMillis(c.retry.Hint()),
		Lifetime: observe.ToMillis(lifetime), Silence: observe.ToMillis(silence), Idle: observe.ToMillis(idle),
	})
}

// replaced forgets a visitor. The newcomer is reported once it has had an answer.
func (r *reporter) replaced(i int) {
	if r != nil {
		r.add(i, observe.ClientEvent{Kind: observe.EventForget, At: offset(r.world.now)})
		r.name(i)
	}
}

func (r *reporter) flushIfFull() {
	if r != nil && max(len(r.dirty), len(r.events)) >= pageSize {
		r.flush()
	}
}

func (r *reporter) flush() {
	w := r.world
	page := &observe.ProbePage{
		Kind: observe.ProbeFleet, Epoch: "simulated", Now: offset(w.now), Streams: int64(w.totals.Streams), Accepted: r.accepted, Shed: r.shed,
		Attempts: new(r.attempts), Abandoned: new(r.abandoned), Left: new(r.left),
		ProbeState: observe.ProbeState{Ramping: r.ramping}, Clients: r.reports[:0], Events: r.events,
	}
	for _, i := range r.dirty {
		if r.reported[i].dirty = false; w.clients[i].attempts > 0 {
			page.Clients = append(page.Clients, r.report(i))
		}
	}
	r.dirty, r.reports, r.events = r.dirty[:0], page.Clients, r.events[:0]
	r.observe(observe.Observation{Source: fleetSource, Probe: page})
}

func (r *reporter) report(i int) observe.ClientReport {
	c := &r.world.clients[i]
	report := observe.ClientReport{
		ID: r.reported[i].id, Cohort: r.world.cohorts[c.cohort].Name, Version: r.version(c.version),
		Attempts: int(c.attempts), LastError: r.reported[i].lastError, Protocol: observe.ProtocolSSE,
	}
	if r.world.config.WebSocket {
		report.Protocol = observe.ProtocolWebSocket
	}
	switch c.phase {
	case streaming:
		report.Transport = observe.Streaming
	case toBeAnswered, toBeShed, toTimeOut, attemptHangs, hungForGood:
		report.Transport, report.PendingSince = observe.Waiting, offset(c.since)
	case gone:
		report.Transport = observe.Gone
	default:
		report.Transport, report.NextRetry = c.retry.Transport(), offset(c.retry.Due)
	}
	switch {
	case c.diverged:
		report.Hash = divergedHash
	case c.version != 0:
		report.Hash = wholeHash
	}
	return report
}
