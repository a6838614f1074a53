package diagnose

import (
	"cmp"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// A silence proves nothing before this.
	minSilence observe.Millis = 10_000
	// An event stream with no byte for this long is worth a hint.
	quietFeed observe.Millis = 30_000
	// A read timeout of up to this many heartbeats is a sound one. With no heartbeat to go by, it gets longSilence.
	soundTimeout                = 4
	longSilence  observe.Millis = 45_000
)

// silentStreams is for streams that are open and carry nothing.
func silentStreams(f *facts, c *view.CohortEvidence) ruling {
	undecoded, unnoticed := undecodedStreams(c), unnoticedBlackhole(c)
	if unnoticed.outcome == raised {
		return unnoticed
	}
	return cmp.Or(undecoded, emptyStreams(f, c), unnoticed)
}

func undecodedStreams(c *view.CohortEvidence) ruling {
	if !c.Buffered() {
		return ruling{}
	}
	s := c.Undecoded
	r := raise("silent-streams", "%s with %s compression delivered no event or heartbeat in %s: the compressor, or a proxy, is buffering",
		model.CountOf(s.Clients, "stream"), s.Detail, s.For)
	if s.For < minSilence {
		return r.unproven("the feed may only be quiet", "Wait, or send a comment as each stream opens.")
	}
	return r
}

func emptyStreams(f *facts, c *view.CohortEvidence) ruling {
	switch {
	case c.StaleEmpty > 0 && published(f):
		return raise("silent-streams", "%s carried not one byte, though version %s is out: something is buffering, or a new stream is not sent the state",
			model.CountOf(c.StaleEmpty, "stream"), f.Clients.Reference.Version)
	case c.Empty.For >= quietFeed && 2*c.Empty.Clients > c.Streaming:
		return raise("silent-streams", "%s carried not one byte in up to %s, as when a proxy is buffering", model.CountOf(c.Empty.Clients, "stream"), c.Empty.For).
			unproven("the feed may only be quiet", "Send a comment as each stream opens, and heartbeats after it.")
	}
	return ruling{}
}

func unnoticedBlackhole(c *view.CohortEvidence) ruling {
	s := c.Unnoticed
	if s.Clients == 0 {
		return ruling{}
	}
	r := raise("silent-streams", "%s of %s did not notice a blackhole in %s", model.Count(s.Clients), clients(max(c.Total, s.Clients)), s.For)
	r.finding.Fix = "Give the client a read timeout of two or three heartbeats, and reconnect when it runs out."
	enough := longSilence
	if s.Heartbeat > 0 {
		enough = max(minSilence, soundTimeout*s.Heartbeat)
	}
	if s.For < enough {
		return r.unproven("their read timeout may be longer", "Keep the blackhole for "+enough.String()+" or more.")
	}
	return r
}
