// Package themes holds the dashboard's colors and glyphs by role, as plain values.
package themes

import (
	"fmt"
	"slices"
	"strings"
)

// Color is one color at the three depths that terminals offer. The zero value is the terminal's own.
type Color struct {
	// RGB is written "#rrggbb". The other two are palette numbers.
	RGB, ANSI256, ANSI16 string
}

// Theme gives each role a color. Ordinary text and the background stay the terminal's own.
type Theme struct {
	Name string
	// Muted is for labels and units, and Faint for borders and axes.
	Muted, Faint Color
	// Accent is for keys, open streams and whatever is under way.
	Accent Color
	// Good means all clear and nothing else.
	Good, Warn, Bad Color
	// Second tells a second series from the first, as retries from first attempts.
	Second Color
	// OnBadge is text that has one of the colors above behind it.
	OnBadge Color
}

var all = []Theme{
	{
		Name:  "dark",
		Muted: Color{"#8b949e", "246", ""}, Faint: Color{"#4d5561", "240", "8"},
		Accent: Color{"#58a6ff", "75", "12"}, Second: Color{"#bc8cff", "141", "13"},
		Good: Color{"#3fb950", "71", "10"}, Warn: Color{"#e3b341", "179", "11"}, Bad: Color{"#ff6b63", "203", "9"},
		OnBadge: Color{"#0d1117", "233", "0"},
	},
	{
		Name:  "light",
		Muted: Color{"#59636e", "241", ""}, Faint: Color{"#a5aeb8", "248", "8"},
		Accent: Color{"#0969da", "26", "4"}, Second: Color{"#8250df", "92", "5"},
		Good: Color{"#1a7f37", "28", "2"}, Warn: Color{"#9a6700", "130", "3"}, Bad: Color{"#cf222e", "160", "1"},
		OnBadge: Color{"#ffffff", "231", "15"},
	},
	{
		// From the Okabe-Ito palette. No meaning rests on red against green.
		Name:  "colorblind",
		Muted: Color{"#999999", "246", ""}, Faint: Color{"#555555", "240", "8"},
		Accent: Color{"#56b4e9", "74", "14"}, Second: Color{"#cc79a7", "175", "13"},
		Good: Color{"#3d8fe0", "33", "12"}, Warn: Color{"#f0e442", "227", "11"}, Bad: Color{"#e8710a", "202", "9"},
		OnBadge: Color{"#000000", "16", "0"},
	},
	{Name: "mono"},
}

// Names lists the themes, the default first.
func Names() []string {
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = t.Name
	}
	return names
}

// Lookup finds a theme by its name, in any letter case or spelling. An empty name gives the default.
func Lookup(name string) (Theme, error) {
	spellings := strings.NewReplacer("our", "or", "chrome", "", "-", "", "_", "", " ", "")
	wanted := spellings.Replace(strings.ToLower(strings.TrimSpace(name)))
	if wanted == "" {
		return all[0], nil
	}
	if i := slices.Index(Names(), wanted); i >= 0 {
		return all[i], nil
	}
	return Theme{}, fmt.Errorf("unknown theme %q: use %s", name, strings.Join(Names(), ", "))
}
