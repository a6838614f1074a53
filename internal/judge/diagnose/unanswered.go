package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/view"
)

func noConnectTimeout(_ *facts, c *view.CohortEvidence) ruling {
	s := c.NoTimeout
	if s.Clients == 0 || s.Clients*100 < size(c) {
		return ruling{}
	}
	return raise("no-connect-timeout", "%s of %s waited up to %s for an answer and did not give up: they have no connect timeout, or a very long one",
		model.Count(s.Clients), clients(size(c)), s.For)
}

func neverSubscribed(_ *facts, c *view.CohortEvidence) ruling {
	s := c.Unsubscribed
	if s.Clients == 0 {
		return ruling{}
	}
	return raise("never-subscribed", "%s of %s connected up to %s ago and have not subscribed, so they get no events",
		model.Count(s.Clients), clients(size(c)), s.For)
}
