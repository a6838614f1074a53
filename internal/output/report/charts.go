package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// columns is how many steps a chart's time is cut into, each keeping its extremes.
	columns = 360
	maxBars = 200
	// A value beyond maxDrawn is a gap, so that no arithmetic on a scale overflows.
	maxDrawn = 1e30
)

// chart is what to draw, in no format yet.
type chart struct {
	Title string
	// Note says where the values come from, or why there are none.
	Note   string
	Traces []trace
	window window
	marks  []mark
	// percent fixes the scale at 0 to 100.
	percent bool
	// fractional lets the scale's steps be less than 1.
	fractional bool
}

// trace is one series, as equal steps across the window. NaN is a gap.
type trace struct {
	// Name labels it, Summary gives its extreme, and Class is its look in HTML.
	Name, Summary, Class string
	low, high            []float64
	// from and to narrow it to part of the window.
	from, to time.Duration
}

// window is a stretch of time around an origin.
type window struct {
	origin   time.Time
	from, to time.Duration
	// clock labels the axis with the time of day instead of the time since the origin.
	clock bool
}

// windowOf shows a storm with a little of the calm on each side.
func windowOf(s *storm) window {
	span := max(s.length(), 5*time.Second)
	return window{origin: s.Onset, from: -span / 8, to: max(time.Second, min(span+span/5, s.until.Sub(s.Onset)))}
}

// signal is one of the series of a history.
type signal struct {
	title, class string
	of           func(view.Point) (low, high float64)
	summary      func(low, high float64) string
	percent      bool
}

func peak(_, high float64) string { return "peak " + model.PerSecond(high) }

func between(low, high float64) string {
	if low == high {
		return model.Count(int64(low))
	}
	return model.Count(int64(low)) + " to " + model.Count(int64(high))
}

var (
	streamSignal   = signal{title: "Open streams", class: "streams", summary: between, of: func(p view.Point) (float64, float64) { return p.ActiveLow, p.ActiveHigh }}
	capSignal      = signal{class: "cap", summary: between, of: func(p view.Point) (float64, float64) { return p.Cap, p.Cap }}
	expectedSignal = signal{class: "expected", summary: between, of: func(p view.Point) (float64, float64) { return p.Expected, p.Expected }}
	shedSignal     = signal{title: "Sheds per second", class: "sheds", summary: peak, of: func(p view.Point) (float64, float64) { return p.Shed, p.Shed }}
	arrivalSignal  = signal{title: "Arrivals per second", class: "first", summary: peak, of: func(p view.Point) (float64, float64) { return p.Arrivals, p.Arrivals }}
	shareSignal    = signal{
		title: "Clients converged", class: "converged", percent: true,
		of:      func(p view.Point) (float64, float64) { return 100 * p.Converged, 100 * p.Converged },
		summary: func(low, _ float64) string { return "low " + model.Percent(int(low*1e4+1e-6), 1e6) },
	}
)

func (g signal) chart(w window, marks []mark) chart {
	return chart{Title: g.title, percent: g.percent, window: w, marks: marks}
}

// plot adds a signal as far as it was measured before until.
func (c *chart) plot(g signal, name, class string, h view.History, origin, until time.Time) {
	t := trace{Name: name, Class: class, from: c.window.from, to: min(c.window.to, until.Sub(origin))}
	lowest, highest := math.Inf(1), math.Inf(-1)
	for _, p := range h.Resample(origin.Add(t.from), origin.Add(t.to), columns) {
		low, high := g.of(p)
		if max(-low, high) > maxDrawn {
			low, high = math.NaN(), math.NaN()
		}
		t.low, t.high = append(t.low, low), append(t.high, high)
		if !math.IsNaN(low) {
			lowest, highest = min(lowest, low), max(highest, high)
		}
	}
	if lowest <= highest {
		t.Summary = g.summary(lowest, highest)
		c.Traces = append(c.Traces, t)
	}
}

func historyCharts(h view.History, w window, log []view.LogEntry, signals ...signal) []chart {
	var charts []chart
	for _, g := range signals {
		c := g.chart(w, marksOf(log, w))
		c.plot(g, "", g.class, h, w.origin, w.origin.Add(w.to))
		if g.class == streamSignal.class && len(c.Traces) > 0 {
			c.plot(expectedSignal, "expected", expectedSignal.class, h, w.origin, w.origin.Add(w.to))
			c.plotCap(h)
		}
		charts = append(charts, c)
	}
	return charts
}

// plotCap only names a cap that is so high that drawing it would flatten the streams.
func (c *chart) plotCap(h view.History) {
	streams, others := c.top(), len(c.Traces)
	c.plot(capSignal, "cap", capSignal.class, h, c.window.origin, c.window.origin.Add(c.window.to))
	if streams > 0 && c.top() > 3*streams {
		c.Note, c.Traces = "cap "+c.Traces[others].Summary+", off the scale", c.Traces[:others]
	}
}

