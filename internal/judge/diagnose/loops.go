package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/view"
)

func refusedLoop(_ *facts, c *view.CohortEvidence) ruling {
	if c.RefusedLoop.Clients == 0 {
		return ruling{}
	}
	return raise("refused-loop", "%s of %s got %s four times in a row or more, and went on trying",
		model.Count(c.RefusedLoop.Clients), clients(size(c)), c.RefusedLoop.Detail)
}

func fallbackFailing(_ *facts, c *view.CohortEvidence) ruling {
	s := c.PollsFailing
	if s.Clients == 0 {
		return ruling{}
	}
	return raise("fallback-failing", "%s on the fallback got %s to every poll for %s", clients(s.Clients), s.Detail, s.For)
}

func duplicateStreams(_ *facts, c *view.CohortEvidence) ruling {
	if c.Duplicated.Clients == 0 {
		return ruling{}
	}
	r := raise("duplicate-streams", "%s that had one stream each before a loss now hold %s", clients(c.Duplicated.Clients), model.Count(c.DuplicateStreams))
	if c.Duplicated.Clients*100 < c.Total {
		return r.unproven("so few may have opened a second page", "Repeat the drop, and see whether their streams multiply again.")
	}
	return r
}

// flappingClients leaves out clients that slow down under an accept-close fault, which is all that it asks of them.
func flappingClients(f *facts, c *view.CohortEvidence) ruling {
	if !c.Flaps() || heartbeatRace(f, c).outcome == raised || (c.AcceptClose && redialing(f, c).outcome != raised) {
		return ruling{}
	}
	return raise("flapping", "%s lost three streams in a row or more, each within 1.5s of its opening", clients(c.Flapping.Clients))
}

// redialing is no-backoff for clients that are never refused.
func redialing(_ *facts, c *view.CohortEvidence) ruling {
	if !c.Flaps() || c.Redialing.Clients*2 < c.Flapping.Clients {
		return ruling{}
	}
	r := raise("no-backoff", "%s still redial about every %s after six streams that ended at once: connecting resets their backoff too soon",
		clients(c.Redialing.Clients), c.Redialing.For)
	r.finding.Fix = "Reset the backoff only after a stream has stayed up for several seconds, not when it opens."
	return r
}
