package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Silence at a tap is worth a hint from here on.
const unheardHint observe.Millis = 5000

func stranded(f *facts, c *view.CohortEvidence) ruling {
	switch gone, unheard := c.GaveUp, c.Unheard; {
	case gone.Clients > 0 && len(c.Waves) > 0:
		seen := Stranding{Status: gone.Status, Sender: f.senderOf(gone.Status), CleanClose: c.GaveUpAtClose, NotSSE: !usesSSE(c)}
		r := raise("stranded", "%s of %s did not come back after %s", model.Count(gone.Clients), clients(c.Total), gone.Detail)
		if r.finding.Fix = StrandedAdvice(seen); seen.sender() == SenderProxy {
			r.finding.Evidence += " from a proxy"
		}
		// A fleet knows who gave up. At a tap, a stray may be someone who closed a page.
		if !c.Waves[len(c.Waves)-1].Planned && gone.Clients*100 < c.Total {
			return r.unproven("so few may just have closed their pages", "Repeat the fault, and see whether the same share stays away.")
		}
		return r
	case unheard.Clients > 0 && unheard.For >= unheardHint:
		return raise("stranded", "%s of %s have not been seen for up to %s after %s", model.Count(unheard.Clients), clients(c.Total), unheard.For, unheard.Detail).
			unproven("they may still be waiting to retry", "Wait. A client counts as gone after 45 s of silence, or longer if it has been backing off.")
	}
	return ruling{}
}
