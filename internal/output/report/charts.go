package report

import (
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

// arrivalsOf is never below the sheds, which another layer may have counted.
func arrivalsOf(p view.Point) float64 {
	if p.Shed > p.Arrivals {
		return p.Shed
	}
	return p.Arrivals
}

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
	arrivalSignal  = signal{title: "Arrivals per second", class: "first", summary: peak, of: func(p view.Point) (float64, float64) { return arrivalsOf(p), arrivalsOf(p) }}
	bandSignal     = signal{
		class: "band", summary: func(_, _ float64) string { return "margin of error" },
		of: func(p view.Point) (float64, float64) { return p.ExpectedLow, p.ExpectedHigh },
	}
	shareSignal = signal{
		title: "Clients converged", class: "converged", percent: true,
		of:      func(p view.Point) (float64, float64) { return 100 * p.Converged, 100 * p.Converged },
		summary: func(low, _ float64) string { return "low " + model.Percent(int(low*1e4+1e-6), 1e6) },
	}
)

func (g signal) chart(w window, marks []mark) chart {
	return chart{Title: g.title, percent: g.percent, window: w, marks: marks}
}

// plot adds a signal as far as it was measured before until, and reports whether any of it was.
func (c *chart) plot(g signal, name, class string, h view.History, origin, until time.Time) bool {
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
	return lowest <= highest
}

func historyCharts(h view.History, w window, log []view.LogEntry, signals ...signal) []chart {
	var charts []chart
	for _, g := range signals {
		c := g.chart(w, marksOf(log, w))
		c.plot(g, "", g.class, h, w.origin, w.origin.Add(w.to))
		if g.class == streamSignal.class && len(c.Traces) > 0 {
			c.plot(expectedSignal, "expected", expectedSignal.class, h, w.origin, w.origin.Add(w.to))
			c.plotBand(h)
			c.plotCap(h)
		}
		charts = append(charts, c)
	}
	return charts
}

// plotBand draws the range of the expected streams, unless they were counted exactly.
func (c *chart) plotBand(h view.History) {
	if c.plot(bandSignal, "", bandSignal.class, h, c.window.origin, c.window.origin.Add(c.window.to)) {
		band := c.Traces[len(c.Traces)-1]
		if slices.EqualFunc(band.low, band.high, func(low, high float64) bool { return math.IsNaN(low) || low == high }) {
			c.Traces = c.Traces[:len(c.Traces)-1]
		}
	}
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
	charts := historyCharts(s.history, w, log, streamSignal, shedSignal)
	charts[1].summarise(s.shedPeak())
	for _, span := range []observe.Millis{second, tenth} {
		c := chart{Title: arrivalTitles[span], window: w, marks: marksOf(log, w)}
		if s.timed(span) && slices.ContainsFunc(s.arrivals.Retries, func(n int) bool { return n > 0 }) {
			c.plotArrivals(s, span, "with retries", "retries bars")
			c.plotCounts("first attempts", "first bars", rolling(s.arrivals.First, nil, span/s.arrivals.Bin), s.arrivals.Bin, span)
		} else {
			c.plotArrivals(s, span, "", "first bars")
		}
		charts = append(charts, c)
	}
	return slices.Concat(charts, historyCharts(s.history, w, log, shareSignal), besideCharts(s.beside, w, log))
}

func comparedCharts(after, before *storm) []chart {
	a, b := windowOf(after), windowOf(before)
	w := window{from: min(a.from, b.from), to: max(a.to, b.to)}
	marks := []mark{{kind: view.LogStorm, label: "onset"}}
	streams, sheds, share := streamSignal.chart(w, marks), shedSignal.chart(w, marks), shareSignal.chart(w, marks)
	seconds, tenths := chart{Title: arrivalTitles[second], window: w, marks: marks}, chart{Title: arrivalTitles[tenth], window: w, marks: marks}
	for i, s := range []*storm{before, after} {
		name := []string{"before", "after"}[i]
		streams.plot(streamSignal, name, name, s.history, s.Onset, s.until)
		if sheds.plot(shedSignal, name, name, s.history, s.Onset, s.until) {
			sheds.summarise(s.shedPeak())
		}
		seconds.plotArrivals(s, second, name, name)
		tenths.plotArrivals(s, tenth, name, name)
		share.plot(shareSignal, name, name, s.history, s.Onset, s.until)
	}
	return []chart{streams, sheds, seconds, tenths, share}
}

var arrivalTitles = map[observe.Millis]string{second: arrivalSignal.title, tenth: "Arrivals per 100ms"}

// summarise labels the latest trace with the storm's own peak. The chart also shows some time around the storm.
func (c *chart) summarise(peak measure) {
	if n := len(c.Traces); n > 0 && peak.known {
		c.Traces[n-1].Summary = "peak " + peak.text
	}
}

// plotArrivals draws the series that the storm's peak was taken from.
func (c *chart) plotArrivals(s *storm, span observe.Millis, name, class string) {
	switch a := s.arrivals; {
	case s.timed(span):
		c.plotCounts(name, class, rolling(a.First, a.Retries, span/a.Bin), a.Bin, span)
	case span == second && c.plot(arrivalSignal, name, class, s.history, s.Onset, s.until):
		c.summarise(s.arrivalPeak())
	}
}

// plotCounts adds a count for each bin after the onset. Where bins share a column, the highest is drawn.
func (c *chart) plotCounts(name, class string, counts []int, bin, span observe.Millis) {
	summary := "peak " + model.Count(slices.Max(counts))
	counts = counts[:min(len(counts), int(c.window.to/bin.Duration())+1)]
	perColumn := (len(counts) + columns - 1) / columns
	var heights []float64
	for column := range slices.Chunk(counts, perColumn) {
		heights = append(heights, float64(slices.Max(column)))
	}
	if span == second {
		summary += "/s"
	}
	to := min(c.window.to, time.Duration(len(counts))*bin.Duration())
	c.Traces = append(c.Traces, trace{Name: name, Class: class, Summary: summary, low: heights, high: heights, to: to})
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
