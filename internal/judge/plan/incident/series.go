package incident

import (
	"math"
	"slices"
)

// series holds values at even steps of time.
type series struct {
	from, step float64
	values     []float64
}

func newSeries(from, to, step float64) series {
	before := math.Ceil(-from / step) // so that the onset is one of the steps
	return series{from: -before * step, step: step, values: make([]float64, int(before+to/step)+1)}
}

// blank returns a series of zeros at the same times.
func (s series) blank() series { return series{s.from, s.step, make([]float64, len(s.values))} }

func (s series) time(i int) float64 { return s.from + float64(i)*s.step }

func (s series) index(t float64) int {
	return min(max(int(math.Round((t-s.from)/s.step)), 0), len(s.values)-1)
}

func (s series) at(t float64) float64 { return s.values[s.index(t)] }

func (s series) rise(from, to float64) float64 { return s.at(to) - s.at(from) }

func (s series) between(from, to float64) []float64 {
	return s.values[s.index(from) : max(s.index(to), s.index(from))+1]
}

// reaches returns the first time from a start at which the value is at least a level, or else the series' end.
func (s series) reaches(level, from float64) float64 {
	const rounding = 1e-6
	i := s.index(from)
	for i < len(s.values)-1 && s.values[i] < level-rounding {
		i++
	}
	return s.time(i)
}

// fastest returns the highest rise in a second, taken over a window, between two times.
func (s series) fastest(window, from, to float64) (rate float64) {
	steps := max(int(math.Round(window/s.step)), 1)
	for i := s.index(from); i <= s.index(to); i++ {
		rate = max(rate, (s.values[min(i+steps, len(s.values)-1)]-s.values[i])/(float64(steps)*s.step))
	}
	return rate
}

// count returns the running total of the events that match, each with a weight. It is 0 at the onset.
func (s series) count(events []event, weight float64, matches func(*event) bool) series {
	total := s.blank()
	for i := range events {
		if e := &events[i]; e.at >= 0 && matches(e) {
			if at := s.index(0) + int(e.at/s.step) + 1; at < len(total.values) {
				total.values[at] += weight
			}
		}
	}
	for i := 1; i < len(total.values); i++ {
		total.values[i] += total.values[i-1]
	}
	return total
}

// knot is a point on an instance's path. Between two, its figures move evenly.
type knot struct {
	at float64
	counts
}

// path is what became of an instance between its readings.
type path struct {
	knots []knot
	// held is set if it ran before the onset, and stopped if the onset ended it. back is then when it or a
	// replacement ran again, if one did.
	held, stopped bool
	back          *float64
}

// pathOf joins an instance's readings. A reading does not say when the streams ended, but the onset does, and a start
// time says when the instance could take new ones.
func pathOf(samples []sample, every, end float64) (p path) {
	var last *sample
	firstDown, lastDown := math.Inf(1), math.Inf(-1)
	stop := func(before float64) float64 {
		at := (last.at + min(before, firstDown)) / 2
		if last.at < every && before > 0 {
			at, p.stopped = max(last.at, 0), true
		}
		p.knots = append(p.knots, knot{at, last.counts}, knot{at, last.counters()})
		return at
	}
	for i := range samples {
		s := &samples[i]
		switch {
		case s.down:
			firstDown, lastDown = min(firstDown, s.at), s.at
			continue
		case last == nil && s.at > 0:
			p.begin(s, 0, lastDown, every, counts{})
		case last == nil:
			p.held = true
		case s.restarted || (lastDown > last.at && s.started == 0):
			p.begin(s, stop(s.at), lastDown, s.at, last.counters())
		case last.at <= 0 && s.at > 0:
			left := last.counts
			left.open = max(0, min(last.open, s.open-(s.accepted-last.accepted)))
			p.knots = append(p.knots, knot{0, last.counts}, knot{0, left})
		}
		p.knots = append(p.knots, knot{s.at, s.counts})
		last, firstDown = s, math.Inf(1)
	}
	if last != nil && (lastDown > last.at || end-last.at > 3*every) {
		stop(last.at + every)
	}
	p.held = p.held && last.at > -3*every
	return p
}

// begin adds the start of the process that gave a sample. It came after a time, and at most a while before the sample.
func (p *path) begin(s *sample, after, lastDown, while float64, from counts) {
	at := max(after, lastDown, s.at-while)
	if s.started != 0 && s.started <= s.at {
		at = max(after, lastDown, s.started)
	}
	if p.knots = append(p.knots, knot{at, from}); p.back == nil && s.at > 0 {
		p.back = &at
	}
}

// counters leaves out the gauges, which a process that has stopped does not keep.
func (c counts) counters() counts {
	c.open, c.pending = 0, 0
	return c
}

// totals are the figures of all instances. The counters are 0 at the onset.
type totals struct{ open, pending, accepted, shed, abandoned series }

func sum(paths []path, grid series) totals {
	total := func(figure func(counts) float64, isCounter bool) series {
		s := grid.blank()
		for _, p := range paths {
			p.addTo(s, figure)
		}
		if atOnset := s.at(0); isCounter {
			for i := range s.values {
				s.values[i] -= atOnset
			}
		}
		return s
	}
	return totals{
		open: total(func(c counts) float64 { return c.open }, false), pending: total(func(c counts) float64 { return c.pending }, false),
		accepted: total(func(c counts) float64 { return c.accepted }, true), shed: total(func(c counts) float64 { return c.shed }, true),
		abandoned: total(func(c counts) float64 { return c.abandoned }, true),
	}
}

func (p path) addTo(s series, figure func(counts) float64) {
	const rounding = 1e-9
	next := 0
	for i := 0; i < len(s.values) && len(p.knots) > 0; i++ {
		t := s.time(i)
		for next < len(p.knots) && p.knots[next].at <= t+rounding {
			next++
		}
		a, b := p.knots[max(next-1, 0)], p.knots[min(next, len(p.knots)-1)]
		if s.values[i] += figure(a.counts); b.at > a.at {
			s.values[i] += (figure(b.counts) - figure(a.counts)) * (t - a.at) / (b.at - a.at)
		}
	}
}

// quantile is of values in order. It is 0 when there are none.
func quantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[min(int(q*float64(len(sorted))), len(sorted)-1)]
}

func median(values []float64) float64 { return quantile(slices.Sorted(slices.Values(values)), 0.5) }

func mean(values []float64) (m float64) {
	for _, v := range values {
		m += v / float64(len(values))
	}
	return m
}

// Round keeps two figures, which is all that one storm can tell of a setting.
func Round(value float64) float64 {
	if value <= 0 {
		return 0
	}
	exponent := math.Floor(math.Log10(value)) - 1
	if exponent < 0 {
		scale := math.Pow(10, -exponent)
		return math.Round(value*scale) / scale
	}
	return math.Round(value/math.Pow(10, exponent)) * math.Pow(10, exponent)
}
