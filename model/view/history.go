package view

import (
	"math"
	"sort"
	"time"
)

// Point holds the extremes of one stretch of time. NaN means that nothing was measured.
type Point struct {
	From, To time.Time
	// Both ends of the open streams are kept: a dip matters as much as a peak.
	ActiveLow, ActiveHigh float64
	Cap, Expected         float64
	// ExpectedLow and ExpectedHigh are the open streams plus each end of the range of missing clients.
	ExpectedLow, ExpectedHigh float64
	// Shed and Arrivals are the highest rates per second.
	Shed, Arrivals float64
	// Converged is the lowest share of clients converged, from 0 to 1.
	Converged float64
}

// History is a run's points, oldest first: one per tick for recent time, coarser with age, eight days at most.
type History []Point

const (
	historySpan = 8 * 24 * time.Hour
	// A point may be as wide as its age divided by this, so any window still has a point per column.
	historyDetail = 500
)

// EmptyPoint returns a stretch in which nothing was measured.
func EmptyPoint(from, to time.Time) Point {
	nan := math.NaN()
	return Point{From: from, To: to, ActiveLow: nan, ActiveHigh: nan, Cap: nan, Expected: nan, ExpectedLow: nan, ExpectedHigh: nan, Shed: nan, Arrivals: nan, Converged: nan}
}

// Resample cuts the time from..to into n equal columns. Each keeps the extremes of the points that
// overlap it, so that no spike is lost.
func (h History) Resample(from, to time.Time, n int) []Point {
	if n <= 0 || !to.After(from) {
		return nil
	}
	columns := make([]Point, n)
	width := float64(to.Sub(from)) / float64(n)
	next := sort.Search(len(h), func(i int) bool { return h[i].To.After(from) })
	for c := range columns {
		column := EmptyPoint(from.Add(time.Duration(width*float64(c))), from.Add(time.Duration(width*float64(c+1))))
		for next < len(h) && !h[next].To.After(column.From) {
			next++
		}
		for i := next; i < len(h) && h[i].From.Before(column.To); i++ {
			column.absorb(h[i])
		}
		columns[c] = column
	}
	return columns
}

func (p *Point) absorb(q Point) {
	p.ActiveLow = measured(math.Min, p.ActiveLow, q.ActiveLow)
	p.ActiveHigh = measured(math.Max, p.ActiveHigh, q.ActiveHigh)
	p.Cap = measured(math.Max, p.Cap, q.Cap)
	p.Expected = measured(math.Max, p.Expected, q.Expected)
	p.ExpectedLow = measured(math.Min, p.ExpectedLow, q.ExpectedLow)
	p.ExpectedHigh = measured(math.Max, p.ExpectedHigh, q.ExpectedHigh)
	p.Shed = measured(math.Max, p.Shed, q.Shed)
	p.Arrivals = measured(math.Max, p.Arrivals, q.Arrivals)
	p.Converged = measured(math.Min, p.Converged, q.Converged)
}

// measured picks between a and b, passing over one that is NaN.
func measured(pick func(a, b float64) float64, a, b float64) float64 {
	switch {
	case math.IsNaN(a):
		return b
	case math.IsNaN(b):
		return a
	}
	return pick(a, b)
}

// With appends p. Snapshots share the backing array, so old points are merged into a new one, never in place.
func (h History) With(p Point) History {
	if len(h) < cap(h) {
		return append(h, p)
	}
	merged := make(History, 0, len(h)+historyDetail)
	for _, q := range h {
		age := p.To.Sub(q.To)
		if age > historySpan {
			continue
		}
		if n := len(merged); n > 0 && q.To.Sub(merged[n-1].From) <= age/historyDetail {
			merged[n-1].absorb(q)
			merged[n-1].To = q.To
			continue
		}
		merged = append(merged, q)
	}
	return append(merged[:len(merged):len(merged)+historyDetail], p)
}
