package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// drawHeader draws the first row: what is watched, what keys may do to it, and how fresh the data is.
func (d *dashboard) drawHeader(c canvas) {
	s, mode := d.shown, d.mode()
	target := text(bold, s.Target)
	// Where clients must connect outlasts the target, since it is shown nowhere else once they have.
	if tap := tapAddress(s); tap != "" {
		via := text(muted, "via ").and(bold, tap).and(normal, gap)
		target = text(bold, strings.TrimSuffix(s.Target, " via "+tap))
		if via.width()+mode.width() <= c.width {
			mode = slices.Concat(via, mode)
		}
	}
	// The target gives up its tail before the state of the sources is left out.
	room := c.width - mode.width() - min(target.width(), c.width/4) - 2*len(gap)
	right := fit(room, gap, sourcesUp(s), dataAge(s), d.clock(), d.date())
	c.writeRight(0, right)

	left := c.part(0, 0, c.width-right.width()-len(gap)*min(1, len(right)), 1)
	if name := text(accent|bold, "stormwatch "); name.width()+target.width()+len(gap)+mode.width() <= left.width {
		target = slices.Concat(name, target)
	}
	end := clamp(target.width(), 0, left.width-mode.width()-len(gap))
	left.part(0, 0, end, 1).write(0, 0, target)
	left.write(end+len(gap)*min(1, end), 0, mode)
}

// tapAddress is where the run's own tap listens, if it has one.
func tapAddress(s *view.Snapshot) string { return model.Plain(s.Settings.Shown["tap"]) }

func (d *dashboard) mode() line {
	if d.shown.Simulated {
		return slices.Concat(text(second|badge, " SIMULATED "), text(normal, " "), d.control())
	}
	return d.control()
}

// control says what moves the screen, and what keys may do.
func (d *dashboard) control() line {
	switch {
	case d.frozen:
		return text(warn|badge, " FROZEN ")
	case d.Player != nil:
		p := d.Player.Position()
		speed := fmt.Sprintf("%gx", p.Speed)
		if p.Paused {
			speed = "paused"
		}
		return line{{"REPLAY ", second | bold}, {speed, normal}, {fmt.Sprintf(" %s/%s", observe.ToMillis(p.At), observe.ToMillis(p.Length)), muted}}
	case d.Actor != nil:
		return text(warn|bold, "ACTIONS ON")
	case d.shown.Drill != nil:
		return text(warn|bold, "DRILL")
	default:
		return text(muted, "READ-ONLY")
	}
}

func sourcesUp(s *view.Snapshot) line {
	if len(s.Sources) == 0 {
		return nil
	}
	up := 0
	for _, source := range s.Sources {
		if source.Up {
			up++
		}
	}
	if up < len(s.Sources) {
		return text(bad, fmt.Sprintf("%s %d/%d up", themes.GlyphBad, up, len(s.Sources)))
	}
	return text(muted, fmt.Sprintf("%d/%d up", up, up))
}

// dataAge is that of the oldest answer or live sample. Through Prometheus a fresh answer can hold old samples.
func dataAge(s *view.Snapshot) line {
	oldest, stale := observe.Millis(-1), false
	for _, source := range s.Sources {
		if source.Age != nil {
			oldest, stale = max(oldest, *source.Age), stale || !source.Up
		}
	}
	for _, in := range s.Instances {
		if in.Up {
			oldest = max(oldest, in.Age)
		}
	}
	switch {
	case oldest < 0:
		return nil
	case stale:
		return text(bad, "age "+oldest.String())
	case oldest < 1000:
		return text(muted, "age <1s") // finer than this would only flicker
	}
	return text(muted, "age "+oldest.String())
}

func (d *dashboard) clock() line {
	if d.shown.Time.Unix() <= 0 {
		return nil
	}
	return text(normal, clock(d.shown.Time)).and(muted, " "+d.shown.Zone())
}

// date is for a replay, which may be of any day.
func (d *dashboard) date() line {
	if d.Player == nil || d.shown.Time.Unix() <= 0 {
		return nil
	}
	return text(muted, d.shown.Time.UTC().Format(time.DateOnly))
}

// stateBadge gives the state in a word.
func stateBadge(s *view.Snapshot) line {
	in, word := warn, strings.ToUpper(strings.ReplaceAll(string(s.State), "-", " "))
	switch {
	case s.AllClear:
		in, word = good, themes.GlyphGood+" "+word
	case s.State == view.StateSteady:
		word = themes.GlyphWarn + " " + word
	case s.State == view.StateStorm, s.State == view.StateStuck:
		in = bad
	case s.State == view.StateNoData:
		in = muted
	}
	return line{{" " + word + " ", in | badge}, {" ", normal}}
}

// stateLines give the state and all of its reason.
func stateLines(s *view.Snapshot, width int) []line {
	return wrap(width, stateBadge(s), normal, s.Reason)
}

// splitReason returns as much of the reason as fits beside the state, and the rest. It breaks after a whole phrase if it can.
func splitReason(s *view.Snapshot, width int) (first, rest string) {
	if stateBadge(s).and(normal, s.Reason).width() <= width {
		return s.Reason, ""
	}
	row := stateLines(s, width-2)[0]
	first = row[len(row)-1].text
	if end := strings.LastIndex(first+" ", ", "); end > 0 {
		first = first[:end+1]
	}
	return first, strings.TrimSpace(strings.TrimPrefix(s.Reason, first))
}

// drawState gives the state one row, so that the panels stay put as its reason grows and shrinks. On the
// overview, what does not fit goes on below the panels.
func (d *dashboard) drawState(c canvas) {
	first, rest := splitReason(d.shown, c.width)
	if rest != "" {
		first += " …"
	}
	c.write(0, 0, stateBadge(d.shown).and(normal, first))
}

// restOfReason is what row 2 had no room for.
func restOfReason(s *view.Snapshot, width int) []line {
	if _, rest := splitReason(s, width); rest != "" {
		return wrap(width, text(muted, "… "), normal, rest)
	}
	return nil
}
