package plan

import (
	"context"
	"math"

	"stormwatch/internal/traffic/simulator"
)

// Headroom is how many clients today's settings bear.
type Headroom struct {
	// RecoversUpTo is the most clients with which it still recovers. It is nil when it does with as many
	// as were tried, which is TriedUpTo.
	RecoversUpTo *int `json:"recovers_up_to_clients"`
	TriedUpTo    int  `json:"tried_up_to_clients"`
	// Spare is RecoversUpTo less today's clients.
	Spare *int `json:"spare_clients"`
}

func (q *Question) headroom(ctx context.Context, today Outcome) Headroom {
	recovers := func(clients int) bool {
		other := *q
		other.Clients = clients
		return other.estimate(ctx, searchClients).Recovers
	}
	low, high := 0, q.Clients
	if today.Recovers {
		most := float64(q.Clients) * longestFloor.Seconds() / q.admissionSeconds()
		low, high = q.Clients, int(min(most, float64(max(simulator.MaxClients, 4*q.Clients))))
		if recovers(high) {
			return Headroom{TriedUpTo: high}
		}
	}
	limit, _ := bisect(low, high, recovers)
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
