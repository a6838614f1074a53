package report

import (
	"html/template"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts/chartdraw"

	"stormwatch/internal/output/internal/format"
)

// Shapes get a class and no colour, so that the page's style sheet can follow the reader's light or dark.
const (
	chartWidth, chartHeight = 460, 220
	fontPoints              = 9
	labelRow                = 13
)

// Margins are fixed, so that the time axes of neighbouring charts line up.
var chartMargins = chartdraw.Box{Top: 2*labelRow + 6, Left: 54, Right: 24, Bottom: 28, IsSet: true}

func classed(class string) chartdraw.Style {
	return chartdraw.Style{ClassName: class, FontStyle: chartdraw.FontStyle{FontSize: fontPoints}}
}

// SVG draws the chart, for the HTML template.
func (c chart) SVG() (template.HTML, error) {
	yTicks := c.valueTicks()
	x := &chartdraw.ContinuousRange{Min: c.window.from.Seconds(), Max: c.window.to.Seconds()}
	y := &chartdraw.ContinuousRange{Min: yTicks[0].Value, Max: yTicks[len(yTicks)-1].Value}
	drawing := chartdraw.Chart{
		Width: chartWidth, Height: chartHeight,
		Background:     chartdraw.Style{ClassName: "blank", Padding: chartMargins},
		Canvas:         classed("blank"),
		XAxis:          chartdraw.XAxis{Style: chartdraw.Hidden(), Range: x},
		YAxis:          chartdraw.YAxis{Style: chartdraw.Hidden(), Range: y},
		YAxisSecondary: chartdraw.YAxis{Style: chartdraw.Hidden()},
	}
	for _, tick := range yTicks[1:] {
		drawing.Series = append(drawing.Series, chartdraw.ContinuousSeries{
			Style: classed("grid"), XValues: []float64{x.Min, x.Max}, YValues: []float64{tick.Value, tick.Value},
		})
	}
	for _, t := range c.Traces {
		if t.Class != bandSignal.class {
			drawing.Series = append(drawing.Series, t.series(x.Max)...)
		}
	}
	drawing.Elements = []chartdraw.Renderable{func(r chartdraw.Renderer, box chartdraw.Box, defaults chartdraw.Style) {
		axis, hidden := classed("axis"), chartdraw.Hidden()
		chartdraw.XAxis{Style: axis, GridMajorStyle: hidden, GridMinorStyle: hidden}.Render(r, box, x, defaults, c.window.ticks())
		chartdraw.YAxis{
			AxisType: chartdraw.YAxisSecondary, Style: classed("scale"), Zero: chartdraw.GridLine{Style: hidden}, GridMajorStyle: hidden, GridMinorStyle: hidden,
		}.Render(r, box, y, defaults, yTicks)
		for _, t := range c.Traces {
			if t.Class == bandSignal.class {
				t.drawBand(r, box, x, y)
			}
		}
		drawMarks(r, box, x, defaults, c.marks)
	}}
	var svg strings.Builder
	err := drawing.Render(chartdraw.SVG, &svg)
	// The library escapes text. Inside HTML its namespaces are not needed, and would look like links.
	_, shapes, _ := strings.Cut(svg.String(), " viewBox=")
	return template.HTML("<svg viewBox=" + strings.ReplaceAll(shapes, "\n", "")), err
}

// edge is where a step begins, in seconds after the origin.
func (t trace) edge(i int) float64 {
	return t.from.Seconds() + (t.to-t.from).Seconds()*float64(i)/float64(len(t.low))
}

// drawBand fills the space between the low and the high of each stretch between gaps.
func (t trace) drawBand(r chartdraw.Renderer, box chartdraw.Box, x, y chartdraw.Range) {
	style := classed("trace " + t.Class)
	style.FillColor = chartdraw.ColorBlack
	at := func(i int, value float64) (int, int) {
		return box.Left + x.Translate(t.edge(i)), box.Bottom - y.Translate(value)
	}
	for from, to := 0, 0; from < len(t.low); from = to + 1 {
		for to = from; to < len(t.low) && !math.IsNaN(t.low[to]); {
			to++
		}
		if to == from {
			continue
		}
		style.WriteToRenderer(r)
		r.MoveTo(at(from, t.high[from]))
		for i := from; i < to; i++ {
			r.LineTo(at(i+1, t.high[i]))
		}
		for i := to - 1; i >= from; i-- {
			r.LineTo(at(i+1, t.low[i]))
		}
		r.LineTo(at(from, t.low[from]))
		r.Close()
		r.Fill()
	}
}

