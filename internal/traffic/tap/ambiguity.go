package tap

import (
	"fmt"
	"time"

	"stormwatch/model/observe"
)

const (
	// A client may open its next stream just before the last is seen to end. Two for longer are not that.
	handover = time.Second
	// Ids are trusted again after this long without a shared one, which outlasts maxGoneAfter.
	ambiguousFor = 3 * time.Minute
	// A further stream is one client's duplicate if it opens this soon after the first came back. An address
	// gets less time, as it is more likely to be shared.
	duplicateWithin        = 30 * time.Second
	addressDuplicateWithin = 5 * time.Second
)

// duplication tells one client with several streams from several clients with one id. The first has a
// single stream until it suffers a loss.
type duplication struct {
	// lost is set from a loss until the next stream, which opens at back.
	lost bool
	back time.Time
	// afterLoss is set while every further stream has followed a loss, and duplicated once that is reported.
	afterLoss, duplicated bool
}

func (r *roster) countStream(c *client, now time.Time) {
	// A client may give up on a stream in a blackhole, and leave it open.
	if c.lost || !c.heldSince.IsZero() {
		c.lost, c.back = false, now
	}
	if c.streams++; c.streams == 1 {
		return
	}
	within := duplicateWithin
	if c.isAddress {
		within = addressDuplicateWithin
	}
	c.afterLoss = !c.shared && (c.streams == 2 || c.afterLoss) && (c.duplicated || now.Sub(c.back) <= within)
	if c.streams == 2 {
		r.multiStream[c] = now
	} else if !c.afterLoss {
		r.markShared(c, now)
	}
}

func (r *roster) countEnd(c *client, lost bool, now time.Time) {
	// The end of a stream that was handed over is no loss.
	since, several := r.multiStream[c]
	c.lost = c.lost || (lost && (!several || now.Sub(since) > handover))
	if c.streams--; c.streams < 2 {
		delete(r.multiStream, c)
		c.duplicated = false
	}
}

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
		switch {
		case now.Sub(since) <= handover:
		case !c.afterLoss:
			r.markShared(c, now)
		case !c.duplicated:
			c.duplicated = true
			r.update(c)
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
		r.update(c)
	}
}
