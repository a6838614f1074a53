package ui

import (
	"strings"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"stormwatch/model"
)

// prompt is a line of text being typed in the footer.
type prompt struct {
	label, typed string
	// changed is called after every edit, and with "" on Esc. entered is called on Enter. Either may be nil.
	changed func(string)
	entered func(string) tea.Cmd
}

const maxTyped = 200

func (d *dashboard) askForFilter() {
	d.page = clientsPage
	d.clients.stale = true
	d.prompt = &prompt{label: "filter", typed: d.clients.query.Filter, changed: d.clients.filter}
}

func (d *dashboard) askForMark() { d.prompt = &prompt{label: "mark", entered: d.mark} }

func (d *dashboard) pressInPrompt(key string) tea.Cmd {
	p := d.prompt
	switch key {
	case "enter":
		if d.prompt = nil; p.entered != nil {
			return p.entered(strings.TrimSpace(p.typed))
		}
	case "esc":
		d.prompt = nil
		p.set("")
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(p.typed)
		p.set(p.typed[:len(p.typed)-size])
	case "ctrl+u":
		p.set("")
	default:
		if utf8.RuneCountInString(key) == 1 {
			p.insert(key)
		}
	}
	return nil
}

func (p *prompt) insert(typed string) {
	if typed != " " {
		typed = strings.Join(strings.Fields(typed), " ") // a pasted line brings its line ending along
	}
	all := []rune(p.typed + typed)
	p.set(string(all[:min(len(all), maxTyped)]))
}

func (p *prompt) set(typed string) {
	if p.typed = typed; p.changed != nil {
		p.changed(typed)
	}
}

func (p *prompt) draw(c canvas) {
	label, typed := text(accent|bold, p.label+": "), model.Plain(p.typed)
	if over := label.width() + ansi.StringWidth(typed) + 1 - c.width; over > 0 {
		typed = ansi.TruncateLeft(typed, over+1, "…")
	}
	l := label.and(normal, typed).and(accent, "█")
	c.write(0, 0, l)
	c.writeRight(0, fit(c.width-l.width()-len(gap), gap, hint("enter", "done"), hint("esc", "cancel")))
}