// besideCharts draws the user's own queries in the same window as the rest, with the same marks.
func besideCharts(queries []view.Beside, w window, log []view.LogEntry) []chart {
	g := signal{of: streamSignal.of, summary: func(low, high float64) string {
		if low == high {
			return format.Number(low)
		}
		return format.Number(low) + " to " + format.Number(high)
	}}
	var charts []chart
	for _, query := range queries {
		c := chart{Title: query.Name, Note: query.Error, window: w, marks: marksOf(log, w), fractional: true}
		c.plot(g, "", "beside", query.History, w.origin, w.origin.Add(w.to))
		charts = append(charts, c)
	}
	return charts
}

func runCharts(h view.History, log []view.LogEntry, beside ...view.Beside) []chart {
	if len(h) == 0 {
		return nil
	}
	w := window{origin: h[0].From, to: h[len(h)-1].To.Sub(h[0].From), clock: true}
	return clockCharts(h, w, log, beside)
}

func clockCharts(h view.History, w window, log []view.LogEntry, beside []view.Beside) []chart {
	return append(historyCharts(h, w, log, streamSignal, shedSignal, arrivalSignal, shareSignal), besideCharts(beside, w, log)...)
}

func stormCharts(s *storm, log []view.LogEntry) []chart {
	w := windowOf(s)
	arrivals := chart{Title: "Arrivals", window: w, marks: marksOf(log, w)}
	if a := s.arrivals; len(a.First) > 0 {
		width := barWidth(w, a.Bin)
		arrivals.Note = fmt.Sprintf("per %s, from %s", width, a.Source)
		if slices.ContainsFunc(a.Retries, func(n int) bool { return n > 0 }) {
			arrivals.bars(a, width, "retries", "retries", func(i int) int { return attempts(a, i) }, sum(a.Retries))
		}
		name := map[view.ArrivalSource]string{view.FromClients: "first attempts", view.FromMetrics: "attempts"}[a.Source]
		arrivals.bars(a, width, name, "first", func(i int) int { return a.First[i] }, sum(a.First))
	} else if s.arrivals.Source != "" {
		arrivals.Note = "No arrivals were seen."
	}
	return append(slices.Insert(historyCharts(s.history, w, log, streamSignal, shedSignal, shareSignal), 2, arrivals), besideCharts(s.beside, w, log)...)
}

func comparedCharts(after, before *storm) []chart {
	a, b := windowOf(after), windowOf(before)
	w := window{from: min(a.from, b.from), to: max(a.to, b.to)}
	marks := []mark{{kind: view.LogStorm, label: "drop"}}
	var charts []chart
	for _, g := range []signal{streamSignal, shedSignal, shareSignal} {
		c := g.chart(w, marks)
		c.plot(g, "before", "before", before.history, before.Onset, before.until)
		c.plot(g, "after", "after", after.history, after.Onset, after.until)
		charts = append(charts, c)
	}
	width := barWidth(w, max(after.arrivals.Bin, before.arrivals.Bin))
	arrivals := chart{Title: "Arrivals", window: w, marks: marks}
	for i, a := range []view.Arrivals{before.arrivals, after.arrivals} {
		if name := []string{"before", "after"}[i]; len(a.First) > 0 {
			arrivals.Note = fmt.Sprintf("per %s, from %s", width, a.Source)
			arrivals.bars(a, width, name, name, func(i int) int { return attempts(a, i) }, sum(a.First)+sum(a.Retries))
		}
	}
	return slices.Insert(charts, 2, arrivals)
}

// barWidth is the narrowest round number of bins that leaves bars wide enough to see.
func barWidth(w window, bin observe.Millis) observe.Millis {
	bin = max(bin, 1)
	return bin * observe.Millis(format.RoundUp(max(1, float64(observe.ToMillis(w.to))/float64(maxBars*bin))))
}

// bars adds a histogram, its bins summed into bars. A bin that lies across two bars is shared between them.
func (c *chart) bars(a view.Arrivals, width observe.Millis, name, class string, count func(bin int) int, total int) {
	end := min(observe.Millis(len(a.First))*a.Bin, observe.ToMillis(c.window.to))
	heights := make([]float64, (end+width-1)/width)
	for i := range a.First {
		from, to := observe.Millis(i)*a.Bin, observe.Millis(i+1)*a.Bin
		for bar := from / width; bar*width < to && int(bar) < len(heights); bar++ {
			heights[bar] += float64(count(i)) * float64(min(to, (bar+1)*width)-max(from, bar*width)) / float64(a.Bin)
		}
	}
	c.Traces = append(c.Traces, trace{
		Name: name, Class: class + " bars", Summary: model.Count(total), low: heights, high: heights,
		to: time.Duration(len(heights)) * width.Duration(),
	})
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// top is the highest value that the chart must show.
func (c chart) top() float64 {
	if c.percent {
		return 100
	}
	var top float64
	for _, t := range c.Traces {
		for _, value := range t.high {
			if value > top {
				top = value
			}
		}
	}
	return top
}

// bottom is the lowest value that the chart must show: 0, unless a query went below it.
func (c chart) bottom() (bottom float64) {
	for _, t := range c.Traces {
		for _, value := range t.low {
			if value < bottom {
				bottom = value
			}
		}
	}
	return bottom
}

// Missing says why a chart has no traces.
func (c chart) Missing() string { return cmp.Or(c.Note, "Not measured.") }
