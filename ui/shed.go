package ui

import (
	"stormwatch/model/view"
)

// drawShed charts refusals per second.
func (d *dashboard) drawShed(c canvas) {
	s := d.shown
	inside := c.box(faint, panelTitle("2", "Shed per second"), origin(s.Shed.Origin)...)
	labels, plot := inside.splitLeft(gutter)
	t := d.timeline(plot.width)
	shed := t.series(func(p view.Point) float64 { return p.Shed })
	peak, found := highest(shed)
	if !found {
		explain(inside, whyEmpty(s, s.Shed.Origin, "--shed"))
		return
	}
	scale := newScale(peak, plot.height)
	scale.label(labels)
	for x, v := range shed {
		if v > 0 { // only zero lies on the floor, so that a trickle is never hidden
			shed[x] = max(v, scale.step())
		}
	}
	scale.plot(plot, shed, bad)
	// Strong color means "look here", which a rate of zero does not deserve.
	for x, v := range shed {
		if !(v > 0) && !(shed[max(0, x-1)] > 0) {
			restyle(plot, x, muted)
		}
	}
	t.mark(plot, s.Log)
	scale.shade(plot, shed, faint)
	t.label(below(c, plot))
}
