package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// dialog asks before an action, naming its target and how many it will hit.
type dialog struct {
	kind   observe.ActionKind
	target string
	// live is set when the target is somebody's real clients.
	live   bool
	fields []field
	focus  int
}

// field is one setting of an action, with the values to pick from.
type field struct {
	name    string
	choices []choice
	chosen  int
}

type choice struct {
	label string
	apply func(*observe.Action)
}

func newDialog(kind observe.ActionKind, actor Actor, s *view.Snapshot) *dialog {
	g := &dialog{kind: kind}
	g.target, g.live, _ = actor.Target(kind)
	g.target = model.Plain(g.target)
	share, cohort := shareField(), cohortField(s.Clients.Cohorts)
	switch kind {
	case observe.ActionProfile:
		g.fields = []field{profileField(actor.Profiles()), cohort}
	case observe.ActionOutage:
		g.fields = []field{share, cohort, answerField(), lifetimeField()}
	case observe.ActionBlackhole:
		g.fields = []field{share, cohort, lifetimeField()}
	default:
		g.fields = []field{share, cohort, modeField()}
	}
	return g
}

func shareField() field {
	share := func(label string, s observe.Share) choice {
		return choice{label, func(a *observe.Action) { a.Fraction = &s }}
	}
	return field{"share", []choice{share("10%", 0.1), share("50%", 0.5), share("all", 1)}, 2}
}

func cohortField(cohorts []view.Cohort) field {
	f := field{name: "cohort", choices: []choice{{"all", func(*observe.Action) {}}}}
	for _, c := range cohorts {
		if c.Name != "" {
			f.choices = append(f.choices, choice{c.Name, func(a *observe.Action) { a.Cohort = c.Name }})
		}
	}
	return f
}

func modeField() field {
	return field{name: "mode", choices: []choice{
		{"reset (crash)", func(a *observe.Action) { a.Mode = observe.DropReset }},
		{"close (clean)", func(a *observe.Action) { a.Mode = observe.DropClose }},
	}}
}

func answerField() field {
	return field{name: "answer", choices: []choice{
		{"503", func(a *observe.Action) { a.Status = 503 }},
		{"503 Retry-After 5s", func(a *observe.Action) { a.Status, a.RetryAfter = 503, observe.Duration(5*time.Second) }},
		{"no socket", func(*observe.Action) {}},
	}}
}

func lifetimeField() field {
	f := field{name: "for"}
	for _, d := range []time.Duration{5 * time.Second, 15 * time.Second, 30 * time.Second, 2 * time.Minute} {
		f.choices = append(f.choices, choice{briefSpan(d), func(a *observe.Action) { a.For = observe.Duration(d) }})
	}
	return f
}

func profileField(profiles []string) field {
	f := field{name: "profile"}
	for _, name := range profiles {
		f.choices = append(f.choices, choice{model.Plain(name), func(a *observe.Action) { a.Profile = name }})
	}
	return f
}

func (g *dialog) action() observe.Action {
	a := observe.Action{Kind: g.kind}
	for _, f := range g.fields {
		f.choices[f.chosen].apply(&a)
	}
	return a
}

func (d *dashboard) pressInDialog(key string) tea.Cmd {
	g := d.dialog
	switch f := &g.fields[g.focus]; key {
	case "y", "Y":
		d.dialog = nil
		return d.act(g.action())
	case "esc", "n", "N", "q":
		d.dialog = nil
	case "up", "k", "shift+tab", "down", "j", "tab":
		g.focus = (g.focus + sign(key == "down" || key == "j" || key == "tab") + len(g.fields)) % len(g.fields)
	case "left", "h", "right", "l", " ":
		f.chosen = (f.chosen + sign(key != "left" && key != "h") + len(f.choices)) % len(f.choices)
	case "x": // the way out of a fault must work from anywhere
		d.dialog = nil
		return d.pressKey(key)
	}
	return nil
}

// question names the target and the count, from the latest snapshot even when the view is frozen.
func (g *dialog) question(s *view.Snapshot) string {
	a, tally := g.action(), s.Clients.Tally
	if i := slices.IndexFunc(s.Clients.Cohorts, func(c view.Cohort) bool { return c.Name == a.Cohort }); a.Cohort != "" && i >= 0 {
		tally = s.Clients.Cohorts[i].Tally
	}
	if g.kind == observe.ActionProfile {
		return fmt.Sprintf("Switch %s on %s to %s?", model.CountOf(tally.Total, "client"), g.target, model.Plain(a.Profile))
	}
	of := func(open int) string { return model.Count(a.Share().Of(open)) + " of " + model.CountOf(open, "stream") }
	streams := "an unknown number of streams"
	switch {
	case tally.Streaming+tally.Polling+tally.Waiting+tally.Gone > 0 && s.Clients.Ambiguous == "":
		streams = of(tally.Streaming)
	case a.Cohort == "" && s.Streams.Active != nil: // the target may carry only some of these
		streams = "up to " + of(int(*s.Streams.Active))
	}
	switch g.kind {
	case observe.ActionOutage:
		return fmt.Sprintf("Cut %s on %s and refuse new ones for %s?", streams, g.target, briefSpan(a.Lifetime()))
	case observe.ActionBlackhole:
		return fmt.Sprintf("Deliver nothing to %s on %s for %s?", streams, g.target, briefSpan(a.Lifetime()))
	default:
		return fmt.Sprintf("Drop %s on %s?", streams, g.target)
	}
}

const dialogWidth = 60

func (g *dialog) draw(screen canvas, s *view.Snapshot) {
	width := min(dialogWidth, screen.width)
	border := warn
	var lines []line
	if g.live {
		border = bad
		lines = append(lines, text(bad|bold, themes.GlyphWarn+" These are real clients."))
	}
	lines = append(lines, wrap(width-margins, nil, bold, g.question(s))...)
	// On a low screen the question stays whole, and the fields scroll under it.
	room := screen.height - 2 - len(lines)
	if room > len(g.fields) {
		lines = append(lines, nil)
	}
	for i := clamp(g.focus+1-room, 0, g.focus); i < len(g.fields); i++ {
		lines = append(lines, g.fields[i].line(width-margins, i == g.focus))
	}
	height := min(len(lines)+2, screen.height)
	x, y := (screen.width-width)/2, (screen.height-height)/2
	// What lies behind fades, but for the state above and the keys below.
	for column := range screen.width {
		restyle(screen.part(0, 2, screen.width, screen.height-3), column, faint)
	}
	screen.part(x-1, y, width+2, height).clear()
	c := screen.part(x, y, width, height)
	c.box(border, text(border|bold, strings.ToUpper(string(g.kind)))).writeLines(lines)
	c.footnote(hint("y", "confirm"), hint("esc", "cancel"))
}

// line shows every choice when they fit, and otherwise only the chosen one.
func (f field) line(width int, focused bool) line {
	lead, picked := text(muted, gap+align(f.name, 8, false)), bold
	if focused {
		lead, picked = text(accent|bold, themes.GlyphCurrent+" "+align(f.name, 8, false)), accent|badge
	}
	l := lead
	for i, c := range f.choices {
		if i == f.chosen {
			l = l.and(picked, "["+c.label+"]")
		} else {
			l = l.and(muted, " "+c.label+" ")
		}
	}
	if l.width() <= width {
		return l
	}
	l = lead.and(picked, "["+f.choices[f.chosen].label+"]")
	return fit(max(width, l.width()), gap, l, text(muted, fmt.Sprintf("‹ %d of %d ›", f.chosen+1, len(f.choices))))
}
