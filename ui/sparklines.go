package ui

import (
	"stormwatch/model/view"
)

// drawSparklines stands in for the panels on a screen too small for them. Each line has its own scale.
func (d *dashboard) drawSparklines(c canvas) {
	labels, plots := c.splitLeft(len("arrivals "))
	t := d.timeline(plots.width)
	sparks := []struct {
		span
		values []float64
	}{
		{span{"streams", accent}, extremes(t.points)},
		{span{"shed", bad}, t.series(func(p view.Point) float64 { return p.Shed })},
		{span{"arrivals", second}, t.series(func(p view.Point) float64 { return p.Arrivals })},
		{span{"stale", warn}, t.series(staleShare)},
	}
	sparks = sparks[:min(len(sparks), c.height)]
	for i, spark := range sparks {
		label := labels.tile(i, 1, len(sparks))
		label.write(0, label.height-1, text(muted, spark.text))
		plot := plots.tile(i, 1, len(sparks))
		top, found := highest(spark.values)
		if bars(plot, spark.values, top, spark.style); !found {
			plot.write(0, plot.height-1, text(muted, "not measured"))
		}
	}
}
