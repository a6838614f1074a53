package plan

import (
	"context"
	"math"

	"stormwatch/internal/traffic/simulator"
)

// Headroom is how many clients today's settings bear.
type Headroom struct {
	// RecoversUpTo is the most clients with which it still recovers. It is nil when it does with as many
	// as were tried, which is TriedUpTo, or 0 when today's run did not finish or admissions have no known limit.
	RecoversUpTo *int `json:"recovers_up_to_clients"`
	TriedUpTo    int  `json:"tried_up_to_clients"`
	// Spare is RecoversUpTo less today's clients.
	Spare *int `json:"spare_clients"`
}

func (q *Question) headroom(ctx context.Context, today Outcome) Headroom {
	with := func(clients int) Outcome {
		other := *q
		other.Clients = clients
		return other.estimate(ctx, searchClients)
	}
	if today.Unfinished || q.unlimited() {
		return Headroom{}
	}
	most := int(min(float64(q.Clients)*longestFloor.Seconds()/q.admissionSeconds(), float64(max(simulator.MaxClients, 4*q.Clients))))
	fit := math.MaxInt
	if q.Limits.MaxStreams > 0 {
		fit = q.Limits.MaxStreams * (q.Instances - q.lost())
	}
	low, high := 0, q.Clients
	for o := today; o.Recovers; {
		if low = high; low >= fit {
			return Headroom{RecoversUpTo: &fit, TriedUpTo: fit, Spare: new(fit - q.Clients)}
		}
		if high = min(8*low, most, fit); high <= low {
			return Headroom{TriedUpTo: low}
		}
		if o = with(high); o.Unfinished { // slow is not the same as never
			return Headroom{TriedUpTo: low}
		}
	}
	limit, _ := bisect(low, high, func(clients int) bool { return with(clients).Recovers })
	return Headroom{RecoversUpTo: &limit, TriedUpTo: high, Spare: new(limit - q.Clients)}
}

// bisect narrows a low at which something holds and a high at which it does not, to within 2%.
func bisect(low, high int, holds func(int) bool) (int, int) {
	for high-low > max(1, high/50) {
		middle := min(max(int(math.Sqrt(float64(max(low, 1))*float64(high))), low+1), high-1)
		if holds(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low, high
}
