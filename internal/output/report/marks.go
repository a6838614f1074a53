package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"stormwatch/model/view"
)

// mark is an event on a chart's time axis.
type mark struct {
	at    time.Duration
	kind  view.LogKind
	label string
}

// marked lists the events that charts show, those with the first claim to a label first.
var marked = []view.LogKind{view.LogStorm, view.LogMark, view.LogRecovered, view.LogDeploy, view.LogRestart, view.LogPublish}

func marksOf(log []view.LogEntry, w window) []mark {
	var marks []mark
	for _, entry := range log {
		m := mark{at: entry.At.Sub(w.origin), kind: entry.Kind, label: string(entry.Kind)}
		if m.at < w.from || m.at >= w.to || !slices.Contains(marked, m.kind) {
			continue
		}
		switch text := []rune(entry.Text); {
		case m.kind == view.LogStorm:
			m.label, _, _ = strings.Cut(entry.Text, ":")
		case m.kind == view.LogMark && len(text) > 18:
			m.label = string(text[:17]) + "…"
		case m.kind == view.LogMark:
			m.label = entry.Text
		}
		marks = append(marks, m)
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(slices.Index(marked, a.kind), slices.Index(marked, b.kind)) })
	return marks
}
