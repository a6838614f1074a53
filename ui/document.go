package ui

import (
	"fmt"

	"stormwatch/model"
)

// document is a page of text that scrolls.
type document struct {
	title line
	notes []line
	lines []line
	// current is the line to keep in sight where the document cannot be scrolled by hand.
	current int
}

// margins is the width that a box takes from the text inside it.
const margins = 4

// document lays out a page of text for a box of the given width.
func (d *dashboard) document(p page, width int) document {
	switch p {
	case clientPage:
		return d.clientDocument(width)
	case groupsPage:
		return d.groupsDocument(width)
	case instancesPage:
		return instancesDocument(d.shown, width)
	case findingsPage:
		return d.findingsDocument(width, true)
	case eventsPage:
		return d.eventsDocument(width, len(d.shown.Log))
	case drillPage:
		return drillDocument(d.shown, width)
	case helpPage:
		return d.helpDocument(width)
	default:
		return document{}
	}
}

func (doc document) draw(c canvas, scroll int) {
	inside := c.box(faint, doc.title, doc.notes...)
	scroll = clamp(scroll, 0, len(doc.lines)-inside.height)
	inside.writeLines(doc.lines[scroll:])
	if len(doc.lines) > inside.height {
		c.footnote(shownRange(scroll, inside.height, len(doc.lines)))
	}
}

func shownRange(skipped, shown, all int) line {
	return text(muted, fmt.Sprintf("%s–%s of %s", model.Count(skipped+1), model.Count(skipped+shown), model.Count(all)))
}

// move takes the selection of the client table, or a page of text, up or down by some rows.
func (d *dashboard) move(by int) {
	if d.page == clientsPage {
		d.clients.move(by, d.pageRows()-1)
		return
	}
	last := len(d.document(d.page, d.width).lines) - d.pageRows()
	if d.page == besidePage {
		last = len(d.shown.Beside) - d.besideRoom()
	}
	d.scroll = clamp(min(d.scroll, last)+by, 0, last)
}
