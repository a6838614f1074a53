package ui

import (
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"stormwatch/model"
	"stormwatch/model/view"
)

// notice is the answer to a key. It stands in the footer until the next key, or for a few seconds.
type notice struct {
	text   line
	number int
}

// noticeExpired holds the number of the notice whose time is up.
type noticeExpired int

const noticeLifetime = 5 * time.Second

func (d *dashboard) say(in style, message string) tea.Cmd {
	d.notice = notice{text(in, model.Plain(message)), d.notice.number + 1}
	if in == bad {
		return nil // a failure stays until a key shows that somebody has seen it
	}
	expired, done := noticeExpired(d.notice.number), d.ctx.Done()
	return func() tea.Msg {
		select {
		case <-time.After(noticeLifetime):
		case <-done:
		}
		return expired
	}
}

func (d *dashboard) drawFooter(c canvas) {
	switch {
	case d.prompt != nil:
		d.prompt.draw(c)
	case d.dialog != nil:
		c.write(0, 0, fit(c.width, gap, hint("y", "confirm"), hint("esc", "cancel"), hint("↑ ↓", "choose"), hint("← →", "change")))
	default:
		always := fit(c.width, gap, d.hints("? q")...)
		if d.notice.text != nil {
			c.write(0, 0, d.notice.text)
			if d.notice.text.width()+len(gap)+always.width() > c.width {
				return
			}
		} else {
			c.write(0, 0, fit(c.width-always.width()-len(gap), gap, d.hints(d.usefulKeys())...))
		}
		c.writeRight(0, always)
	}
}

// usefulKeys names the keys for the footer, the most useful here and now first.
func (d *dashboard) usefulKeys() string {
	urgent := ""
	if d.frozen {
		urgent += "f "
	}
	if len(d.latest.Faults) > 0 {
		urgent += "x "
	}
	switch d.page {
	case overviewPage:
		if len(d.problems()) > 0 {
			urgent += "w "
		}
		if s := d.shown; s.State == view.StateStuck || s.State != view.StateSteady && len(s.Undecided) > 0 {
			urgent += "A "
		}
		if len(d.shown.Groups) > 0 {
			urgent += "tab "
		}
		if len(d.shown.Beside) > 0 {
			urgent += "5 "
		}
		return urgent + "space n [ < . v d p c 1 o b r w i e f + m s t"
	case streamsPage, shedPage, arrivalsPage, convergencePage:
		return urgent + "esc space d p 1 + r f m"
	case besidePage:
		return urgent + "esc space up + f m"
	case groupsPage:
		return urgent + "esc tab up f"
	case clientsPage:
		return urgent + "esc enter / left R up f"
	default:
		return urgent + "esc up f"
	}
}

// hints describes those of the named keys that work in this run.
func (d *dashboard) hints(names string) []line {
	var hints []line
	keys := strings.Fields(names)
	for i, key := range keys {
		b := d.keys[slices.IndexFunc(d.keys, func(b binding) bool { return b.keys[0] == key || b.label == key })]
		if b.refused(d) == "" && !slices.Contains(keys[:i], key) {
			hints = append(hints, hint(b.label, b.hint))
		}
	}
	return hints
}

func hint(key, what string) line { return line{{key, accent | bold}, {" " + what, muted}} }
