package model

import "slices"

const (
	clientBin Millis = 50
	// Past this many bins, neighbours are merged and the bin width doubles.
	maxBins = 1200
)

// histogram counts attempts by their time after an onset.
type histogram struct {
	bin            Millis
	first, retries []int
	// peak is the busiest second so far, kept because merging bins would blur it.
	peak float64
}

func (h *histogram) empty() bool { return len(h.first) == 0 }

func (h *histogram) add(after Millis, n int, retry bool) {
	if n == 0 {
		return
	}
	for after/h.bin >= maxBins {
		h.busiest()
		h.bin, h.first, h.retries = 2*h.bin, halve(h.first), halve(h.retries)
	}
	i := int(max(0, after) / h.bin)
	for len(h.first) <= i {
		h.first, h.retries = append(h.first, 0), append(h.retries, 0)
	}
	if retry {
		h.retries[i] += n
	} else {
		h.first[i] += n
	}
}

func halve(bins []int) []int {
	merged := make([]int, (len(bins)+1)/2)
	for i, n := range bins {
		merged[i/2] += n
	}
	return merged
}

// busiest returns the most attempts in any one second, or per second of one bin where bins are wider.
func (h *histogram) busiest() float64 {
	width := int(max(1, second/h.bin))
	seconds := float64(max(second, h.bin)) / 1000
	sum := 0
	for i := range h.first {
		sum += h.first[i] + h.retries[i]
		if i >= width {
			sum -= h.first[i-width] + h.retries[i-width]
		}
		h.peak = max(h.peak, float64(sum)/seconds)
	}
	return h.peak
}

// source picks the exact histogram, unless the storm passed the probes by.
func (s *storm) source() ArrivalSource {
	if s.sawClients || s.metrics.empty() {
		return FromClients
	}
	return FromMetrics
}

func (f *Fold) arrivals() Arrivals {
	a := Arrivals{First: []int{}, Retries: []int{}}
	l := f.arrivalLayer()
	if l == nil {
		return a
	}
	a.Source, a.Bin = FromClients, clientBin
	if l.rank < rankTap {
		a.Source, a.Bin = FromMetrics, l.cadence()
	}
	if r := l.rates(arrivalMeter); r.read > 0 {
		a.PerSecond = roundRate(r.now)
		if f.storms.latest == nil || f.storms.open() {
			f.peaks.arrivals = higher(f.peaks.arrivals, *roundRate(r.highest))
		}
	}
	a.PeakPerSecond = f.peaks.arrivals

	switch s := f.storms.latest; {
	case s == nil:
	case a.Source == FromClients && !s.clients.empty():
		a.Bin, a.First, a.Retries = s.clients.bin, slices.Clone(s.clients.first), slices.Clone(s.clients.retries)
		a.PeakPerSecond = roundRate(s.clients.busiest())
	case a.Source == FromMetrics && !s.metrics.empty():
		a.Bin, a.First = s.metrics.bin, slices.Clone(s.metrics.first)
	}
	return a
}

func orZero[N int64 | float64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
}
