package ui

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// span is text in one style, and line a row of them.
type (
	span struct {
		text  string
		style style
	}
	line []span
)

const (
	dot = " · "
	gap = "  "
	// absent stands in a table for a figure that is not known.
	absent = "–"
	// unbounded is a width that any line fits.
	unbounded = 1 << 16
)

// text makes a line of one span. An empty string makes no line at all, which [fit] passes over.
func text(in style, s string) line {
	if s == "" {
		return nil
	}
	return line{{s, in}}
}

func (l line) and(in style, s string) line { return append(slices.Clip(l), span{s, in}) }

func (l line) width() (n int) {
	for _, s := range l {
		n += ansi.StringWidth(s.text)
	}
	return n
}

func padded(l line) line { return slices.Concat(text(normal, " "), l, text(normal, " ")) }

// labelled is a label with its value. It is no line at all when there is no value.
func labelled(label, value string) line {
	if value == "" {
		return nil
	}
	return line{{label + " ", muted}, {value, normal}}
}

// fit joins parts, the most important first, and stops at one that would pass the width.
func fit(width int, separator string, parts ...line) line {
	var joined line
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		if len(joined) > 0 {
			part = slices.Concat(text(faint, separator), part)
		}
		if width -= part.width(); width < 0 {
			break
		}
		joined = append(joined, part...)
	}
	return joined
}

// flow joins parts into as many lines as they need.
func flow(width int, parts ...line) []line {
	var lines []line
	for _, part := range parts {
		switch last := len(lines) - 1; {
		case len(part) == 0:
		case last >= 0 && lines[last].width()+len(gap)+part.width() <= width:
			lines[last] = append(lines[last].and(normal, gap), part...)
		default:
			lines = append(lines, part)
		}
	}
	return lines
}

// wrap breaks prose into lines. The first starts with lead, and the rest are indented to match.
func wrap(width int, lead line, in style, prose string) []line {
	var lines []line
	indent := lead.width()
	room := max(1, width-indent)
	if len(prose) <= room {
		return []line{lead.and(in, prose)}
	}
	// ansi.Wrap also breaks after a hyphen, which would tear a flag such as --probe in two.
	const keep = "\u2011"
	for part := range strings.SplitSeq(ansi.Wrap(strings.ReplaceAll(prose, "-", keep), room, ""), "\n") {
		lines = append(lines, lead.and(in, strings.ReplaceAll(part, keep, "-")))
		lead = text(normal, strings.Repeat(" ", indent))
	}
	return lines
}

// count and rate format a figure, or return "" for one that is not known.
func count(n *int64) string {
	if n == nil {
		return ""
	}
	return model.Count(*n)
}

func rate(perSecond *float64) string {
	if perSecond == nil {
		return ""
	}
	return model.PerSecond(*perSecond)
}

func elapsed(m *observe.Millis) string {
	if m == nil {
		return ""
	}
	return m.String()
}

// brief formats a number for an axis in at most five columns: 0.5, 950, 2.4k, 120k, 1.5M, 2e-4.
func brief(n float64) string {
	unit := ""
	for _, larger := range []string{"k", "M", "G", "T"} {
		if math.Abs(math.Round(n)) < 1000 {
			break
		}
		n, unit = n/1000, larger
	}
	short := strconv.FormatFloat(n, 'g', 3, 64) + unit
	if len(short) >= gutter && math.Abs(n) < 1 {
		return strings.Replace(strconv.FormatFloat(n, 'e', 0, 64), "e-0", "e-", 1)
	}
	return short
}

// briefSpan formats a round length of time: 30s, 1m30s, 5m, 1h, 2d.
func briefSpan(d time.Duration) string {
	if d > day && d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func clock(t time.Time) string { return t.UTC().Format(time.TimeOnly) }

// stamp gives the date too, of a time that is not on the same day as now.
func stamp(t, now time.Time) string {
	if t.Truncate(day).Equal(now.Truncate(day)) {
		return clock(t)
	}
	return t.UTC().Format("Jan 2 ") + clock(t)
}
