package plan

import (
	"context"
	"math"
	"time"
)

// The work that a plan does is bounded in attempts, and not by a clock, so that it answers the same everywhere.
const (
	// A candidate is tried on this many clients, or on fewer if they make more than searchAttempts.
	searchClients  = 30_000
	searchAttempts = 600_000
	// A row of the answer is run in full if that is likely to take no more attempts than this.
	todayAttempts  = 12_000_000
	remedyAttempts = 5_000_000

	fewestClients = 100
	// Below this pace an instance's bucket is so small that chance wastes its tokens.
	slowestScaledPace = 30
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
	q.Limits.HandshakeTime = time.Duration(float64(q.Limits.HandshakeTime) / share)
	q.Limits.MaxStreams = int(math.Ceil(float64(q.Limits.MaxStreams) * share))
	return q
}

// at simulates the question with at most so many clients, and scales the figures up.
func (q *Question) at(ctx context.Context, clients int, maxAttempts int64) (o Outcome, finished bool) {
	if clients >= q.Clients {
		return q.simulate(ctx, maxAttempts)
	}
	small := q.scaled(clients)
	o, finished = small.simulate(ctx, maxAttempts)
	factor := float64(q.Clients) / float64(clients)
	up := func(n int64) int64 { return int64(math.Round(float64(n) * factor)) }
	o.Attempts, o.PeakArrivals, o.Stranded, o.Retrying = up(o.Attempts), up(o.PeakArrivals), int(up(int64(o.Stranded))), int(up(int64(o.Retrying)))
	for i := range o.streams {
		o.streams[i] *= factor
		o.arrivals[i] *= factor
	}
	return o, finished
}

// estimate is a quick run, on so many clients or fewer.
func (q *Question) estimate(ctx context.Context, clients int) Outcome {
	for clients = min(clients, q.Clients); clients > fewestClients; clients /= 8 {
		if o, finished := q.at(ctx, clients, searchAttempts); finished {
			return o
		}
	}
	o, _ := q.at(ctx, fewestClients, 10*searchAttempts)
	return o
}

// confirm repeats an estimate on as many clients as a number of attempts allows.
func (q *Question) confirm(ctx context.Context, estimate Outcome, attempts int64) Outcome {
	clients := q.Clients
	if estimate.Attempts > attempts {
		clients = int(float64(q.Clients) * float64(attempts/2) / float64(estimate.Attempts))
	}
	if clients > estimate.SimulatedClients {
		if o, finished := q.at(ctx, clients, 2*attempts); finished {
			return o
		}
	}
	return estimate
}
