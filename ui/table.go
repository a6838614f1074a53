package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// table lines up rows of text under headings.
type table struct {
	columns []column
	rows    [][]span
}

type column struct {
	name  string
	right bool
	// least keeps a column from changing its width with every frame.
	least int
	// spare ranks the columns that a narrow table can do without: the highest goes first, and 0 stays.
	spare int
	// sorted picks the heading out.
	sorted bool
}

// minTextWidth is the width that a column of long text is cut to before any column is given up for it.
const minTextWidth = 14

// lines returns the heading and then the rows.
func (t table) lines(width int) []line {
	widths := t.widths(width)
	heading := make([]span, len(t.columns))
	for i, c := range t.columns {
		heading[i] = span{c.name, muted}
		if c.sorted {
			heading[i].style = accent | bold
		}
	}
	lines := make([]line, 0, 1+len(t.rows))
	for _, row := range append([][]span{heading}, t.rows...) {
		l := make(line, 0, 2*len(row))
		for i, s := range row {
			if widths[i] == 0 {
				continue
			}
			if len(l) > 0 {
				l = append(l, span{gap, normal})
			}
			l = append(l, span{align(s.text, widths[i], t.columns[i].right), s.style})
		}
		lines = append(lines, l)
	}
	return lines
}

// widths shares out the room. A column that is left out gets none.
func (t table) widths(room int) []int {
	wanted, widths := make([]int, len(t.columns)), make([]int, len(t.columns))
	room += len(gap)
	whole := 0
	for i, c := range t.columns {
		wanted[i] = max(c.least, ansi.StringWidth(c.name))
		for _, row := range t.rows {
			wanted[i] = max(wanted[i], ansi.StringWidth(row[i].text))
		}
		whole += wanted[i] + len(gap)
	}
	cramped := whole > room
	for i := range t.columns {
		if cramped && t.idle(i) {
			wanted[i] = 0
		}
		if widths[i] = min(wanted[i], minTextWidth); widths[i] > 0 {
			room -= widths[i] + len(gap)
		}
	}
	for rank := len(t.columns); rank > 0 && room < 0; rank-- {
		i := slices.IndexFunc(t.columns, func(c column) bool { return c.spare == rank && !c.sorted })
		if i >= 0 && widths[i] > 0 {
			room, widths[i], wanted[i] = room+widths[i]+len(gap), 0, 0
		}
	}
	for grown := true; grown; {
		grown = false
		for i := range widths {
			if room > 0 && widths[i] < wanted[i] {
				widths[i], room, grown = widths[i]+1, room-1, true
			}
		}
	}
	return widths
}

// idle reports whether a column can be spared and has no figure in any row.
func (t table) idle(i int) bool {
	c := t.columns[i]
	return c.spare > 0 && !c.sorted && len(t.rows) > 0 && !slices.ContainsFunc(t.rows, func(row []span) bool { return row[i].text != absent })
}

func align(s string, width int, right bool) string {
	if ansi.StringWidth(s) > width {
		s = ansi.Truncate(s, width, "…")
	}
	padding := strings.Repeat(" ", width-ansi.StringWidth(s))
	if right {
		return padding + s
	}
	return s + padding
}
