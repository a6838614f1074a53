package ui

import (
	"cmp"
	"slices"
	"strconv"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
)

type clientColumn struct {
	column
	order view.ClientColumn
	cell  func(view.Client) span
}

var clientColumns = []clientColumn{
	{column{name: "id"}, view.ByID, func(c view.Client) span { return span{c.ID, normal} }},
	{column{name: "cohort", spare: 7}, view.ByCohort, func(c view.Client) span { return known(c.Cohort, muted) }},
	{column{name: "transport", spare: 2}, view.ByTransport, transportSpan},
	{column{name: "status", least: 9}, view.ByStatus, func(c view.Client) span { return statusSpan(c.Status) }},
	{column{name: "ver", right: true, spare: 4}, view.ByVersion, func(c view.Client) span { return known(c.Version, normal) }},
	{column{name: "behind", right: true, spare: 1}, view.ByBehind, behindSpan},
	{column{name: "tries", right: true, spare: 6}, view.ByAttempts, func(c view.Client) span { return span{strconv.Itoa(c.Attempts), normal} }},
	{column{name: "retry", right: true, spare: 5}, view.ByNextRetry, func(c view.Client) span { return known(elapsed(c.NextRetry), normal) }},
	{column{name: "last error", spare: 3}, view.ByLastError, func(c view.Client) span { return span{c.LastError, muted} }},
}

func statusSpan(s view.Status) span {
	return span{string(s), cmp.Or(styleIf(s == view.Behind, warn), styleIf(s == view.Diverged, bad), styleIf(s == view.Unknown || s == view.Unversioned, muted))}
}

// transportSpan says how a client is connected or, where that would mislead, what is wrong with the connection.
func transportSpan(c view.Client) span {
	switch {
	case c.Pending > 0:
		return span{"pending " + c.Pending.String(), warn}
	case c.Streams > 1:
		return span{model.CountOf(c.Streams, "stream"), warn}
	case c.Silent > 0:
		return span{"silent " + c.Silent.String(), normal}
	}
	t := c.Transport
	return known(string(t), cmp.Or(styleIf(t == observe.Gone, bad), styleIf(t == observe.Streaming, muted)))
}

func behindSpan(c view.Client) span {
	if c.Status != view.Behind && c.Status != view.Diverged {
		return span{absent, muted}
	}
	return span{c.Behind.String(), normal}
}

func (d *dashboard) drawClients(c canvas) {
	t := &d.clients
	notes := []line{labelled("filter", model.Plain(t.query.Filter))}
	if d.shown.Clients.Delivered {
		notes = append(notes, text(warn, "delivered, not applied"))
	}
	inside := c.box(faint, panelTitle("c", "Clients"), notes...)
	if len(t.page.Rows) == 0 {
		explain(inside, d.whyNoRows())
		return
	}
	top := t.top(inside.height - 1)
	shown := t.page.Rows[top:clamp(top+inside.height-1, top, len(t.page.Rows))]
	lines := clientLines(shown, t.query, inside.width)
	if i := t.selected() - top; i >= 0 && i < len(shown) && d.page == clientsPage {
		for j := range lines[i+1] {
			lines[i+1][j].style = accent | badge
		}
		c.set(1, i+2, themes.GlyphCurrent, accent)
	}
	inside.writeLines(lines)
	c.footnote(shownRange(t.page.Offset+top, len(shown), t.page.Matched))
}

func (d *dashboard) whyNoRows() string {
	switch t := d.clients; {
	case d.shown.Clients.Total+d.shown.Clients.Logged == 0:
		return whyNoClients(d.shown)
	case t.query.Filter != "":
		return "No client matches. Esc clears the filter."
	default:
		return "Reading the clients…"
	}
}

func clientLines(clients []view.Client, query view.ClientQuery, width int) []line {
	var t table
	for _, c := range clientColumns {
		if c.sorted = c.order == query.Sort; c.sorted && query.Reverse {
			c.name += "↑"
		} else if c.sorted {
			c.name += "↓"
		}
		t.columns = append(t.columns, c.column)
	}
	for _, client := range clients {
		row := make([]span, len(clientColumns))
		for i, c := range clientColumns {
			row[i] = c.cell(client)
		}
		t.rows = append(t.rows, row)
	}
	return t.lines(width)
}

// openClient shows the history of the selected client, or of the first when none is.
func (d *dashboard) openClient() {
	t := &d.clients
	if t.selected() < 0 {
		t.move(1, d.pageRows()-1)
	}
	if t.selected() >= 0 {
		t.detail = nil
		d.open(clientPage)
	}
}

// clientDocument gives one client's state, and its own events with the newest first.
func (d *dashboard) clientDocument(width int) document {
	width -= margins
	doc := document{title: text(bold, "Client "+d.clients.query.Around)}
	c := d.clients.detail
	if c == nil {
		return doc
	}
	if c.ID == "" {
		doc.lines = wrap(width, nil, muted, "This client is no longer known.")
		return doc
	}
	status := line{statusSpan(c.Status)}
	if behind := behindSpan(c.Client); behind.text != absent {
		status = status.and(muted, " for ").and(normal, behind.text)
	}
	doc.lines = flow(width, status, line{transportSpan(c.Client)},
		labelled("version", c.Version), labelled("hash", c.Hash), labelled("cohort", c.Cohort),
		labelled("attempts", model.Count(c.Attempts)), labelled("next retry in", elapsed(c.NextRetry)), labelled("seen by", c.Source))
	if c.LastError != "" {
		doc.lines = append(doc.lines, wrap(width, text(muted, "last error "), normal, c.LastError)...)
	}
	doc.lines = append(doc.lines, nil)
	for i, moment := range slices.Backward(c.History) {
		pause := ""
		if i > 0 {
			pause = "+" + observe.ToMillis(moment.At.Sub(c.History[i-1].At)).String()
		}
		lead := text(muted, moment.At.UTC().Format("15:04:05.000 "))
		if width >= 50 {
			lead = lead.and(accent, align(pause, 7, true)+gap)
		}
		doc.lines = append(doc.lines, wrap(width, lead, normal, moment.Text)...)
	}
	if len(c.History) == 0 {
		doc.lines = append(doc.lines, wrap(width, nil, muted, "No attempts are known. A fleet or a tap reports them: add --probe.")...)
	}
	return doc
}
