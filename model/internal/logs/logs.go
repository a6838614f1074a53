// Package logs estimates from an access log how many clients are missing.
//
// A proxy writes a line when a request ends, so an open stream is in no log. The log does show who was cut
// off and who was refused. Those beyond the baseline are lost (surge.go). A later line proves that a lost
// client came back, and the clients that have no later line yet give the range its width (loss.go).
package logs

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// LongestBackoff is how long a client that means to come back may wait before it tries.
	LongestBackoff = timeline.Minute
	// An attempt that took this long to fail was in a queue.
	slowAnswer = 2 * timeline.Second
	// Past this many absent clients, those that the source forgets are forgotten here too.
	maxAbsent = 250_000
	// Lines of one client that are this close tell of one moment, as when its two tabs are cut off.
	sameMoment = 2 * timeline.Second
)

// cause is how a client came to be without a stream. Each has a baseline of its own.
type cause uint8

const (
	// ended is a stream that its client hung up, or whose line does not say who did. Many at once are a cut
	// further out, or falling demand.
	ended cause = iota
	// closed is a stream that the server ended cleanly, and reset one that broke on the server's side.
	closed
	reset
	refused
	causes
)

// client is a hash of an id. A table of numbers is twice as fast as one of strings, and holds no pointer.
type client uint64

// clientsOf also brings the clients into the processor's cache. In a loop this tight, its waits for memory overlap.
func (e *Estimator) clientsOf(events []observe.ClientEvent) []client {
	ids, hash := make([]client, len(events)), fnv.New64a()
	for i := range events {
		hash.Reset()
		_, _ = hash.Write([]byte(events[i].Client)) // it takes everything
		ids[i] = client(hash.Sum64())
	}
	for _, id := range ids {
		_ = e.absent[id]
	}
	return ids
}

// absence is a client whose last line is an end or a refusal.
type absence struct {
	since, lastLine observe.Millis
	// A refused client is taken to wait as long as it did last time, and so has no stream until this second.
	waitsUntil observe.Millis
	status     int16
	cause      cause
	// persistent is set once it has tried again after this status.
	persistent bool
	// forgotten is set once the source has let go of the client.
	forgotten bool
}

// Estimator follows the pages of one log. Its times are on the log's clock. The zero value is ready.
type Estimator struct {
	state observe.ProbeState
	// now is the time of the latest page, and linesFrom the time since which no line is lacking.
	now, linesFrom observe.Millis
	surges         [causes]surge
	absent         map[client]absence
	lives          lives
	// admitted is when the latest stream that is known began.
	admitted observe.Millis
	// queuedUntil is when the latest attempt that waited long failed.
	queuedUntil observe.Millis
	// idsLast is set once a lost client has been seen again. An id may be a new one on each connection.
	idsLast bool

	refusals map[int]int64
	// retrying counts clients by their waitsUntil, until that has passed.
	retrying map[observe.Millis]int64
	estimate Estimate
}

// Page takes the log's next page.
func (e *Estimator) Page(page *observe.ProbePage) {
	if e.absent == nil {
		e.absent, e.refusals, e.retrying = map[client]absence{}, map[int]int64{}, map[observe.Millis]int64{}
	}
	e.state, e.linesFrom = page.ProbeState, cmp.Or(e.linesFrom, page.LinesFrom)
	if e.linesFrom == 0 && slices.ContainsFunc(page.Events, isLine) {
		e.linesFrom = page.Now
	}
	var span observe.Millis
	if e.linesFrom != 0 {
		span = max(0, page.Now-max(e.now, e.linesFrom))
	}
	e.now = max(e.now, page.Now)
	e.lives.pass(span)

	var ends [causes]float64
	for i := range page.Events {
		if event := &page.Events[i]; event.Kind == observe.EventEnd {
			ends[causeOf(event)]++
		}
	}
	calm := true
	for c := range e.surges {
		calm = calm && (cause(c) == refused || !e.surges[c].risesWith(ends[c]))
		e.surges[c].begin(e.now, span)
	}
	ids := e.clientsOf(page.Events)
	for i := range page.Events {
		e.event(ids[i], &page.Events[i], calm)
	}
	e.judge()
}

func isLine(e observe.ClientEvent) bool { return e.Outcome != observe.Accepted }

func causeOf(end *observe.ClientEvent) cause {
	switch end.Outcome {
	case observe.Closed:
		return closed
	case observe.Reset:
		return reset
	default:
		return ended
	}
}

// event takes one event. With calm set, streams are ending at their ordinary rate.
func (e *Estimator) event(id client, event *observe.ClientEvent, calm bool) {
	switch {
	case event.Kind == observe.EventEnd:
		e.end(id, event, calm)
	case event.Kind == observe.EventForget:
		e.forget(id)
	case event.Kind != observe.EventAttempt:
	case event.Outcome != observe.Accepted:
		e.refusal(id, event)
	default:
		e.lives.open++
		if e.state.LateAccepts {
			return // its end follows, which is when a live log tells of it
		}
		e.admitted = max(e.admitted, event.At)
		a, wasAbsent := e.absence(id)
		if e.began(a, wasAbsent, event.At); wasAbsent {
			e.returned(a, event.At, false)
			delete(e.absent, id)
		}
	}
}

func (e *Estimator) absence(id client) (absence, bool) {
	a, is := e.absent[id]
	return a, is && e.state.Ambiguous == ""
}

func (e *Estimator) lossOf(a absence) *loss { return e.surges[a.cause].at(a.since) }

