package ui

import (
	"slices"

	"stormwatch/model/view"
)

// eventsDocument lists up to limit entries of the log, the newest first.
func (d *dashboard) eventsDocument(width, limit int) document {
	doc := document{title: panelTitle("e", "Events"), notes: []line{text(muted, "newest first")}}
	log := d.shown.Log
	for _, entry := range slices.Backward(log[max(0, len(log)-limit):]) {
		doc.lines = append(doc.lines, wrap(width-margins, d.eventLead(entry), normal, entry.Text)...)
	}
	if len(log) == 0 {
		doc.lines = []line{text(muted, "Nothing has happened yet.")}
	}
	return doc
}

func (d *dashboard) eventLead(entry view.LogEntry) line {
	return line{{stamp(entry.At, d.shown.Time) + " ", muted}, logSign(entry.Kind), {" ", normal}}
}
