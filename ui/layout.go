package ui

import "stormwatch/model"

// The least room in which a panel is worth drawing.
const (
	panelWidth  = 36
	panelHeight = 6
)

func (d *dashboard) draw(screen canvas) {
	header, rest := screen.splitTop(1)
	d.drawHeader(header)
	state, rest := rest.splitTop(1)
	d.drawState(state)
	rest, keys := rest.splitTop(rest.height - 1)
	d.drawFooter(keys)
	if d.showsFigures() {
		var figures canvas
		figures, rest = rest.splitTop(2)
		d.drawFigures(figures)
	}
	d.drawPage(rest)
	if d.dialog != nil {
		d.dialog.draw(screen, d.latest)
	}
}

// showsFigures is false where a page would have no room beside the headline numbers.
func (d *dashboard) showsFigures() bool { return d.page == overviewPage || d.height >= 16 }

// pageRows is the number of rows inside the border of a page.
func (d *dashboard) pageRows() int {
	if d.showsFigures() {
		return max(1, d.height-7)
	}
	return max(1, d.height-5)
}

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
		panels, tables := c.splitTop(c.height * 58 / 100 &^ 1)
		d.drawPanels(panels)
		d.drawTables(tables)
		return
	}
	c = d.drawDrillBand(c)
	rows := clamp((c.height-2*panelHeight)/3, 0, 4)
	if c.height > 3 && len(d.concerns()) > 0 {
		rows = max(rows, 1)
	}
	rows += (c.height - rows) % 2 * min(1, rows) // an even height gives both rows of panels the same
	panels, news := c.splitTop(c.height - rows)
	d.drawPanels(panels)
	news.writeLines(d.news(rows))
}

// drawPanels draws as many of the four panels as fit, or a sparkline for each.
func (d *dashboard) drawPanels(c canvas) {
	columns, rows := clamp(c.width/panelWidth, 1, 4), min(c.height/panelHeight, 4)
	if rows > 1 && columns > 1 {
		columns, rows = 2, 2
	}
	panels := []func(canvas){d.drawStreams, d.drawShed, d.drawArrivals, d.drawConvergence}
	switch columns * rows {
	case 0, 1:
		d.drawSparklines(c)
		return
	case 2:
		panels = []func(canvas){d.drawStreams, d.drawArrivals}
	case 3:
		panels = []func(canvas){d.drawStreams, d.drawArrivals, d.drawConvergence}
	}
	for i, draw := range panels {
		draw(c.tile(i, columns, rows))
	}
}

func (d *dashboard) drawSparklines(c canvas) {
	sparks := []struct {
		name  string
		value func(model.Point) float64
		ink   ink
	}{
		{"open", func(p model.Point) float64 { return p.ActiveLow }, accent},
		{"shed", func(p model.Point) float64 { return p.Shed }, bad},
		{"arriv", func(p model.Point) float64 { return p.Arrivals }, second},
		{"stale", func(p model.Point) float64 { return 1 - p.Converged }, warn},
	}
	sparks = sparks[:min(len(sparks), c.height)]
	t := newTimeline(d.shown, d.timeWindow(), c.width-gutter)
	for i, spark := range sparks {
		labels, plot := c.tile(i, 1, len(sparks)).splitLeft(gutter)
		values := t.series(spark.value)
		if i == 0 {
			values = extremes(t.points)
		}
		top, _ := highest(values)
		labels.write(0, labels.height-1, text(muted, spark.name))
		bars(plot, values, top, spark.ink)
	}
}

// drawTables puts clients and findings on the left, and instances and events on the right.
func (d *dashboard) drawTables(c canvas) {
	left, right := c.splitLeft(c.width / 2)
	var column []document
	if d.shown.Drill != nil || d.shown.Verdict != nil {
		column = append(column, d.document(drillPage, left.width))
	}
	if len(d.concerns()) > 0 || d.shown.Clients.Total == 0 {
		column = append(column, d.findingsDocument(left.width, false))
	}
	for i, doc := range column {
		var area canvas
		rows := min(len(doc.lines)+2, left.height-3*(len(column)-1-i))
		if left.height-rows < panelHeight && i == len(column)-1 || d.shown.Clients.Total == 0 && i == len(column)-1 {
			rows = left.height
		}
		area, left = left.splitTop(rows)
		doc.draw(area, 0)
	}
	if left.height > 0 {
		d.drawClients(left)
	}

	instances := d.document(instancesPage, right.width)
	top, rest := right.splitTop(min(len(instances.lines)+2, right.height-5))
	instances.draw(top, 0)
	d.eventsDocument(rest.width, rest.height).draw(rest, 0)
}
