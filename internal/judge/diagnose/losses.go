package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func periodicDrop(f *facts, c *view.CohortEvidence) ruling {
	return cmp.Or(heartbeatRace(f, c), sameAge(f, c), clientsHangUp(c))
}

// clientsHangUp needs more clients than visitors make who happen to stay equally long on three pages.
func clientsHangUp(c *view.CohortEvidence) ruling {
	s := c.Cycling
	enough := size(c) / 50
	if c.CycleEnd == observe.Ended {
		enough = size(c) / 10 // a server that closes all streams by the clock gives some of them equal lengths too
	}
	if s.Clients == 0 || s.Clients < max(min(3, size(c)), enough) {
		return ruling{}
	}
	r := raise("periodic-drop", "%s of %s hang up about every %s and reconnect: the client ends the stream, not the server",
		model.Count(s.Clients), clients(size(c)), roundPeriod(s.For, 0))
	switch c.CycleEnd {
	case observe.Silent:
		r.finding.Fix = "Their streams carry nothing in that time. Send heartbeats more often than the client's read timeout, or raise that timeout. Remove any timeout on the whole request."
	case observe.Ended:
		r.finding.Evidence = fmt.Sprintf("%s of %s reconnect about every %s; the log does not say which side ends the stream",
			model.Count(s.Clients), clients(size(c)), roundPeriod(s.For, 0))
		r.finding.Fix = "Look for a timeout of that length in the client, the proxy and the server. A tap shows which side closes."
	default:
		r.finding.Fix = "Look in the client, or a proxy in front of it, for a timeout on the whole request or a timer that reconnects. A stream needs only connect and read timeouts."
	}
	return r
}

// sameAge must not mistake one crash for a timeout: streams that began together also end at one age.
func sameAge(f *facts, c *view.CohortEvidence) ruling {
	for _, w := range slices.Backward(c.Waves) {
		lifetimes := &w.Unprompted
		period := lifetimes.Percentile(50)
		if lifetimes.N < minHint || period < 500 || f.since(w.LastLoss) > 2*period+w.LongestGap {
			continue
		}
		width := lifetimes.Percentile(90) - lifetimes.Percentile(10)
		again := w.Recurring >= minHint && w.Repeated*5 >= w.Recurring*4
		// The middle of the ends, or a few strays around one crash would make it look spread out.
		middle := w.EndedAfter.Percentile(75) - w.EndedAfter.Percentile(25)
		staggered := w.Unprompted.N == w.Lost && 2*middle >= 3*max(width, period/20, 300)
		if width*5 <= period && (again || staggered) {
			r := raise("periodic-drop", "%s ended at an age of about %s, whenever they began", model.CountOf(lifetimes.N, "stream"), period)
			if n := len(c.Endings); n > 1 && carriedBytes(c.Endings[n-1], period) && carriedBytes(c.Endings[n-2], period) {
				r.finding.Evidence += ", although they were not idle"
				r.finding.Fix = "Raise the limit on a stream's age in the server or a proxy. If it must stay, give each stream a random limit."
			}
			return r
		}
	}
	return ruling{}
}

func carriedBytes(e view.Ending, period observe.Millis) bool { return e.Idle > 0 && e.Idle*2 < period }
