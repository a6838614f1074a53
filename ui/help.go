package ui

import (
	"stormwatch/model/view"
)

const (
	helpKeyWidth    = 10
	helpColumnWidth = 38
)

// helpDocument lists the key table in as many columns as fit. Keys that do nothing in this run are dimmed.
func (d *dashboard) helpDocument(width int) document {
	var groups [][]line
	group := ""
	for _, b := range d.keys {
		if b.group == "Replay" && d.Player == nil || b.group == "Act" && d.Player != nil {
			continue
		}
		if b.group != group {
			heading := text(bold, b.group)
			if b.group == "Act" && d.Actor == nil {
				heading = heading.and(muted, " (needs --allow-actions)")
			}
			group, groups = b.group, append(groups, []line{heading})
		}
		key, help := accent|bold, normal
		if b.refused(d) != "" {
			key, help = muted, muted
		}
		last := &groups[len(groups)-1]
		*last = append(*last, line{{align(b.label, helpKeyWidth, false), key}, {b.help, help}})
	}

	columns := make([][]line, clamp((width-margins)/helpColumnWidth, 1, 3))
	for _, lines := range append(groups, legend()) {
		shortest := &columns[0]
		for i := range columns {
			if len(columns[i]) < len(*shortest) {
				shortest = &columns[i]
			}
		}
		if len(*shortest) > 0 {
			*shortest = append(*shortest, nil)
		}
		*shortest = append(*shortest, lines...)
	}
	return document{title: panelTitle("?", "Help"), lines: sideBySide(columns)}
}

func legend() []line {
	entry := func(s span, meaning string) line {
		return line{{align(s.text, helpKeyWidth, false), s.style}, {meaning, normal}}
	}
	return []line{
		text(bold, "Signs"),
		entry(logSign(view.LogStorm), "a storm's onset"),
		entry(logSign(view.LogPublish), "a new version"),
		entry(logSign(view.LogRestart), "a restart"),
		entry(logSign(view.LogDeploy), "a deploy"),
		entry(logSign(view.LogMark), "your mark"),
		entry(span{capGlyph, warn}, "the cap"),
		entry(span{expectedGlyph, second | bold}, "expected streams"),
		entry(span{"≥", normal}, "some instances are unread"),
	}
}

func sideBySide(columns [][]line) []line {
	var lines []line
	for x, column := range columns {
		for y, l := range column {
			if y == len(lines) {
				lines = append(lines, nil)
			}
			lines[y] = append(lines[y].and(normal, align("", max(0, x*helpColumnWidth-lines[y].width()), false)), l...)
		}
	}
	return lines
}
