package suggest

import (
	"math"
	"slices"

	"stormwatch/collectors/internal/series"
)

// mostStreams is more than one process can hold, so a larger gauge counts something else, such as bytes.
const mostStreams = 5e6

// trace is a selector's total within one job, and how it has moved.
type trace struct {
	selector series.Selector
	name     name
	series   []Series
	// total is NaN where no instance had a value, and instances counts those that had one.
	total, instances []float64
	// moments lists where total is known, and peak is its highest.
	moments []int
	peak    float64
	// usual is the median on one instance, and swing how far it ranges.
	usual, swing float64
	// change is the movement since the moment before, with a restarted process counted from zero.
	change []float64
	motion
	// whole is set when every value could be a count, and largest is the largest on one instance.
	whole   bool
	largest float64
	// setting is set when one value holds on several instances, or through a restart.
	setting bool
}

// motion counts the steps of each kind, over all instances.
type motion struct {
	// falls leaves out those that a restart could explain.
	rises, falls int
	// emptied counts the restarts that took at least half of the value.
	emptied int
}

// seldomFalls is true of a counter whose restarts are not known, as well as of one that never falls.
func (m motion) seldomFalls() bool { return m.falls <= m.rises/5 }

func (m *motion) add(other motion) {
	m.rises, m.falls, m.emptied = m.rises+other.rises, m.falls+other.falls, m.emptied+other.emptied
}

// trace returns nil when the job has none of the selector's series.
func (j *job) trace(selector series.Selector) *trace {
	t := &trace{selector: selector, name: parseName(selector[0].Family), whole: true}
	var order []string
	byInstance := map[string][]float64{}
	for _, term := range selector {
		for _, s := range j.families[term.Family] {
			if !term.Matchers.Accept(s.Labels) {
				continue
			}
			if byInstance[s.Instance] == nil {
				byInstance[s.Instance], order = Unknown(len(s.Values)), append(order, s.Instance)
			}
			if Add(byInstance[s.Instance], s.Values, term.Minus); !term.Minus {
				t.series = append(t.series, s)
			}
		}
	}
	if len(t.series) == 0 {
		return nil
	}
	t.measure(order, byInstance, j.restarts)
	t.summarise()
	return t
}

// measure takes the totals of each instance, in order.
func (t *trace) measure(order []string, byInstance map[string][]float64, restarts map[string][]bool) {
	n := len(t.series[0].Values)
	t.total, t.instances, t.change = Unknown(n), make([]float64, n), make([]float64, n)
	values, restarted := map[float64]bool{}, false
	for _, instance := range order {
		Add(t.total, byInstance[instance], false)
		for i, value := range byInstance[instance] {
			if known(value) {
				t.instances[i]++
				values[value], t.largest = true, max(t.largest, value)
				t.whole = t.whole && value >= 0 && value < 1<<53 && value == math.Trunc(value)
			}
		}
		restarted = restarted || slices.Contains(restarts[instance], true)
	}
	t.setting = len(values) == 1 && t.largest > 0 && (restarted || len(order) > 1)
	if t.isDifference() {
		for _, instance := range order {
			t.follow(byInstance[instance], restarts[instance])
		}
		return
	}
	for _, s := range t.series { // one by one, so that a series which ends is no fall
		t.follow(s.Values, restarts[s.Instance])
	}
}

func (t *trace) isDifference() bool { return len(t.selector.Subtracted()) > 0 }

// Add adds values to a total, or subtracts them. Where only one of the two is known, the other counts as zero.
func Add(total, values []float64, minus bool) {
	for i, value := range values {
		switch {
		case !known(value):
			continue
		case !known(total[i]):
			total[i] = 0
		}
		if minus {
			value = -value
		}
		total[i] += value
	}
}

// follow takes one run of values. restarts is nil when their process has no start time.
func (t *trace) follow(values []float64, restarts []bool) {
	// A store may repeat a series' last value for minutes, so a restart can show in it late.
	last, restarted, unchangedSinceRestart := math.NaN(), false, false
	for i, value := range values {
		if restarted = restarted || (restarts != nil && restarts[i]); !known(value) {
			continue
		}
		halved := last > 0 && value <= last/2
		switch {
		case i == 0:
		case !known(last), restarted, value < last && unchangedSinceRestart, halved && restarts == nil:
			t.change[i] += value
			t.emptied += int(points(halved && restarted, 1))
		default:
			t.change[i] += value - last
			t.rises += int(points(value > last, 1))
			t.falls += int(points(value < last, 1))
		}
		last, restarted, unchangedSinceRestart = value, false, value == last && (restarted || unchangedSinceRestart)
	}
}

func (t *trace) family() string { return t.selector[0].Family }

// highest returns the most of the known values, or zero when there are none.
func highest(values []float64) (most float64) {
	for _, value := range values {
		if value > most {
			most = value
		}
	}
	return most
}

// summarise works out once what is asked of every pair of traces.
func (t *trace) summarise() {
	var levels []float64
	for i, total := range t.total {
		if known(total) {
			t.moments, levels = append(t.moments, i), append(levels, total/t.instances[i])
		}
	}
	t.peak = highest(t.total)
	t.usual, t.swing = quantile(levels, 0.5), quantile(levels, 0.9)-quantile(levels, 0.1)
}

// unrest is the usual change in one step, as a share of the total. Streams last, so their count moves slowly,
// where a count of ordinary requests in progress jumps about. An instance that joins or leaves is no such jump.
func (t *trace) unrest() float64 {
	var shares []float64
	for i := 1; i < len(t.total); i++ {
		if larger := max(t.total[i], t.total[i-1]); larger > 0 && t.instances[i] == t.instances[i-1] {
			shares = append(shares, math.Abs(t.total[i]-t.total[i-1])/larger)
		}
	}
	return quantile(shares, 0.5)
}

func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(math.Round(q*float64(len(values)-1)))]
}

// mostly reports whether a test passes at nine in ten of the moments at which t is known. A page is not
// written all at once, so figures that should agree sometimes do not.
func (t *trace) mostly(test func(i int) bool) bool {
	spare := len(t.moments) / 10
	for i := len(t.moments) - 1; i >= 0 && spare >= 0; i-- { // counters differ most at the end
		if !test(t.moments[i]) {
			spare--
		}
	}
	return spare >= 0
}

// at returns the total at a moment, where an absent counter has counted nothing.
func (t *trace) at(i int) float64 {
	if !known(t.total[i]) {
		return 0
	}
	return t.total[i]
}
