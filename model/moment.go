package model

import (
	"fmt"
	"math"
	"slices"
)

// maxMoments is how much of its history each client keeps.
const maxMoments = 12

// moment is one entry of a client's history, packed because every client has a dozen.
type moment struct {
	at instant
	// version is set when the client moved to it. Otherwise the moment is an event.
	version *version
	// span is the Retry-After of an attempt, or the lifetime of a stream, in milliseconds.
	span          int32
	status        int16
	kind, outcome uint8
}

var (
	momentKinds    = []EventKind{"", EventAttempt, EventEnd, EventPoll}
	momentOutcomes = []Outcome{"", Accepted, Shed, Expired, Rejected, Failed, Local, Reset, Closed, Silent, Left}
)

func momentOf(at instant, e *ClientEvent) moment {
	return moment{
		at: at, span: int32(min(max(e.RetryAfter, e.Lifetime), math.MaxInt32)), status: int16(e.Status),
		kind: uint8(max(0, slices.Index(momentKinds, e.Kind))), outcome: uint8(max(0, slices.Index(momentOutcomes, e.Outcome))),
	}
}

// moments is a ring of the latest ones. It lies inside its client, so adding to it allocates nothing.
type moments struct {
	added int
	// versions counts those at the end that are changes of version.
	versions int
	ring     [maxMoments]moment
}

func (h *moments) remember(m moment) {
	switch {
	case m.version == nil:
		h.versions = 0
	case h.versions == 2:
		h.added-- // a busy stream's versions must not push out the attempts
	default:
		h.versions++
	}
	h.ring[h.added%maxMoments] = m
	h.added++
}

// describe returns the moments in order of time, which is not always the order that they were reported in.
func (h *moments) describe() (described []ClientMoment) {
	for i := max(0, h.added-maxMoments); i < h.added; i++ {
		m := h.ring[i%maxMoments]
		described = append(described, ClientMoment{At: m.at.time(), Text: m.String()})
	}
	slices.SortStableFunc(described, func(a, b ClientMoment) int { return a.At.Compare(b.At) })
	return described
}

func (m moment) String() string {
	if m.version != nil {
		return "holds version " + m.version.text
	}
	kind, outcome := momentKinds[m.kind], momentOutcomes[m.outcome]
	if kind == EventEnd {
		how := map[Outcome]string{Reset: "was reset", Closed: "was closed", Silent: "fell silent", Left: "was hung up"}[outcome]
		return fmt.Sprintf("stream %s after %s", how, Millis(m.span))
	}
	text := fmt.Sprintf("%s %s", kind, outcome)
	if outcome == Local {
		text = fmt.Sprintf("%s not made: the probe was out of files or ports", kind)
	}
	if m.status != 0 && outcome != Accepted {
		text += fmt.Sprintf(" (%d)", m.status)
	}
	if m.span > 0 {
		text += ", Retry-After " + Millis(m.span).String()
	}
	return text
}
