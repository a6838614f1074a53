package clients

import (
	"fmt"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// A client may need a try or two to renew its token.
	loopDenials = 4
	// So many polls must fail, over so long, that a restart does not explain it.
	loopPolls, loopPollsFor = 3, 5 * timeline.Second
	// A stream that ends this soon was of no use, and so many in a row are a loop.
	briefStream, loopStreams = 3 * timeline.Second / 2, 3
	// A client that has done nothing for this long is in no loop.
	loopMemory = 90 * timeline.Second
)

// HTTP statuses.
const switchingProtocols, requestTimeout = 101, 408

// trouble is what is kept only for a client that has some.
type trouble struct {
	// These are from its report.
	pendingSince, silentSince timeline.Instant
	heartbeat                 observe.Millis
	streams                   int
	encoding                  string

	denials, failedPolls int
	pollsFailingSince    timeline.Instant
	// denial and pollFailure are the latest answers.
	denial, pollFailure string

	// briefStreams counts those in a row. The waits after them are summed in threes.
	briefStreams           int
	firstWaits, laterWaits observe.Millis

	// failure is the latest answer since failingSince, when the roster had readmitted so many.
	failure                         string
	failingSince                    timeline.Instant
	failureStatus, readmittedBefore int
	longestPending                  observe.Millis

	// takeovers and refusedSessions count those in a row.
	takeovers, refusedSessions, sessionStatus int
	sessionRefused                            timeline.Instant
	// period is the time from one takeover or hang-up to the next, and cycleEnd how each stream of a cycle ends.
	period   observe.Millis
	cycleEnd observe.Outcome
	// expires is when its recurrent flags lapse, unless their cause recurs.
	expires timeline.Instant
}

func (c *client) troubled() *trouble {
	if c.trouble == nil {
		c.trouble = &trouble{}
	}
	return c.trouble
}

// noteReport keeps the details behind a report's flags.
func (c *client) noteReport(report *observe.ClientReport, f flags) {
	if c.trouble == nil && !f.has(pending|empty|held|duplicated) {
		return
	}
	t, p := c.troubled(), c.source.probe
	t.pendingSince, t.silentSince, t.heartbeat, t.streams, t.encoding = 0, 0, 0, 0, ""
	if f.has(pending) {
		t.pendingSince = p.time(report.PendingSince)
	}
	if f.has(empty | held) {
		t.silentSince, t.heartbeat, t.encoding = p.time(report.SilentSince), report.Heartbeat, text.Plain(report.Encoding)
	}
	if f.has(duplicated) {
		t.streams = report.Streams
	}
	if *t == (trouble{}) {
		c.trouble = nil
	}
}

// denied reports whether an answer says that asking again will not help. A 5xx or a timeout may pass.
func denied(e *observe.ClientEvent) bool {
	inBand := e.Reason != "" || e.Status == switchingProtocols
	return e.Outcome == observe.Rejected && (inBand || (e.Status >= 400 && e.Status < 500 && e.Status != requestTimeout))
}

func answerOf(e *observe.ClientEvent) string {
	switch {
	case e.Reason != "":
		return fmt.Sprintf("%q", text.Plain(e.Reason))
	case e.Outcome == observe.Failed && socketOpened(e):
		return "a connection that ended before they had subscribed"
	case e.Status == switchingProtocols:
		return "a refusal inside the socket"
	case e.Status != 0:
		return fmt.Sprint(e.Status)
	}
	return "no answer"
}

func (c *client) countDenial(e *observe.ClientEvent) {
	switch {
	case denied(e) && e.Reason != observe.ReasonSessionRefused:
		t := c.troubled()
		t.denials, t.denial, t.failureStatus = t.denials+1, answerOf(e), e.Status
		c.conduct |= refusedLoop.when(t.denials >= loopDenials)
	case c.trouble != nil && e.Outcome != observe.Local:
		c.trouble.denials = 0
		c.conduct &^= refusedLoop
	}
}

func (c *client) countPoll(at timeline.Instant, e *observe.ClientEvent) {
	// No answer says something of the fallback only while others reach the server.
	unreachable := e.Outcome == observe.Failed && c.group.state.streaming == 0
	switch {
	case e.Outcome == observe.Accepted, e.Outcome == observe.Expired:
		c.endPollFailures()
	case e.Outcome != observe.Local && !unreachable:
		t := c.troubled()
		if t.failedPolls++; t.failedPolls == 1 {
			t.pollsFailingSince = at
		}
		t.pollFailure = answerOf(e)
		c.conduct |= pollsFailing.when(t.failedPolls >= loopPolls && at.Since(t.pollsFailingSince) >= loopPollsFor)
	}
}

func (c *client) endPollFailures() {
	if c.conduct &^= pollsFailing; c.trouble != nil {
		c.trouble.failedPolls = 0
	}
}

func (c *client) countStream(brief bool) {
	switch {
	case brief:
		t := c.troubled()
		t.briefStreams++
		c.conduct |= flapping.when(t.briefStreams >= loopStreams)
	case c.trouble != nil:
		c.trouble.briefStreams, c.trouble.firstWaits, c.trouble.laterWaits = 0, 0, 0
		c.conduct &^= flapping | redialing
	}
}

// countRedial takes the wait after a brief stream. Over three waits, a backoff outgrows its jitter.
func (c *client) countRedial(wait observe.Millis) {
	t := c.trouble
	if t.briefStreams <= loopStreams {
		t.firstWaits += wait
		return
	}
	if t.laterWaits += wait; t.briefStreams%loopStreams == 0 {
		level := t.laterWaits*2 <= t.firstWaits*3+timeline.Second/2 && t.laterWaits < loopStreams*longWait
		c.conduct, t.laterWaits = c.conduct&^redialing|redialing.when(level), 0
	}
}

// endLoops takes out of their loops the clients that have held a stream, or have stopped.
func (r *Roster) endLoops(now timeline.Instant) {
	var ended []*client
	for _, g := range r.groups {
		after := loopMemory
		if g.transport == observe.Streaming {
			after = briefStream + timeline.Second + g.source.Every
		}
		for c := g.first; c != nil && g.has(loops); c = c.next {
			if g.transport == observe.Gone || now.Since(c.lastSign) > after {
				ended = append(ended, c)
			}
		}
	}
	for _, c := range ended {
		c.countStream(false)
		c.endPollFailures()
		c.conduct &^= loops
		r.place(c, c.withConduct(c.group.groupKey), now)
	}
}
