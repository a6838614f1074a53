package storm

import (
	"slices"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	clientBin observe.Millis = 50
	// Past this many bins, neighbours are merged and the bin width doubles.
	maxBins = 1200
)

// histogram counts attempts by their time after an onset.
type histogram struct {
	bin            observe.Millis
	first, retries []int
	// peak is the busiest second so far, kept because merging bins would blur it.
	peak float64
}

func (h *histogram) empty() bool { return len(h.first) == 0 }

func (h *histogram) add(after observe.Millis, n int, retry bool) {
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
	width := int(max(1, timeline.Second/h.bin))
	seconds := float64(max(timeline.Second, h.bin)) / 1000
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
func (s *storm) source() view.ArrivalSource {
	if s.sawClients || s.metrics.empty() {
		return view.FromClients
	}
	return view.FromMetrics
}

// binOf is a layer's interval, without the jitter of a measured one.
func binOf(l *streams.Layer) observe.Millis {
	if every := l.Cadence(); every < 2*timeline.Second {
		return every
	}
	return (l.Cadence() + 250) / 500 * 500
}

func (t *Tracker) arrivalLayer() *streams.Layer {
	return t.streams.ArrivalLayer(t.latest != nil && t.latest.source() == view.FromMetrics)
}

func (t *Tracker) arrivals() view.Arrivals {
	a := view.Arrivals{First: []int{}, Retries: []int{}}
	l := t.arrivalLayer()
	if l == nil {
		return a
	}
	a.Source, a.Bin = view.FromClients, clientBin
	if !l.IsProbe() {
		a.Source, a.Bin = view.FromMetrics, binOf(l)
	}
	now, highest := l.Arrivals()
	if now == nil && l.IsLog() { // a live log learns of an arrival only when its stream ends
		now, highest = t.streams.ArrivalLayer(true).Arrivals()
	}
	if now != nil {
		a.PerSecond = now
		if (t.latest == nil || t.open()) && (t.peaks.arrivals == nil || *highest > *t.peaks.arrivals) {
			t.peaks.arrivals = highest
		}
	}
	a.PeakPerSecond = t.peaks.arrivals

	switch s := t.latest; {
	case s == nil:
	case a.Source == view.FromClients && !s.clients.empty():
		a.Bin, a.First, a.Retries = s.clients.bin, slices.Clone(s.clients.first), slices.Clone(s.clients.retries)
		a.PeakPerSecond = text.RoundRate(s.clients.busiest())
	case a.Source == view.FromMetrics && !s.metrics.empty():
		a.Bin, a.First = s.metrics.bin, slices.Clone(s.metrics.first)
	}
	return a
}
