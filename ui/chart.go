package ui

import (
	"math"
	"strings"

	"github.com/guptarohit/asciigraph"

	"stormwatch/model/view"
)

// plot draws one value in each column as a line, with a gap wherever nothing was measured.
func (s scale) plot(c canvas, values []float64, in style) {
	if len(values) == 0 || s.rows < 2 {
		return
	}
	// asciigraph draws the step between two values in one column, so the first is given twice. It gets
	// whole rows rather than values, and so has nothing to round or interpolate.
	levels := []float64{s.level(values[0])}
	for _, v := range values {
		levels = append(levels, s.level(v))
	}
	drawn := asciigraph.Plot(levels, asciigraph.Height(s.rows-1), asciigraph.Offset(1),
		asciigraph.LowerBound(0), asciigraph.UpperBound(float64(s.rows-1)),
		asciigraph.YAxisValueFormatter(func(float64) string { return "" }))
	for y, row := range strings.Split(drawn, "\n") {
		x := -1 // its axis is left out
		for i, r := range row {
			if r != ' ' {
				c.set(x, y, row[i:i+len(string(r))], in)
			}
			x++
		}
	}
}

// plotRange draws a level with both its extremes in each column, and returns the values that the line follows.
func (s scale) plotRange(c canvas, points []view.Point, in style) []float64 {
	values := extremes(points)
	s.plot(c, values, in)
	for x, p := range points {
		if measured(p.ActiveHigh) && measured(p.ActiveLow) {
			for y := s.y(p.ActiveHigh); y <= s.y(p.ActiveLow); y++ {
				c.underlay(x, y, "│", in)
			}
		}
	}
	return values
}

// restyle changes the style of what is drawn in one column.
func restyle(c canvas, x int, in style) {
	for y := range c.height {
		if cell := &c.row(y)[x]; *cell != blank {
			cell.style = in
		}
	}
}

// shade fills the space under a plotted line.
func (s scale) shade(c canvas, values []float64, in style) {
	for x, v := range values {
		if measured(v) {
			for y := s.y(v) + 1; y < s.rows; y++ {
				c.underlay(x, y, "░", in)
			}
		}
	}
}

var eighths = [...]string{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}

// bars draws one value in each column, to an eighth of a row. Anything above zero shows, and only the
// top value itself fills a column.
func bars(c canvas, values []float64, top float64, in style) {
	full := 8 * c.height
	for x, v := range values {
		switch {
		case !measured(v):
		case v <= 0:
			c.set(x, c.height-1, "_", faint)
		default:
			left := clamp(int(v/top*float64(full)), 1, full)
			for y := c.height - 1; left > 0; y, left = y-1, left-8 {
				c.set(x, y, eighths[min(left, 8)], in)
			}
		}
	}
}

func measured(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// highest returns the greatest measured value, and whether there is one.
func highest(series ...[]float64) (top float64, found bool) {
	for _, values := range series {
		for _, v := range values {
			if measured(v) {
				top, found = max(top, v), true
			}
		}
	}
	return top, found
}

// axis writes evenly spaced labels into the border below a plot. name labels a share of its width.
func axis(border canvas, parts int, name func(part int) string) {
	for part := range parts + 1 {
		label := padded(text(muted, name(part)))
		x := border.width*part/parts - label.width()/2
		border.write(clamp(x, 0, border.width-label.width()), 0, label)
	}
}

// below returns the row of a box's border that lies under a plot within it.
func below(box, plot canvas) canvas {
	return box.part(plot.x-box.x-1, box.height-1, plot.width+2, 1)
}

// explain says in the middle of an empty panel why it is empty.
func explain(c canvas, why string) {
	lines := wrap(min(c.width, 60), nil, muted, why)
	for i, l := range lines {
		c.write((c.width-l.width())/2, max(0, c.height-len(lines))/2+i, l)
	}
}
