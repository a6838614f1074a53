package ui

import (
	"math"
	"strconv"

	"stormwatch/model"
	"stormwatch/model/view"
)

// drawBesidePage stacks the queries under the streams, so that one column is one moment in all of them.
// Those that do not fit are scrolled to.
func (d *dashboard) drawBesidePage(c canvas) {
	queries := d.shown.Beside
	if len(queries) == 0 {
		explain(c.box(faint, panelTitle("5", "Beside")), "Draw any PromQL on the storm's time axis with --beside 'db=QUERY'.")
		return
	}
	shown := d.besideRoom()
	first := clamp(d.scroll, 0, len(queries)-shown)
	var panels []func(canvas)
	if c.height >= 2*panelHeight {
		panels = append(panels, d.drawStreams)
	}
	for i := range shown {
		panels = append(panels, func(c canvas) { d.drawBeside(c, first+i) })
	}
	for i, draw := range panels {
		draw(c.tile(i, 1, len(panels)))
	}
}

// besideRoom counts the queries that their page shows at once.
func (d *dashboard) besideRoom() int {
	return clamp((d.pageRows()+2)/panelHeight-1, 1, len(d.shown.Beside))
}

// drawBeside charts one of the user's own queries, with the storm's marks.
func (d *dashboard) drawBeside(c canvas, i int) {
	s, query := d.shown, d.shown.Beside[i]
	notes := []line{text(warn, "unknown")}
	if query.Value != nil {
		notes[0] = labelled("now", number(*query.Value))
	}
	if len(s.Beside) > 1 {
		notes = append(notes, text(muted, model.Count(i+1)+" of "+model.Count(len(s.Beside))))
	}
	inside := c.box(faint, panelTitle("5", query.Name), notes...)
	labels, plot := inside.splitLeft(gutter)
	t := newTimeline(query.History, s.Time, d.timeWindow(), plot.width)
	high, found := highest(t.series(func(p view.Point) float64 { return p.ActiveHigh }))
	if !found {
		why := "Nothing was measured in this window."
		if query.Error != "" {
			why = query.Error
		}
		explain(inside, why)
		return
	}
	depth, _ := highest(t.series(func(p view.Point) float64 { return -p.ActiveLow }))
	if high == 0 && depth == 0 {
		high = 1
	}
	scale := scaleBetween(-depth, high, 1e-12, plot.height)
	scale.label(labels)
	values := scale.plotRange(plot, t.points, second)
	t.mark(plot, s.Log)
	scale.shade(plot, values, faint)
	t.label(below(c, plot))
}

// number formats a value of unknown unit and size.
func number(n float64) string {
	if size := math.Abs(n); size >= 100 && size < 1e15 {
		return model.Count(int64(math.Round(n)))
	}
	return strconv.FormatFloat(n, 'g', 3, 64)
}
