package clients

import (
	"fmt"
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// maxEntries is how much of its history each client keeps.
const maxEntries = 12

// entry is one entry of a client's history, packed because every client has a dozen.
type entry struct {
	at timeline.Instant
	// version is set when the client moved to it. Otherwise the entry is an event.
	version *version
	// span is the Retry-After of an attempt, or the lifetime of a stream, in milliseconds.
	span          int32
	status        int16
	kind, outcome uint8
}

var (
	entryKinds    = []observe.EventKind{"", observe.EventAttempt, observe.EventEnd, observe.EventPoll}
	entryOutcomes = []observe.Outcome{"", observe.Accepted, observe.Shed, observe.Expired, observe.Rejected, observe.Failed, observe.Local, observe.Reset, observe.Closed, observe.Silent, observe.Left}
)

func entryOf(at timeline.Instant, e *observe.ClientEvent) entry {
	return entry{
		at: at, span: int32(min(max(e.RetryAfter, e.Lifetime), math.MaxInt32)), status: int16(e.Status),
		kind: uint8(max(0, slices.Index(entryKinds, e.Kind))), outcome: uint8(max(0, slices.Index(entryOutcomes, e.Outcome))),
	}
}

// history is a ring of the latest ones. It lies inside its client, so adding to it allocates nothing.
type history struct {
	added int
	// versions counts those at the end that are changes of version.
	versions int
	ring     [maxEntries]entry
}

func (h *history) remember(m entry) {
	switch {
	case m.version == nil:
		h.versions = 0
	case h.versions == 2:
		h.added-- // a busy stream's versions must not push out the attempts
	default:
		h.versions++
	}
	h.ring[h.added%maxEntries] = m
	h.added++
}

// describe returns the moments in order of time, which is not always the order that they were reported in.
func (h *history) describe() (described []view.ClientMoment) {
	for i := max(0, h.added-maxEntries); i < h.added; i++ {
		m := h.ring[i%maxEntries]
		described = append(described, view.ClientMoment{At: m.at.Time(), Text: m.String()})
	}
	slices.SortStableFunc(described, func(a, b view.ClientMoment) int { return a.At.Compare(b.At) })
	return described
}

func (m entry) String() string {
	if m.version != nil {
		return "holds version " + m.version.text
	}
	kind, outcome := entryKinds[m.kind], entryOutcomes[m.outcome]
	if kind == observe.EventEnd {
		how := map[observe.Outcome]string{observe.Reset: "was reset", observe.Closed: "was closed", observe.Silent: "fell silent", observe.Left: "was hung up"}[outcome]
		return fmt.Sprintf("stream %s after %s", how, observe.Millis(m.span))
	}
	text := fmt.Sprintf("%s %s", kind, outcome)
	if outcome == observe.Local {
		text = fmt.Sprintf("%s not made: the probe was out of files or ports", kind)
	}
	if m.status != 0 && outcome != observe.Accepted {
		text += fmt.Sprintf(" (%d)", m.status)
	}
	if m.span > 0 {
		text += ", Retry-After " + observe.Millis(m.span).String()
	}
	return text
}