func (e *Estimator) end(id client, event *observe.ClientEvent, calm bool) {
	began := event.At - event.Lifetime
	e.lives.end(event.Lifetime, calm)
	if event.Lifetime > 0 || calm {
		e.admitted = max(e.admitted, began)
	}
	a, wasAbsent := e.absence(id)
	if e.state.LateAccepts && calm {
		e.began(a, wasAbsent, began)
	}
	switch {
	case !wasAbsent:
	case event.Lifetime > 0 && began >= a.lastLine-timeline.Second:
		e.returned(a, began, calm && e.state.LateAccepts)
	case event.At-a.lastLine <= sameMoment:
		return
	case event.Lifetime == 0: // the line has no start, so the client is taken to have come back at once
		e.returned(a, a.lastLine, calm && e.state.LateAccepts)
	default: // an older stream, so the client was never without one
		e.returned(a, a.lastLine, false)
	}
	c := causeOf(event)
	if l := e.surges[c].count(event.Lifetime); event.Outcome == observe.Left {
		l.hungUp++
	}
	e.absent[id] = absence{since: e.now, lastLine: event.At, cause: c}
}

// began counts whether a stream was the first of a visit, unless it is a lost client's or the log cannot tell.
func (e *Estimator) began(a absence, wasAbsent bool, at observe.Millis) {
	switch {
	case e.linesFrom == 0 || at < e.linesFrom || wasAbsent && e.surges[a.cause].confirms(a.since):
	case wasAbsent && a.cause != refused && (at-a.lastLine <= LongestBackoff || !e.lives.known()):
		e.lives.renewals++
	default:
		e.lives.visits++
	}
}

// returned takes the proof that a client got a stream. With sampled set, the proof came because the stream
// happened to end, so it stands for others that are still open.
func (e *Estimator) returned(a absence, at observe.Millis, sampled bool) {
	l := e.lossOf(a)
	e.dropRefusal(a, l)
	if l == nil {
		return
	}
	l.hear(at)
	if l.back++; sampled {
		l.sampled++
	}
	e.idsLast = true
}

func (e *Estimator) refusal(id client, event *observe.ClientEvent) {
	if e.refusals[event.Status]++; event.Took >= slowAnswer {
		e.queuedUntil = max(e.queuedUntil, event.At+event.Took)
	}
	a, wasAbsent := e.absence(id)
	var l *loss
	wait := timeline.Second
	if wasAbsent {
		wait = min(max(wait, event.At-a.lastLine), LongestBackoff/2)
		l = e.lossOf(a)
		e.dropRefusal(a, l)
	}
	switch {
	case l == nil && event.Status > 0 && event.Status < 500 && event.Outcome != observe.Shed:
		delete(e.absent, id)
		return // a stranger with a bad token or address is not one of the clients
	case l != nil && a.cause == refused:
		e.idsLast, a.persistent = true, int(a.status) == event.Status
	default:
		if l != nil {
			l.hear(event.At)
			l.retried++
		}
		a = absence{since: e.now, cause: refused}
		l = e.surges[refused].count(0)
	}
	a.lastLine, a.status, a.forgotten = event.At+event.Took, int16(event.Status), false
	a.waitsUntil = (a.lastLine + wait) / timeline.Second
	e.absent[id] = a
	if l.lastRefusal = max(l.lastRefusal, e.now); e.state.Ambiguous == "" {
		l.answer(a, 1)
		e.retrying[a.waitsUntil]++
	}
}

// dropRefusal takes a client out of the counts of those whose last line is a refusal.
func (e *Estimator) dropRefusal(a absence, l *loss) {
	if a.cause != refused {
		return
	}
	if e.retrying[a.waitsUntil] > 0 {
		e.retrying[a.waitsUntil]--
	}
	if l != nil {
		l.answer(a, -1)
	}
}

// forget keeps a lost client, since a stream that lasts for hours proves its return only then.
func (e *Estimator) forget(id client) {
	if a, is := e.absent[id]; is && len(e.absent) < maxAbsent && e.lossOf(a) != nil {
		a.forgotten = true
		e.absent[id] = a
	} else {
		delete(e.absent, id)
	}
}

func (e *Estimator) sweep() {
	maps.DeleteFunc(e.absent, func(_ client, a absence) bool { return a.forgotten && e.lossOf(a) == nil })
}

// Accept takes the clients that are missing to be gone for good.
func (e *Estimator) Accept() {
	for c := range e.surges {
		e.surges[c].losses, e.surges[c].confirmed = nil, 0
	}
	e.sweep()
	e.estimate = Estimate{Known: e.estimate.Known, Clients: e.estimate.Clients}
}

// Describe returns what the log shows of single clients, or nil before its first page.
func (e *Estimator) Describe() *view.Logged {
	if e.absent == nil {
		return nil
	}
	d := &view.Logged{Refusals: commonestFirst(e.refusals), Retrying: e.stillRetrying(), ZoneUnknown: e.state.ZoneUnknown}
	var lost, back float64
	answers := map[int]int64{}
	for _, l := range e.losses() {
		lost, back = lost+max(0, l.lost()-l.retried), back+l.back
		for status, n := range l.answers {
			answers[status] += n
		}
	}
	d.Lost, d.Back, d.LastAnswers = round(max(lost, back)), round(back), commonestFirst(answers)
	return d
}

func (e *Estimator) stillRetrying() (n int64) {
	for _, clients := range e.retrying {
		n += clients
	}
	return n
}

func commonestFirst(counts map[int]int64) []view.StatusCount {
	list := make([]view.StatusCount, 0, len(counts))
	for status, n := range counts {
		if n > 0 {
			list = append(list, view.StatusCount{Status: status, Count: n})
		}
	}
	slices.SortFunc(list, func(a, b view.StatusCount) int { return cmp.Or(cmp.Compare(b.Count, a.Count), a.Status-b.Status) })
	return list
}