// series returns a line for each stretch between gaps.
func (t trace) series(right float64) []chartdraw.Series {
	var all []chartdraw.Series
	style := classed("trace " + t.Class)
	style.FillColor = chartdraw.ColorBlack // any colour asks for the area to be drawn
	line := chartdraw.ContinuousSeries{Style: style}
	edge := func(i int) float64 { return min(right, t.edge(i)) }
	for i, next := 0, 0; i < len(t.low); i = next {
		for next++; next < len(t.low) && t.low[next] == t.low[i] && t.high[next] == t.high[i]; {
			next++
		}
		if math.IsNaN(t.low[i]) {
			continue
		}
		// Of a step's two extremes, the one nearer to where the line stands comes first.
		first, second := t.low[i], t.high[i]
		if n := len(line.YValues); n > 0 && line.YValues[n-1] > (first+second)/2 {
			first, second = second, first
		}
		line.XValues, line.YValues = append(line.XValues, edge(i), edge(next)), append(line.YValues, first, second)
		if next == len(t.low) || math.IsNaN(t.low[next]) {
			all, line = append(all, line), chartdraw.ContinuousSeries{Style: style}
		}
	}
	return all
}

func (c chart) valueTicks() []chartdraw.Tick {
	bottom, top, unit := c.bottom(), c.top(), ""
	if top == bottom || !c.fractional {
		top = max(top, 1)
	}
	step := format.RoundUp(max(top/5-bottom/5, 1e-12))
	if !c.fractional {
		step = max(step, 1)
	}
	if c.percent {
		step, unit = 25, "%"
	}
	var ticks []chartdraw.Tick
	for i := math.Floor(bottom / step); len(ticks) < 2 || (i-1)*step < top; i++ {
		value := i * step
		label := format.Number(value) + unit
		if top-bottom >= 1e5 {
			label = strings.ReplaceAll(humanize.SI(value, ""), " ", "")
		}
		ticks = append(ticks, chartdraw.Tick{Value: value, Label: label})
	}
	return ticks
}

func (w window) ticks() []chartdraw.Tick {
	most := 8
	if w.clock && w.to-w.from < 3*day {
		most = 5 // its labels are wider
	}
	step := format.TimeStep(w.to-w.from, most)
	first := w.from.Truncate(step)
	if w.clock {
		first = w.origin.Add(step - 1).Truncate(step).Sub(w.origin)
	}
	var ticks []chartdraw.Tick
	for at := first; at <= w.to && at >= first; at += step {
		label := format.Tick(at.Abs())
		switch {
		case w.clock && w.origin.Add(at).Unix()%86400 == 0:
			label = w.origin.Add(at).UTC().Format("Jan 2")
		case w.clock && step >= time.Minute:
			label = w.origin.Add(at).UTC().Format("15:04")
		case w.clock:
			label = clock(w.origin.Add(at))
		case at == 0:
			label = "0"
		case at < 0:
			label = "-" + label
		}
		ticks = append(ticks, chartdraw.Tick{Value: at.Seconds(), Label: label})
	}
	return ticks
}

// drawMarks draws a line for each mark, and its label in the first of two rows above the plot that has room.
func drawMarks(r chartdraw.Renderer, box chartdraw.Box, x chartdraw.Range, defaults chartdraw.Style, marks []mark) {
	type label struct {
		text             string
		style            chartdraw.Style
		row, left, right int
	}
	var labels []label
	baseline := func(row int) int { return box.Top - 5 - row*labelRow }
	for _, m := range marks {
		l := label{text: m.label, style: classed("mark " + string(m.kind)).InheritFrom(defaults)}
		at, top := box.Left+x.Translate(m.at.Seconds()), box.Top
		width := chartdraw.Draw.MeasureText(r, l.text, l.style).Width() * 9 / 8 // the reader's font may be wider
		l.left = min(at+3, chartWidth-width)
		l.right = l.left + width + 4
		overlaps := func(other label) bool { return other.row == l.row && l.left < other.right && other.left < l.right }
		for l.row < 2 && slices.ContainsFunc(labels, overlaps) {
			l.row++
		}
		if l.row < 2 {
			labels, top = append(labels, l), baseline(l.row)-labelRow+4
		}
		l.style.WriteToRenderer(r)
		r.MoveTo(at, top)
		r.LineTo(at, box.Bottom)
		r.Stroke()
	}
	for _, l := range labels { // last, so that no line strikes one through
		chartdraw.Draw.Text(r, l.text, l.left, baseline(l.row), l.style)
	}
}
