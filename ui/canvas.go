package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stormwatch/themes"
)

// cell is one column of one row. The column after a wide character has no glyph.
type cell struct {
	glyph string
	style style
}

var blank = cell{glyph: " "}

// canvas is a rectangle of a frame's cells. Whatever is drawn past its edges is left out, so no panel
// can spill into another and no frame can outgrow the terminal.
type canvas struct {
	cells         []cell
	stride        int
	x, y          int
	width, height int
}

// resized returns a blank canvas that reuses c's memory.
func (c canvas) resized(width, height int) canvas {
	n := width * height
	c = canvas{cells: slices.Grow(c.cells[:0], n)[:n], stride: width, width: width, height: height}
	for i := range c.cells {
		c.cells[i] = blank
	}
	return c
}

func (c canvas) row(y int) []cell {
	start := (c.y+y)*c.stride + c.x
	return c.cells[start : start+c.width]
}

func (c canvas) clear() {
	for y := range c.height {
		for x := range c.width {
			c.set(x, y, blank.glyph, normal)
		}
	}
}

// part returns a rectangle within c, cut to fit.
func (c canvas) part(x, y, width, height int) canvas {
	x, y = clamp(x, 0, c.width), clamp(y, 0, c.height)
	c.x, c.y, c.width, c.height = c.x+x, c.y+y, clamp(width, 0, c.width-x), clamp(height, 0, c.height-y)
	return c
}

// splitTop cuts c below its first rows.
func (c canvas) splitTop(rows int) (top, rest canvas) {
	return c.part(0, 0, c.width, rows), c.part(0, rows, c.width, c.height)
}

// splitLeft cuts c after its first columns.
func (c canvas) splitLeft(columns int) (left, rest canvas) {
	return c.part(0, 0, columns, c.height), c.part(columns, 0, c.width, c.height)
}

// tile returns the i-th of columns × rows equal parts, counted row by row.
func (c canvas) tile(i, columns, rows int) canvas {
	column, row := i%columns, i/columns
	x, y := c.width*column/columns, c.height*row/rows
	return c.part(x, y, c.width*(column+1)/columns-x, c.height*(row+1)/rows-y)
}

func (c canvas) holds(x, y int) bool { return x >= 0 && x < c.width && y >= 0 && y < c.height }

func (c canvas) set(x, y int, glyph string, in style) {
	if !c.holds(x, y) {
		return
	}
	i := (c.y+y)*c.stride + c.x + x
	// Half of a wide character cannot be shown, and would shift the rest of the row.
	if glyph != "" && c.cells[i].glyph == "" && i > 0 {
		c.cells[i-1] = blank
	}
	if i+1 < len(c.cells) && c.cells[i+1].glyph == "" {
		c.cells[i+1] = blank
	}
	c.cells[i] = cell{glyph, in}
}

// underlay draws a glyph only where nothing else is.
func (c canvas) underlay(x, y int, glyph string, in style) {
	if c.holds(x, y) && c.row(y)[x].glyph == blank.glyph {
		c.set(x, y, glyph, in)
	}
}

// write draws a line from x on. One that is too long ends in an ellipsis.
func (c canvas) write(x, y int, l line) {
	for _, s := range l {
		for text := s.text; text != ""; {
			glyph, width := firstGlyph(text)
			text = text[len(glyph):]
			if x+width > c.width {
				c.set(c.width-1, y, "…", s.style)
				return
			}
			for i := range width {
				c.set(x+i, y, glyph, s.style)
				glyph = ""
			}
			x += width
		}
	}
}

func (c canvas) writeRight(y int, l line) { c.write(max(0, c.width-l.width()), y, l) }

func (c canvas) writeLines(lines []line) {
	for y, l := range lines[:min(len(lines), c.height)] {
		c.write(0, y, l)
	}
}

func firstGlyph(text string) (glyph string, width int) {
	if text[0] >= ' ' && text[0] <= '~' && (len(text) == 1 || text[1] <= '~') {
		return text[:1], 1
	}
	return ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
}

// box draws a border with a title, and as many of the notes as fit. It returns the inside.
func (c canvas) box(border style, title line, notes ...line) canvas {
	right, bottom := c.width-1, c.height-1
	for x := 1; x < right; x++ {
		c.set(x, 0, "─", border)
		c.set(x, bottom, "─", border)
	}
	for y := 1; y < bottom; y++ {
		c.set(0, y, "│", border)
		c.set(right, y, "│", border)
	}
	c.set(0, 0, "╭", border)
	c.set(right, 0, "╮", border)
	c.set(0, bottom, "╰", border)
	c.set(right, bottom, "╯", border)
	top := c.part(1, 0, c.width-2, 1)
	top.write(0, 0, padded(title))
	if note := fit(top.width-title.width()-4, dot, notes...); len(note) > 0 {
		top.writeRight(0, padded(note))
	}
	return c.part(2, 1, c.width-4, c.height-2)
}

// footnote writes as many of the notes as fit into the bottom border of a box.
func (c canvas) footnote(notes ...line) {
	if note := fit(c.width-4, dot, notes...); len(note) > 0 {
		c.part(1, c.height-1, c.width-2, 1).writeRight(0, padded(note))
	}
}

// render turns the cells into text for the terminal.
func (c canvas) render(p *palette, ascii bool) string {
	var b strings.Builder
	b.Grow(3 * len(c.cells))
	for y := range c.height {
		if y > 0 {
			b.WriteByte('\n')
		}
		row := c.row(y)
		for len(row) > 0 && row[len(row)-1] == blank {
			row = row[:len(row)-1]
		}
		current := normal
		for _, cell := range row {
			if cell.style != current {
				b.WriteString(p[current].close)
				b.WriteString(p[cell.style].open)
				current = cell.style
			}
			if ascii {
				cell.glyph = themes.ASCII(cell.glyph)
			}
			b.WriteString(cell.glyph)
		}
		b.WriteString(p[current].close)
	}
	return b.String()
}

// clamp keeps n within low and high. Where they cross, low wins.
func clamp(n, low, high int) int { return max(low, min(n, high)) }
