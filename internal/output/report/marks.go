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

// deploySteps tells the entry that begins a deploy from the many that follow it.
type deploySteps struct{ last time.Time }

// continued takes each entry of a log in turn.
func (d *deploySteps) continued(entry view.LogEntry) bool {
	const pause = 2 * time.Minute
	if entry.Kind != view.LogDeploy {
		return false
	}
	since := entry.At.Sub(d.last)
	d.last = entry.At
	return since < pause
}

func marksOf(log []view.LogEntry, w window) []mark {
	var marks []mark
	var deploy deploySteps
	for _, entry := range log {
		if deploy.continued(entry) {
			continue
		}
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
