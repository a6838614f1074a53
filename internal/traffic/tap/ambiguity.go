package tap

import (
	"fmt"
	"time"

	"stormwatch/model/observe"
)

const (
	// A client may open its next stream just before the last is seen to end. Two for longer are two clients.
	handover = time.Second
	// Ids are trusted again after this long without a shared one, which outlasts maxGoneAfter.
	ambiguousFor = 3 * time.Minute
)

// markShared stops all claims about single clients, because c's id names several.
func (r *roster) markShared(c *client, now time.Time) {
	c.shared = true
	if r.ambiguousAt.IsZero() {
		why := fmt.Sprintf("several clients have the same %s (%s)", r.namer.Identity, c.report.ID)
		switch {
		case r.namer.idSource == inIP:
			why = "several clients share the address " + c.report.ID
		case c.isAddress:
			why = fmt.Sprintf("several clients at %s send no %s", c.report.ID, r.namer.Identity)
		}
		r.journal.SetState(observe.ProbeState{Ambiguous: why + "; set --client-id to something that each has to itself"})
	}
	r.ambiguousAt = now
}

func (r *roster) reviewIDs(now time.Time) {
	for c, since := range r.multiStream {
		if now.Sub(since) > handover {
			r.markShared(c, now)
		}
	}
	if r.ambiguousAt.IsZero() || now.Sub(r.ambiguousAt) < ambiguousFor {
		return
	}
	r.ambiguousAt = time.Time{}
	r.journal.SetState(observe.ProbeState{})
	for _, c := range r.clients {
		if c.shared && c.streams == 0 {
			r.forget(c)
			continue
		}
		// Readers have dropped every client, and are only sent those that change.
		r.journal.Forget(&c.entry)
		r.journal.Update(&c.entry, c.report)
	}
}
