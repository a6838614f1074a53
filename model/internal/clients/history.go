package clients

import (
	"fmt"
	"math"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Each client keeps this many of its events, and of its versions, which so cannot push the events out.
const maxEvents, maxHeld = 10, 2

// span is a time in half the room, for what every client has. It reaches 24 days.
type span int32

func spanOf(m observe.Millis) span { return span(min(max(m, 0), math.MaxInt32)) }

func (s span) wide() observe.Millis { return observe.Millis(s) }

// entry is one event of a client's history.
type entry struct {
	at timeline.Instant
	// span is the Retry-After of an attempt, or the lifetime of a stream.
	span          span
	status        int16
	kind, outcome uint8
}

var (
	entryKinds    = []observe.EventKind{"", observe.EventAttempt, observe.EventEnd, observe.EventPoll, observe.EventLogin}
	entryOutcomes = []observe.Outcome{
		"", observe.Accepted, observe.Shed, observe.Expired, observe.Rejected, observe.Failed, observe.Local,
		observe.Reset, observe.Closed, observe.Silent, observe.Left, observe.Ended,
	}
)

// history holds the latest events and versions. It lies inside its client, so adding to it allocates nothing.
type history struct {
	// events is a ring. Its place is among the client's habits, where it takes no padding.
	events   [maxEvents]entry
	versions [maxHeld]struct {
		at      timeline.Instant
		version *version
	}
}

func (c *client) rememberEvent(at timeline.Instant, e *observe.ClientEvent) {
	c.lastEvent = (c.lastEvent + 1) % maxEvents
	c.events[c.lastEvent] = entry{
		at: at, span: spanOf(max(e.RetryAfter, e.Lifetime)), status: int16(e.Status),
		kind: uint8(max(0, slices.Index(entryKinds, e.Kind))), outcome: uint8(max(0, slices.Index(entryOutcomes, e.Outcome))),
	}
}

// eventBefore returns the event so many before the latest.
func (c *client) eventBefore(n uint8) entry { return c.events[(c.lastEvent+maxEvents-n)%maxEvents] }

func (e entry) is(kind observe.EventKind, oneOf ...observe.Outcome) bool {
	return entryKinds[e.kind] == kind && slices.Contains(oneOf, entryOutcomes[e.outcome])
}

func (h *history) rememberVersion(at timeline.Instant, v *version) {
	copy(h.versions[:], h.versions[1:])
	h.versions[maxHeld-1].at, h.versions[maxHeld-1].version = at, v
}

// describe returns the moments in order of time, which is not always the order that they were reported in.
func (c *client) describe() (described []view.ClientMoment) {
	for i := range uint8(maxEvents) {
		if e := c.events[(c.lastEvent+1+i)%maxEvents]; e.at != 0 {
			described = append(described, view.ClientMoment{At: e.at.Time(), Text: e.String()})
		}
	}
	for _, held := range c.versions {
		if held.version != nil {
			described = append(described, view.ClientMoment{At: held.at.Time(), Text: "holds version " + held.version.text})
		}
	}
	slices.SortStableFunc(described, func(a, b view.ClientMoment) int { return a.At.Compare(b.At) })
	return described
}

var endings = map[observe.Outcome]string{
	observe.Reset: "was reset", observe.Closed: "was closed", observe.Silent: "fell silent", observe.Left: "was hung up", observe.Ended: "ended",
}

func (e entry) String() string {
	kind, outcome := entryKinds[e.kind], entryOutcomes[e.outcome]
	if kind == observe.EventEnd {
		return fmt.Sprintf("stream %s after %s", endings[outcome], e.span.wide())
	}
	words := fmt.Sprintf("%s %s", kind, outcome)
	if outcome == observe.Local {
		words = fmt.Sprintf("%s not made: the probe was out of files or ports", kind)
	}
	if e.status >= firstStatus && outcome != observe.Accepted {
		words += fmt.Sprintf(" (%d)", e.status)
	}
	if e.span > 0 {
		words += ", Retry-After " + e.span.wide().String()
	}
	return words
}

// A refusal with a lower status came inside an open socket.
const firstStatus = 200

// lastStatus is the HTTP status that refused the client's latest attempt, or 0.
func (c *client) lastStatus() int {
	if last := c.events[c.lastEvent]; c.tries > 0 && last.status >= firstStatus && entryOutcomes[last.outcome] != observe.Failed {
		// A 200 is a refusal of its own only when it was no stream at all.
		if last.status > firstStatus || (entryOutcomes[last.outcome] == observe.Rejected && !c.group.has(notSSE)) {
			return int(last.status)
		}
	}
	return 0
}

// lastStraw says what happened to a client before it fell silent, to follow "after".
func (c *client) lastStraw() string {
	last := c.events[c.lastEvent]
	switch outcome := entryOutcomes[last.outcome]; {
	case c.tries > 0 && c.trouble != nil && c.trouble.denials > 0 && c.lastStatus() == 0:
		return "being refused with " + c.trouble.denial
	case c.tries > 0 && last.status >= firstStatus && outcome != observe.Failed:
		return fmt.Sprintf("a %d", last.status)
	case c.tries > 0:
		return text.CountOf(int(c.tries), "failed attempt")
	case outcome == observe.Closed:
		return "a clean close"
	case outcome == observe.Silent:
		return "hanging up on a silent stream"
	}
	return "losing their streams"
}
