package plan

import (
	"context"
	"math"
	"time"

	"stormwatch/internal/policy"
)

// The work that a plan does is bounded in requests, and not by a clock, so that it answers the same everywhere.
const (
	// A candidate is tried on this many clients, or on fewer if they make more than searchRequests.
	searchClients  = 30_000
	searchRequests = 600_000
	// A row of the answer is run in full if that is likely to take no more requests than this.
	todayRequests  = 12_000_000
	remedyRequests = 5_000_000

	// Below smallSystem clients chance matters, and a result is checked with more seeds.
	smallSystem         = 5000
	seedsOfASmallSystem = 9

	fewestClients = 100
	// Below this pace an instance's bucket is so small that chance wastes its tokens.
	slowestScaledPace = 30
	// Below this one it holds a single token, and so shrinks no further.
	slowestExactPace = 10
)

// scaled returns a system of fewer clients in which each fares alike, as capacity falls in proportion. It slows
// the instances while their buckets allow, and then takes instances away if the event treats them all alike.
func (q Question) scaled(clients int) Question {
	share := float64(clients) / float64(q.Clients)
	if q.Event == Restart {
		fewer := max(1, int(float64(q.Instances)*min(1, share*max(1, q.pace()/slowestScaledPace))))
		share *= float64(q.Instances) / float64(fewer)
		q.Instances = fewer
	}
	q.Clients = clients
	q.Limits.AcceptRate *= share
	q.Limits.AcceptBurst = int(math.Ceil(float64(q.Limits.AcceptBurst) * share))
	q.Limits.HandshakeTime = time.Duration(float64(q.Limits.HandshakeTime) / share)
	q.Limits.RefusalTime = time.Duration(float64(q.Limits.RefusalTime) / share)
	q.Limits.MaxStreams = int(math.Ceil(float64(q.Limits.MaxStreams) * share))
	q.Limits.Warmup.Streams = int(math.Ceil(float64(q.Limits.Warmup.Streams) * share))
	q.Limits.Warmup.Rate *= share
	return q
}

// displacedOnly turns the loss of a zone into what it is to those who move: a restart of the other instances,
// with the room that they have to spare.
func (q Question) displacedOnly() Question {
	if q.Event != ZoneLoss {
		return q
	}
	if q.Limits.MaxStreams > 0 {
		q.Limits.MaxStreams = max(1, q.Limits.MaxStreams-q.Clients/q.Instances)
	}
	q.Limits.Warmup.Streams = 0 // the others do not really restart
	q.Clients, q.Instances, q.Event = max(1, int(q.displaced())), q.Instances-q.lost(), Restart
	return q
}

// fewestExact is the fewest clients to which the question scales with every bucket in proportion.
func (q *Question) fewestExact() int {
	share := min(1, slowestExactPace/q.pace())
	if moved := q.displacedOnly(); moved.Event == Restart {
		share /= float64(moved.Instances)
	}
	for _, size := range q.sizes() { // a run that left out a small cohort would miss what becomes of it
		share = max(share, 1/float64(max(size, 1)))
	}
	return min(max(int(math.Ceil(share*float64(q.Clients))), fewestClients), q.Clients)
}

// at simulates the question with at most so many clients, and scales the figures up.
func (q *Question) at(ctx context.Context, clients int, maxRequests int64) Outcome {
	if clients >= q.Clients {
		return q.simulate(ctx, maxRequests)
	}
	moved := q.displacedOnly()
	small := moved.scaled(max(1, int(float64(moved.Clients)*float64(clients)/float64(q.Clients))))
	o := small.simulate(ctx, maxRequests)
	factor := float64(moved.Clients) / float64(small.Clients)
	up := func(n int64) int64 { return int64(math.Round(float64(n) * factor)) }
	o.Attempts, o.PeakArrivals, o.Stranded, o.Retrying = up(o.Attempts), up(o.PeakArrivals), int(up(int64(o.Stranded))), int(up(int64(o.Retrying)))
	o.requests, o.SimulatedClients, o.Rough = up(o.requests), clients, clients < q.fewestExact()
	o.unserved, o.lastStreams = up(o.unserved), o.lastStreams*factor+float64(q.Clients-moved.Clients)
	for i := range o.streams {
		o.streams[i] = o.streams[i]*factor + float64(q.Clients-moved.Clients)
		o.arrivals[i] *= factor
	}
	return o
}

// inWaves reports whether some clients return in the same instant. The size of the buckets then decides everything.
func (q *Question) inWaves() bool {
	return q.anyProfile(func(p *policy.Profile) bool {
		return p.Backoff.Jitter == policy.JitterNone && p.Base.Min == p.Base.Max && p.Added.Min == p.Added.Max
	})
}

// estimate is a quick run, on about so many clients or fewer.
func (q *Question) estimate(ctx context.Context, clients int) Outcome {
	exact := min(q.fewestExact(), 8*searchClients)
	for clients = min(clients, q.Clients); clients > exact; clients /= 8 {
		if o := q.at(ctx, clients, searchRequests); !o.exhausted {
			return o
		}
	}
	o := q.at(ctx, exact, 2*searchRequests)
	for clients = exact / 8; o.exhausted && !q.inWaves() && clients >= fewestClients; clients /= 8 {
		o = q.at(ctx, clients, searchRequests)
	}
	return o
}

// confirm is [Question.repeat], but does not let luck pass for a recovery. In a small system whose clients can give
// up, one seed may spare them all where most seeds would not.
func (q *Question) confirm(ctx context.Context, estimate Outcome, requests int64) Outcome {
	o := q.repeat(ctx, estimate, requests)
	if !o.Recovers || q.Clients >= smallSystem || !q.anyProfile(q.canGiveUp) {
		return o
	}
	other := *q
	for range seedsOfASmallSystem - 1 {
		other.Seed++
		if unlucky := other.simulate(ctx, requests); unlucky.Stranded > 0 {
			return unlucky
		}
	}
	return o
}

// repeat runs an estimate again, on as many clients as a number of requests allows.
func (q *Question) repeat(ctx context.Context, estimate Outcome, requests int64) Outcome {
	if estimate.Unfinished {
		return q.at(ctx, estimate.SimulatedClients, requests)
	}
	clients := q.Clients
	if estimate.requests > requests {
		clients = int(float64(q.Clients) * float64(requests/2) / float64(estimate.requests))
	}
	if clients > estimate.SimulatedClients {
		if o := q.at(ctx, clients, 2*requests); !o.Unfinished {
			return o
		}
	}
	return estimate
}
