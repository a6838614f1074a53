package ui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"stormwatch/model"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// instancesDocument lists the servers and proxies, and then the sources that they are read through.
func instancesDocument(s *view.Snapshot, width int) document {
	width -= margins
	doc := document{title: panelTitle("i", "Instances and sources")}
	if h := s.Health; h != nil {
		doc.notes = []line{text(styleIf(h.Failed > 0, bad), model.Count(h.Failed)).and(muted, " of "+model.CountOf(h.Checks, "health check")+" failed")}
	}
	// Whatever is down comes first, where a long list cannot push it out of sight.
	instances, sources := instanceLines(downFirst(s.Instances, func(in view.Instance) bool { return in.Up }), width),
		sourceLines(downFirst(s.Sources, func(s view.Source) bool { return s.Up }), width)
	if slices.ContainsFunc(s.Sources, func(s view.Source) bool { return !s.Up }) {
		instances, sources = sources, instances
	}
	if len(instances) > 0 && len(sources) > 0 {
		instances = append(instances, nil)
	}
	doc.lines = slices.Concat(instances, sources)
	if len(doc.lines) == 0 {
		doc.lines = wrap(width, nil, muted, "No source has been read yet.")
	}
	return doc
}

func downFirst[T any](list []T, up func(T) bool) []T {
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(list), up),
		slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !up(item) }))
}

func instanceLines(instances []view.Instance, width int) []line {
	if len(instances) == 0 {
		return nil
	}
	t := table{columns: []column{
		{name: "  instance"}, {name: "layer", spare: 7}, {name: "streams", right: true}, {name: "cap", right: true, spare: 2},
		{name: "", spare: 8}, {name: "shed", right: true, least: 5, spare: 1}, {name: "version", spare: 3},
		{name: "uptime", right: true, spare: 4}, {name: "restarts", right: true, spare: 5}, {name: "age", right: true, least: 5, spare: 6},
	}}
	for _, in := range instances {
		load := capStyle(in.Active, in.Cap)
		t.rows = append(t.rows, []span{
			upSpan(in.Up, in.Name), {in.Layer, muted}, known(count(in.Active), load), known(count(in.Cap), normal),
			{fillBar(in.Active, in.Cap), cmp.Or(load, accent)},
			known(rate(in.ShedPerSecond), styleIf(positive(in.ShedPerSecond), bad)), known(in.Version, normal),
			known(elapsed(in.Uptime), normal), {strconv.Itoa(in.Restarts), styleIf(in.Restarts > 0, warn)}, {in.Age.String(), muted},
		})
	}
	rows := t.lines(width)
	lines := slices.Clip(rows[:1])
	for i, in := range instances {
		lines = append(append(lines, rows[i+1]), remark(width, bad, in.Error)...)
	}
	return lines
}

// fillBar draws a part of a whole, such as an instance's streams against its cap.
func fillBar(part, whole *int64) string {
	const width = 8
	if part == nil || whole == nil || *whole <= 0 {
		return ""
	}
	filled := clamp(int(*part*width / *whole), int(max(0, min(*part, 1))), width)
	return strings.Repeat("■", filled) + strings.Repeat("·", width-filled)
}

func sourceLines(sources []view.Source, width int) []line {
	if len(sources) == 0 {
		return nil
	}
	t := table{columns: []column{{name: "  source"}, {name: "state"}, {name: "answered", right: true, spare: 1}}}
	for _, s := range sources {
		state, answered := span{"up", normal}, "never"
		if !s.Up {
			state = span{"down", bad}
		}
		if s.Age != nil {
			answered = s.Age.String() + " ago"
		}
		t.rows = append(t.rows, []span{upSpan(s.Up, s.Name), state, {answered, muted}})
	}
	rows := t.lines(width)
	lines := slices.Clip(rows[:1])
	for i, s := range sources {
		lines = append(lines, rows[i+1])
		lines = append(lines, remark(width, bad, s.Error)...)
		lines = append(lines, remark(width, warn, s.Warning)...)
	}
	return lines
}

func upSpan(up bool, name string) span {
	if up {
		return span{"  " + name, normal}
	}
	return span{themes.GlyphBad + " " + name, bad}
}

// known is a table's cell for a figure that may not be known.
func known(value string, in style) span {
	if value == "" {
		return span{absent, muted}
	}
	return span{value, in}
}

// remark is an indented note under a row, if there is one.
func remark(width int, in style, note string) []line {
	if note == "" {
		return nil
	}
	return wrap(width, text(normal, "    "), in, note)
}
