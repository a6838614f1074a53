package themes

import (
	"math"
	"strconv"
	"strings"
	"testing"
)

func TestLookup(t *testing.T) {
	for typed, want := range map[string]string{
		"": "dark", "Light": "light", "colourblind": "colorblind", "COLOR-BLIND": "colorblind", "mono": "mono", "Monochrome": "mono",
	} {
		if got, err := Lookup(typed + " "); err != nil || got.Name != want {
			t.Errorf("Lookup(%q) = %q, %v; want %q", typed, got.Name, err, want)
		}
	}
	if _, err := Lookup("solarized"); err == nil || !strings.Contains(err.Error(), "dark, light, colorblind, mono") {
		t.Errorf("an unknown theme gave %v", err)
	}
}

// luminance is as WCAG 2 defines it.
func luminance(rgb string) (sum float64) {
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		n, _ := strconv.ParseUint(rgb[1+2*i:3+2*i], 16, 8)
		if c := float64(n) / 255; c <= 0.04045 {
			sum += weight * c / 12.92
		} else {
			sum += weight * math.Pow((c+0.055)/1.055, 2.4)
		}
	}
	return sum
}

func TestTextIsReadableOnItsBackground(t *testing.T) {
	for name, background := range map[string]string{"dark": "#1e1e1e", "colorblind": "#1e1e1e", "light": "#ffffff"} {
		theme, _ := Lookup(name)
		for _, c := range []Color{theme.Muted, theme.Accent, theme.Second, theme.Good, theme.Warn, theme.Bad} {
			for _, other := range []string{background, theme.OnBadge.RGB} {
				a, b := luminance(c.RGB)+0.05, luminance(other)+0.05
				if contrast := max(a/b, b/a); contrast < 4.5 {
					t.Errorf("%s: %s against %s has a contrast of %.1f", name, c.RGB, other, contrast)
				}
			}
		}
	}
}
