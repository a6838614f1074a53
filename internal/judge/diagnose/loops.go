package diagnose

import (
	"cmp"

	"stormwatch/model"
	"stormwatch/model/view"
)

const useStickySessions = "Turn on sticky sessions in the load balancer, so that all of a client's requests reach one server."

// refusedLoop is for clients that keep trying and do not get in, whatever the answer.
func refusedLoop(f *facts, c *view.CohortEvidence) ruling {
	return cmp.Or(lostSessions(c), deniedClients(c), failingClients(f, c))
}

func lostSessions(c *view.CohortEvidence) ruling {
	s := c.LostSessions
	if s.Clients == 0 {
		return ruling{}
	}
	r := raise("refused-loop", "%s of %s keep getting %d for a session that has just opened, as when sticky sessions are off",
		model.Count(s.Clients), clients(size(c)), s.Status)
	r.finding.Fix = useStickySessions + " Or make clients use WebSocket only."
	return r
}

func deniedClients(c *view.CohortEvidence) ruling {
	s := c.RefusedLoop
	if s.Clients == 0 {
		return ruling{}
	}
	r := raise("refused-loop", "%s of %s got %s four times in a row or more, and keep trying", model.Count(s.Clients), clients(size(c)), s.Detail)
	// Socket.IO answers 400 to a session that it does not know, and SignalR 404.
	if s.Status == badRequest || s.Status == notFound {
		r.finding.Fix = "Check the URL that these clients ask for. If each client must stay on one server, as with Socket.IO or SignalR, turn on sticky sessions."
	}
	return r
}

func failingClients(f *facts, c *view.CohortEvidence) ruling {
	s := c.Failing
	sheds := s.Status == unavailable || s.Status == tooManyRequests
	// A server with a cap is meant to shed, and an overload has a finding of its own.
	if s.Clients == 0 || (sheds && f.Streams.Cap != nil) || retryOverload(f).outcome == raised {
		return ruling{}
	}
	r := raise("refused-loop", "%s of %s got %s at every attempt for %s, while other clients are served", model.Count(s.Clients), clients(size(c)), s.Detail, s.For)
	if r.finding.Fix = "Find what these clients share: a server that sticky sessions tie them to, a tenant or a client version."; sheds {
		r.finding.Fix = "If the servers are full, add capacity. If not, find what these clients share: a server, a tenant or a rate limit."
	}
	return r
}

func idTakeover(_ *facts, c *view.CohortEvidence) ruling {
	s := c.TakenOver
	if s.Clients == 0 {
		return ruling{}
	}
	return raise("id-takeover", "%s shared by two connections, such as %s: each new one makes the server close the other, about every %s",
		model.CountOf(s.Clients, "client id"), s.Detail, s.For)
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
// Sessions that are refused explain brief streams, and so does a heartbeat race.
func flappingClients(f *facts, c *view.CohortEvidence) ruling {
	if !c.Flaps() || c.LostSessions.Clients > 0 || heartbeatRace(f, c).outcome == raised || (c.AcceptClose && redialing(f, c).outcome != raised) {
		return ruling{}
	}
	return raise("flapping", "%s lost three streams in a row or more, each within 1.5s of its opening", clients(c.Flapping.Clients))
}

// redialing is no-backoff for clients that are never refused.
func redialing(_ *facts, c *view.CohortEvidence) ruling {
	if !c.Flaps() || c.LostSessions.Clients > 0 || c.Redialing.Clients*2 < c.Flapping.Clients {
		return ruling{}
	}
	r := raise("no-backoff", "%s still reconnect about every %s after six very short streams: connecting resets their backoff too soon",
		clients(c.Redialing.Clients), c.Redialing.For)
	r.finding.Fix = "Reset the backoff only after a stream has stayed up for several seconds, not when it opens."
	return r
}
