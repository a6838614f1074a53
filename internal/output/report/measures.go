package report

import (
	"math"
	"slices"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// measure is one figure. Less is better, unless it is neutral.
type measure struct {
	name, text string
	// When known is set, the true figure lies from low to high. A lower bound has an infinite high.
	low, high      float64
	known, neutral bool
	// chance is how far the figure can move with nothing changed, beyond the usual noise.
	chance float64
	// layer is where it was counted, for a figure that differs from layer to layer.
	layer string
}

const (
	notMeasured = "not measured"
	notWithin   = "not within "
)

// The measures that sum a storm up.
const (
	timeToRecover = "Time to recover"
	mostMissing   = "Most missing"
	clientsLost   = "Clients lost"
	clientsStale  = "Clients left stale"
	peakArrivals  = "Peak arrivals"
	sheds         = "Sheds"
)

// The spans that arrivals are counted over.
const (
	second observe.Millis = 1000
	tenth  observe.Millis = 100
)

// measures returns the same figures, in the same order, for every storm. Sheds are those of one layer.
func (s *storm) measures(shedLayer string) []measure {
	before, fewest, missing := counted("Streams before", s.Baseline), counted("Fewest streams", s.fewest()), counted(mostMissing, nil)
	if s.whole.short() {
		missing = ranged(mostMissing, s.whole.worst.Missing)
	}
	before.neutral, fewest.neutral, missing.neutral = true, true, true
	return []measure{
		s.timeTo(timeToRecover, s.Recovered), s.timeToConverge(), missing, s.lost(), s.leftStale(),
		s.arrivalPeak(), s.busiestTenth(), s.shedCount(shedLayer), s.shedPeak(), before, fewest,
	}
}

func (s *storm) timeTo(name string, took *observe.Millis) measure {
	watched := observe.ToMillis(s.length())
	m := measure{name: name, text: notWithin + watched.String(), low: float64(watched), high: math.Inf(1), known: true}
	switch {
	case took != nil:
		m.text, m.low, m.high = took.String(), float64(*took), float64(*took)
	case s.settled:
		m.low = m.high
	}
	m.chance = float64(s.Precision)
	return m
}

func (s *storm) timeToConverge() measure {
	const name = "Time to converge"
	if !s.judged || !s.fellBehind { // no version changed while clients were away, so convergence was not put to the test
		return counted(name, nil)
	}
	return s.timeTo(name, when(!s.converged.IsZero(), observe.ToMillis(s.converged.Sub(s.Onset))))
}

// lost counts the clients that gave up. Metrics cannot tell them from those that are still trying.
func (s *storm) lost() measure {
	switch whole := s.whole; {
	case probed(s.clients):
		return counted(clientsLost, new(int64(s.clients.Gone))).soFar(s)
	case whole.gaveUp != nil:
		return ranged(clientsLost, whole.gaveUp)
	case s.Recovered != nil && whole.missing != nil:
		return measure{name: clientsLost, text: "none seen", known: true}
	}
	return counted(clientsLost, nil)
}

// leftStale has no bound in either direction while the storm lasts, because those who are behind may catch up.
func (s *storm) leftStale() measure {
	m := counted(clientsStale, when(s.judged, int64(format.Stale(s.clients))))
	if s.unfinished() {
		m.low = 0
	}
	return m.soFar(s)
}

// fewest is nil when the readings missed the fall, as they do when clients are back before the next scrape.
func (s *storm) fewest() *int64 {
	if s.Low != nil && *s.Low == 0 { // also when every server was down, which the chart shows as a gap
		return s.Low
	}
	low := s.extremes().ActiveLow
	if math.IsNaN(low) || (s.restartedAll && low > 0) || (s.whole.missing != nil && !s.whole.short()) || (s.Baseline != nil && low > float64(*s.Baseline)) {
		return nil
	}
	return new(int64(low))
}

func (s *storm) shedCount(layer string) measure {
	shed, known := s.shedAt(layer)
	m := counted(sheds, when(known, shed.n))
	if m.layer = layer; shed.partial {
		return m.atLeast()
	}
	return m.soFar(s)
}

func (s *storm) shedPeak() measure {
	return rated("Peak shed rate", measuredRate(s.extremes().Shed)).asPeak(s.rateLayer).soFar(s)
}

func (s *storm) arrivalPeak() measure {
	if s.timed(second) {
		return rated(peakArrivals, new(float64(s.busiest(second)))).asPeak(s.arrivalLayer).soFar(s)
	}
	return rated(peakArrivals, measuredRate(arrivalsOf(s.extremes()))).asPeak(s.arrivalLayer).soFar(s)
}

func (s *storm) busiestTenth() measure {
	const name = "Busiest 100ms"
	if !s.timed(tenth) {
		return counted(name, nil)
	}
	return counted(name, new(int64(s.busiest(tenth)))).asPeak(s.arrivalLayer).soFar(s)
}

// timed reports whether the clients' own times give the arrivals in each span. They do not give those of a
// second when the servers shed more than that, because other clients are then arriving too.
func (s *storm) timed(span observe.Millis) bool {
	a := s.arrivals
	if a.Source != view.FromClients || a.Bin <= 0 || span%a.Bin != 0 || len(a.First) == 0 {
		return false
	}
	return span != second || !(s.extremes().Shed > float64(s.busiest(second)))
}

func (s *storm) busiest(span observe.Millis) int {
	return slices.Max(rolling(s.arrivals.First, s.arrivals.Retries, span/s.arrivals.Bin))
}

// rolling sums, for each bin, the attempts in it and in those just before it.
func rolling(first, retries []int, bins observe.Millis) []int {
	attempts := func(i int) int {
		switch {
		case i < 0 || i >= len(first):
			return 0
		case i < len(retries):
			return first[i] + retries[i]
		}
		return first[i]
	}
	sums, sum := make([]int, len(first)+int(bins)), 0
	for i := range sums {
		sum += attempts(i) - attempts(i-int(bins))
		sums[i] = sum
	}
	return sums
}

func measuredRate(perSecond float64) *float64 { return when(perSecond <= maxDrawn, perSecond) }

// asPeak marks the most of some random events in an interval, which chance moves by about twice its square root.
func (m measure) asPeak(layer string) measure {
	m.chance, m.layer = 2*math.Sqrt(max(0, m.low)), layer
	return m
}

// soFar makes a count a lower bound when the run ended before its storm did.
func (m measure) soFar(s *storm) measure {
	if s.unfinished() {
		return m.atLeast()
	}
	return m
}

func (m measure) atLeast() measure {
	if m.known && !m.open() {
		if m.low == m.high && m.low > 0 {
			m.text = "at least " + m.text
		} else {
			m.text += " so far"
		}
		m.high = math.Inf(1)
	}
	return m
}

// open reports whether the figure has no upper bound.
func (m measure) open() bool { return math.IsInf(m.high, 1) }

func (m measure) cell() cell {
	switch {
	case !m.known:
		return cell{m.text, faint}
	case m.open():
		return cell{m.text, warn}
	}
	return text(m.text)
}

func counted(name string, n *int64) measure {
	if n == nil {
		return measure{name: name, text: notMeasured}
	}
	return measure{name: name, text: model.Count(*n), low: float64(*n), high: float64(*n), known: true}
}

func ranged(name string, r *view.Range) measure {
	if r == nil {
		return counted(name, nil)
	}
	return measure{name: name, text: format.Range(*r), low: float64(r.Low), high: float64(r.High), known: true}
}

func rated(name string, perSecond *float64) measure {
	if perSecond == nil {
		return counted(name, nil)
	}
	return measure{name: name, text: model.PerSecond(*perSecond), low: *perSecond, high: *perSecond, known: true}
}

func when[T any](known bool, value T) *T {
	if !known {
		return nil
	}
	return &value
}
