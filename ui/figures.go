package ui

import (
	"stormwatch/model"
	"stormwatch/model/view"
)

// figure is a headline number, with the numbers that put it in context, the most telling first.
type figure struct {
	headline line
	context  []line
}

// drawFigures draws the four headline numbers on two rows.
func (d *dashboard) drawFigures(c canvas) {
	s := d.shown
	streams, shed, arrivals, converged := streamsFigure(s), shedFigure(s), arrivalsFigure(s), convergedFigure(s)
	if c.width < 76 {
		for y, pair := range [][2]figure{{streams, shed}, {converged, arrivals}} {
			half := max(c.width/2, pair[0].headline.width()+1)
			c.write(0, y, pair[0].line(half-len(gap)))
			c.write(half, y, pair[1].line(c.width-half))
		}
		return
	}
	for i, f := range []figure{streams, shed, arrivals, converged} {
		tile := c.tile(i, 4, 1)
		indent := min(2, tile.width/12)
		tile.write(indent, 0, f.headline)
		tile.write(indent, 1, fit(tile.width-indent, gap, f.context...))
	}
}

// headline is a figure's value and name. Without a value it says why there is none.
func headline(s *view.Snapshot, value string, in style, name string, o view.Origin) figure {
	switch {
	case value == "" && o.Layer == "" && answered(s):
		return figure{text(muted, absent+" "+name), []line{text(muted, "not exported")}}
	case value == "":
		return figure{text(warn|bold, "?").and(muted, " "+name), []line{text(muted, "unknown")}}
	case o.Partial:
		value = "≥" + value
	}
	return figure{headline: line{{value, in | bold}, {" " + name, normal}}}
}

// line gives the headline with as much of its context as fits beside it.
func (f figure) line(width int) line {
	return fit(max(width, f.headline.width()), gap, append([]line{f.headline}, f.context...)...)
}

func (f figure) with(context ...line) figure {
	f.context = append(f.context, context...)
	return f
}

func streamsFigure(s *view.Snapshot) figure {
	streams := s.Streams
	f := headline(s, count(streams.Active), capStyle(streams.Active, streams.Cap), "streams", streams.Origin)
	if positive(streams.Pending) {
		f = f.with(line{{"+" + count(streams.Pending), styleIf(!s.AllClear, warn)}, {" pending", muted}})
	}
	expected, limit := labelled("expected", count(streams.Expected)), labelled("cap", count(streams.Cap))
	if s.AllClear || capStyle(streams.Active, streams.Cap) != normal {
		f = f.with(limit, expected)
	} else {
		f = f.with(expected, limit)
	}
	if s.Storm != nil {
		f = f.with(labelled("low", count(s.Storm.Low)))
	}
	return f.with(labelled("peak", count(streams.Peak)))
}

func shedFigure(s *view.Snapshot) figure {
	shed, name := s.Shed, "shed"
	if positive(shed.PerSecond) && shed.Layer != s.Streams.Layer && s.Streams.Layer != "" {
		name += " by " + shed.Layer
	}
	return headline(s, rate(shed.PerSecond), styleIf(positive(shed.PerSecond), bad), name, shed.Origin).
		with(labelled("peak", rate(shed.PeakPerSecond)), labelled("total", count(shed.Total)))
}

func arrivalsFigure(s *view.Snapshot) figure {
	a := s.Arrivals
	o := view.Origin{Layer: string(a.Source), Partial: a.Source == view.FromMetrics && s.Accepted.Partial}
	return headline(s, rate(a.PerSecond), normal, "arrivals", o).
		with(labelled("peak", rate(a.PeakPerSecond)), labelled("accepted", rate(s.Accepted.PerSecond)))
}

func convergedFigure(s *view.Snapshot) figure {
	c, name := s.Clients, "converged"
	if c.Delivered {
		name = "delivered"
	}
	if c.Total == 0 && c.Logged > 0 {
		return figure{text(muted, absent+" "+name), []line{counted(c.Logged, normal, "in the log")}}
	}
	if c.Total == 0 && answered(s) {
		return figure{text(muted, absent+" "+name), []line{text(muted, "no clients")}}
	}
	total := compared(c.Tally)
	if total == 0 && c.Total > 0 {
		return connectedFigure(s)
	}
	share, in := model.Percent(c.Converged, total), styleIf(c.Converged < total, warn)
	if c.Unknown == total {
		share = ""
	}
	if s.AllClear && c.Converged == total {
		in = good
	}
	f := headline(s, share, in, name, view.Origin{Layer: "clients"})
	switch {
	case share == "":
		return f
	case c.Converged == total:
		return f.with(labelled("all", model.Count(total)))
	}
	return f.with(counted(c.Diverged, bad, "diverged"), counted(c.Behind, warn, "behind"),
		counted(c.Unknown, normal, "unknown"), counted(c.Gone, bad, "gone"))
}

// connectedFigure stands in for convergence among clients that share no version.
func connectedFigure(s *view.Snapshot) figure {
	c := s.Clients
	f := headline(s, model.Percent(c.Streaming, c.Total), styleIf(!s.AllClear && c.Streaming < c.Total, warn), "streaming", view.Origin{Layer: "clients"})
	return f.with(counted(c.Gone, bad, "gone"), counted(c.Pending, warn, "pending"), labelled("of", model.CountOf(c.Total, "client")))
}
