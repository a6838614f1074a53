package ui

import (
	"math"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// histogram is one row of the arrivals panel. They lie one above another, so that first attempts and
// retries are told apart by place and not by color alone.
type histogram struct {
	name   string
	counts []int
	bin    observe.Millis
	// top is the highest count on its scale.
	top   int
	style style
}

// drawArrivals shows the latest storm's attempts from its onset on, above those of the storm before.
func (d *dashboard) drawArrivals(c canvas) {
	a := d.shown.Arrivals
	inside := c.box(faint, panelTitle("3", "Arrivals"), arrivalNotes(a)...)
	if len(a.First) == 0 && len(d.shown.EarlierArrivals.First) == 0 {
		explain(inside, d.whyNoArrivals())
		return
	}
	histograms := arrivalHistograms(a, d.shown.EarlierArrivals)
	histograms = histograms[:min(len(histograms), inside.height)]
	var longest time.Duration
	for _, h := range histograms {
		longest = max(longest, h.bin.Duration()*time.Duration(len(h.counts)))
	}
	length := roundLength(longest)
	rest := inside
	for i, h := range histograms {
		var area canvas
		left := len(histograms) - i
		area, rest = rest.splitTop((rest.height + left - 1) / left)
		h.draw(area, length, h.bin != a.Bin)
	}
	_, plot := inside.splitLeft(gutter)
	parts := 2
	if plot.width >= 60 {
		parts = 4
	}
	axis(below(c, plot), parts, func(part int) string {
		if part == 0 {
			return "onset"
		}
		return "+" + briefSpan(length*time.Duration(part)/time.Duration(parts))
	})
}

// awaitsArrivals reports whether the panel has nothing to draw.
func (d *dashboard) awaitsArrivals() bool {
	s := d.shown
	return len(s.Arrivals.First)+len(s.EarlierArrivals.First) == 0
}

func arrivalNotes(a view.Arrivals) []line {
	if a.Source == "" {
		return nil
	}
	return []line{text(muted, a.Bin.String()+" bins"), text(muted, string(a.Source)), text(muted, "busiest bin per column")}
}

func (d *dashboard) whyNoArrivals() string {
	switch s := d.shown; {
	case s.Arrivals.Source == "":
		return whyEmpty(s, view.Origin{}, "--accepted")
	case s.Storm != nil:
		return "Nobody has arrived since the storm began."
	case d.can(observe.ActionDrop):
		return "No storm yet. Press d to drop streams and see how they come back."
	default:
		return "No storm yet. Reconnects are drawn here from the moment one begins."
	}
}

func arrivalHistograms(latest, earlier view.Arrivals) []histogram {
	top := max(busiest(latest.First), busiest(latest.Retries))
	histograms := []histogram{{"all", latest.First, latest.Bin, top, accent}}
	if latest.Source == view.FromClients {
		histograms[0].name = "first"
		histograms = append(histograms, histogram{"retry", latest.Retries, latest.Bin, top, second})
	}
	if len(earlier.First) > 0 {
		all := make([]int, len(earlier.First))
		copy(all, earlier.Retries)
		for i, n := range earlier.First {
			all[i] += n
		}
		histograms = append(histograms, histogram{"prev", all, earlier.Bin, busiest(all), muted})
	}
	return histograms
}

func busiest(counts []int) (top int) {
	for _, n := range counts {
		top = max(top, n)
	}
	return top
}

func (h histogram) draw(c canvas, length time.Duration, ownBin bool) {
	labels, plot := c.splitLeft(gutter)
	top := roundTop(float64(h.top))
	bars(plot, h.columns(length, plot.width), top, h.style)
	if c.height > 1 {
		labels.writeRight(0, text(muted, brief(top)+" "))
	}
	labels.writeRight(c.height-1, text(h.style, h.name+" "))
	if ownBin {
		plot.writeRight(0, text(muted, " "+h.bin.String()+" bins"))
	}
}

// columns spreads the bins over a plot. A column that holds several shows the busiest.
func (h histogram) columns(length time.Duration, width int) []float64 {
	values := make([]float64, width)
	for x := range values {
		values[x] = math.NaN()
	}
	column := func(bin int) int { return int(h.bin.Duration() * time.Duration(bin*width) / length) }
	for bin, n := range h.counts {
		for x := column(bin); x < min(width, max(column(bin)+1, column(bin+1))); x++ {
			if !(values[x] > float64(n)) {
				values[x] = float64(n)
			}
		}
	}
	return values
}

// roundLength is the length of the time axis. It grows in steps, so the bars stand still between them.
func roundLength(needed time.Duration) time.Duration {
	for _, seconds := range []int{4, 8, 12, 16, 20, 32, 40, 60, 80} {
		if length := time.Duration(seconds) * time.Second; needed <= length {
			return length
		}
	}
	length := 2 * time.Minute
	for length < needed {
		length *= 2
	}
	return length
}
