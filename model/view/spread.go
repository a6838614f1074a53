package view

import (
	"math"

	"stormwatch/model/observe"
)

// Spread is a distribution of spans, exact up to 100 ms and to two figures above. Its size does not
// depend on how many it holds.
type Spread struct {
	N       int
	buckets []int32
}

const exactBelow = 100

var logStep = math.Log(1.01)

// Add counts one span; a negative one counts as 0.
func (s *Spread) Add(m observe.Millis) {
	i := int(max(m, 0))
	if i > exactBelow {
		i = exactBelow + int(math.Round(math.Log(float64(m)/exactBelow)/logStep))
	}
	if i >= len(s.buckets) {
		s.buckets = append(s.buckets, make([]int32, i+1-len(s.buckets))...)
	}
	s.buckets[i]++
	s.N++
}

// Percentile returns the span that p percent of the others are at most; 0 when there are none.
func (s *Spread) Percentile(p int) observe.Millis {
	rank := max(1, (s.N*p+99)/100)
	for i, n := range s.buckets {
		if rank -= int(n); rank > 0 {
			continue
		}
		if i <= exactBelow {
			return observe.Millis(i)
		}
		// Two figures are all that a bucket knows, and 1s reads better than 996ms.
		exact := exactBelow * math.Exp(float64(i-exactBelow)*logStep)
		unit := math.Pow(10, math.Floor(math.Log10(exact*1.01))-1)
		return observe.Millis(math.Round(exact/unit) * unit)
	}
	return 0
}
