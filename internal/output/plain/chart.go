package plain

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/output/internal/format"
)

// Chart is one series over time, drawn as text.
type Chart struct {
	Title string
	// Values lie at equal steps over Length. NaN is a gap.
	Values []float64
	// Over, unless nil, is a second series over the same time. It is drawn as dots, in front of the first.
	Over   []float64
	Length time.Duration
	// Width is that of the whole chart, and Height the most rows that its plot may take.
	Width, Height int
	// Dips makes a column keep the lowest of its values, in place of the highest.
	Dips bool
	// ASCII draws without block characters.
	ASCII bool
}

// String returns the title, the plot and the time axis, each line ending in a newline.
func (c Chart) String() string {
	var highest float64
	for _, v := range slices.Concat(c.Values, c.Over) {
		if v > highest && !math.IsInf(v, 0) {
			highest = v
		}
	}
	step := format.RoundUp(max(1, highest/float64(max(1, c.Height))))
	rows := max(1, int(math.Ceil(highest/step)))
	gutter := len(format.Number(step * float64(rows)))
	width := max(12, c.Width-gutter-2)
	columns, dots := c.columns(c.Values, width), c.columns(c.Over, width)
	blocks, edge, dot := []rune(" ▁▂▃▄▅▆▇█"), "│", '•'
	if c.ASCII {
		blocks, edge, dot = []rune(" __===###"), "|", 'o'
	}

	var b strings.Builder
	b.WriteString(c.Title + "\n")
	for row := rows - 1; row >= 0; row-- {
		cells := make([]rune, len(columns))
		for x, v := range columns {
			eighths := 0
			if v > 0 { // a trickle shows, and only a value that reaches a row's label fills it
				eighths = max(1, int(8*min(v, highest)/step))
			}
			cells[x] = blocks[min(8, max(0, eighths-8*row))]
			// Every other column keeps its bar whole, so that both series can be read.
			if x%2 == 0 && dots[x] >= 0 && max(0, int(math.Ceil(dots[x]/step))-1) == row {
				cells[x] = dot
			}
		}
		fmt.Fprintf(&b, "%*s %s%s\n", gutter, format.Number(step*float64(row+1)), edge, strings.TrimRight(string(cells), " "))
	}
	fmt.Fprintf(&b, "%*s %s\n", gutter, "", c.timeAxis(len(columns)))
	return b.String()
}

func (c Chart) columns(values []float64, width int) []float64 {
	columns, n := make([]float64, width), len(values)
	for x := range columns {
		columns[x] = math.NaN()
		from := x * n / width
		for _, v := range values[from:min(n, max(from+1, (x+1)*n/width))] {
			if !math.IsNaN(v) && (math.IsNaN(columns[x]) || (v < columns[x]) == c.Dips) {
				columns[x] = v
			}
		}
	}
	return columns
}

// timeAxis starts each label under its own column.
func (c Chart) timeAxis(width int) string {
	const labelRoom = 10
	axis, step := " 0", format.TimeStep(c.Length, max(1, width/labelRoom))
	for at := step; at < c.Length; at += step {
		label := format.Tick(at)
		if x := 1 + int(float64(width)*float64(at)/float64(c.Length)); x > len(axis) && x+len(label) <= width+1 {
			axis += strings.Repeat(" ", x-len(axis)) + label
		}
	}
	return axis
}
