package ui

import "stormwatch/model"

// drawSparklines stands in for the panels on a screen too small for them. Each line has its own scale.
func (d *dashboard) drawSparklines(c canvas) {
	labels, plots := c.splitLeft(len("arrivals "))
	t := newTimeline(d.shown, d.timeWindow(), plots.width)
	sparks := []struct {
		span
		values []float64
	}{
		{span{"streams", accent}, extremes(t.points)},
		{span{"shed", bad}, t.series(func(p model.Point) float64 { return p.Shed })},
		{span{"arrivals", second}, t.series(func(p model.Point) float64 { return p.Arrivals })},
		{span{"stale", warn}, t.series(func(p model.Point) float64 { return 1 - p.Converged })},
	}
	sparks = sparks[:min(len(sparks), c.height)]
	for i, spark := range sparks {
		label := labels.tile(i, 1, len(sparks))
		label.write(0, label.height-1, text(muted, spark.text))
		top, _ := highest(spark.values)
		bars(plots.tile(i, 1, len(sparks)), spark.values, top, spark.ink)
	}
}
