package ui

import (
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"

	"stormwatch/themes"
)

// style is how a cell is drawn: one of the theme's roles, with or without bold or badge added.
type style uint8

const (
	normal style = iota
	muted
	faint
	accent
	second
	good
	warn
	bad

	bold   style = 1 << 3
	badge  style = 1 << 4
	styles       = 1 << 5
)

// palette holds the escape sequences around each style. Lip Gloss works them out once for a theme, which
// costs far less than styling every run of cells in every frame.
type palette [styles]struct{ open, close string }

func newPalette(terminal *lipgloss.Renderer, t themes.Theme) *palette {
	if terminal.Output().EnvNoColor() {
		// NO_COLOR forbids color, and leaves bold and reverse video.
		t, terminal = themes.Theme{}, lipgloss.NewRenderer(terminal.Output())
		terminal.SetColorProfile(termenv.ANSI)
	}
	colors := [bold]themes.Color{muted: t.Muted, faint: t.Faint, accent: t.Accent, second: t.Second, good: t.Good, warn: t.Warn, bad: t.Bad}
	var p palette
	for i := range style(styles) {
		role := i % bold
		look := terminal.NewStyle().Bold(i&(bold|badge) != 0)
		switch colored := colors[role] != (themes.Color{}); {
		case colored && i&badge != 0:
			look = look.Foreground(color(t.OnBadge)).Background(color(colors[role]))
		case colored:
			look = look.Foreground(color(colors[role]))
		case i&badge != 0:
			look = look.Reverse(true)
		case role == faint:
			look = look.Faint(true)
		case role == bad:
			look = look.Bold(true)
		}
		p[i].open, p[i].close, _ = strings.Cut(look.Render("|"), "|")
	}
	return &p
}

func color(c themes.Color) lipgloss.CompleteColor {
	return lipgloss.CompleteColor{TrueColor: c.RGB, ANSI256: c.ANSI256, ANSI: c.ANSI16}
}
