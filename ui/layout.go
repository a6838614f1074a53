package ui

import "slices"

// The least room in which a panel is worth drawing.
const (
	panelWidth  = 36
	panelHeight = 6
)

func (d *dashboard) draw(screen canvas) {
	top, rest := screen.splitTop(d.topRows())
	d.drawHeader(top.part(0, 0, top.width, 1))
	d.drawState(top.part(0, 1, top.width, 1))
	if top.height > 2 {
		d.drawFigures(top.part(0, top.height-2, top.width, 2))
	}
	if top.height > 4 && flowsExplain(d.shown) {
		top.write(2, 2, flowLine(d.shown, top.width-2))
	}
	body, keys := rest.splitTop(rest.height - 1)
	d.drawPage(body)
	// Bubble Tea erases the last cell of a frame that has become lower, so that cell stays empty.
	d.drawFooter(keys.part(0, 0, keys.width-1, 1))
	if d.dialog != nil {
		d.dialog.draw(screen, d.latest)
	}
}

// topRows counts the rows above a page. The headline numbers give way where a page needs their room.
func (d *dashboard) topRows() int {
	switch {
	case d.roomy():
		return 5
	case d.page == overviewPage, d.page != helpPage && d.height >= 16:
		return 4
	}
	return 2
}

// pageRows counts the rows inside the border of a page.
func (d *dashboard) pageRows() int { return max(1, d.height-d.topRows()-3) }

func (d *dashboard) drawPage(c canvas) {
	switch d.page {
	case overviewPage:
		d.drawOverview(c)
	case streamsPage:
		d.drawStreams(c)
	case shedPage:
		d.drawShed(c)
	case arrivalsPage:
		d.drawArrivals(c)
	case convergencePage:
		d.drawConvergence(c)
	case besidePage:
		d.drawBesidePage(c)
	case clientsPage:
		d.drawClients(c)
	default:
		d.document(d.page, c.width).draw(c, d.scroll)
	}
}

// roomy reports whether the overview has room for tables below its panels.
func (d *dashboard) roomy() bool { return d.width >= 110 && d.height >= 36 }

func (d *dashboard) drawOverview(c canvas) {
	if d.roomy() {
		rows := c.height * 62 / 100 &^ 1
		switch panels := len(d.panels(6)); {
		case panels > 4:
			rows = c.height * 72 / 100 / 3 * 3
		case panels <= 2:
			rows = c.height * 45 / 100
		}
		panels, tables := c.splitTop(rows)
		d.drawPanels(panels)
		d.drawTables(tables)
		return
	}
	c = d.drawDrillBand(c)
	rows := clamp((c.height-2*panelHeight)/3, 0, 4)
	if c.height > 3 && len(d.problems()) > 0 {
		rows = max(rows, 1)
	}
	rows = max(rows, min(d.bulletinRows(), c.height-2*panelHeight))
	rows += (c.height - rows) % 2 * min(1, rows) // an even height gives both rows of panels the same
	panels, rest := c.splitTop(c.height - rows)
	d.drawPanels(panels)
	rest.writeLines(d.bulletin(rest.width, rows))
}

// panels picks so many at most. One with nothing to show gives its place to one that the user asked for, or else to the instances.
func (d *dashboard) panels(most int) []func(canvas) {
	s := d.shown
	var asked []func(canvas)
	if len(s.Groups) > 0 {
		asked = append(asked, d.drawGroups)
	}
	for i := range s.Beside {
		asked = append(asked, func(c canvas) { d.drawBeside(c, i) })
	}
	converging := s.Clients.Total > 0 || s.Clients.Ambiguous != "" || tapAddress(s) != ""
	if charts := d.filledCharts(); !converging && len(charts) < 3 && len(asked)+len(s.Instances) > 0 {
		panels := slices.Concat(charts, asked)
		if len(s.Instances) > 0 && !d.roomy() && len(panels) < 4 {
			panels = append(panels, d.drawInstances)
		}
		return panels[:min(most, len(panels))]
	}
	panels := []func(canvas){d.drawStreams, d.drawShed, d.drawArrivals}
	if most < 4 {
		panels = []func(canvas){d.drawStreams, d.drawArrivals}
	}

	// An even number of panels keeps the charts to one width, and so to one time axis.
	switch {
	case converging:
		panels = append(panels, d.drawConvergence)
	case len(asked)%2 == 1:
	case len(s.Instances) > 0 && !d.roomy():
		asked = append(asked, d.drawInstances)
	case len(s.Instances) == 0 || len(asked) > 0:
		asked = append(asked, d.drawConvergence)
	}
	panels = append(panels, asked...)
	return panels[:min(most, len(panels))]
}

// filledCharts returns the streams, and those of the sheds and arrivals that have something to draw.
func (d *dashboard) filledCharts() []func(canvas) {
	charts := []func(canvas){d.drawStreams}
	if d.shown.Shed.Layer != "" {
		charts = append(charts, d.drawShed)
	}
	if !d.awaitsArrivals() {
		charts = append(charts, d.drawArrivals)
	}
	return charts
}

func (d *dashboard) drawInstances(c canvas) { instancesDocument(d.shown, c.width).draw(c, 0) }

// drawPanels draws as many of the panels as fit, or a sparkline for each.
func (d *dashboard) drawPanels(c canvas) {
	columns, rows := clamp(c.width/panelWidth, 1, 4), min(c.height/panelHeight, 4)
	if rows > 1 && columns > 1 {
		columns, rows = 2, 2
	}
	if d.roomy() {
		rows = 3
	}
	if columns*rows < 2 {
		d.drawSparklines(c)
		return
	}
	panels := d.panels(columns * rows)
	rows = (len(panels) + columns - 1) / columns
	for i, draw := range panels {
		if i == len(panels)-1 && i%columns == 0 { // alone in its row
			draw(c.tile(rows-1, 1, rows))
		} else {
			draw(c.tile(i, columns, rows))
		}
	}
}

// drawTables puts the drill, findings and clients on the left, and instances and events on the right.
func (d *dashboard) drawTables(c canvas) {
	left, right := c.splitLeft(c.width / 2)
	var stacked []document
	if d.shown.Drill != nil || d.shown.Verdict != nil {
		stacked = append(stacked, drillDocument(d.shown, left.width))
	}
	noClients := d.shown.Clients.Total+d.shown.Clients.Logged == 0
	if len(d.problems())+len(situation(d.shown)) > 0 || noClients {
		stacked = append(stacked, d.findingsDocument(left.width, false))
	}
	for i, doc := range stacked {
		rows := len(doc.lines) + 2
		switch {
		case i < len(stacked)-1:
			rows = min(rows, left.height-panelHeight)
		case left.height-rows < panelHeight || noClients: // no room for clients, or no need
			rows = left.height
		}
		var area canvas
		area, left = left.splitTop(rows)
		doc.draw(area, doc.current-area.height/2)
	}
	if left.height > 0 {
		d.drawClients(left)
	}

	instances := instancesDocument(d.shown, right.width)
	top, rest := right.splitTop(min(len(instances.lines)+2, right.height-5))
	instances.draw(top, 0)
	d.eventsDocument(rest.width, rest.height-2).draw(rest, 0)
}
