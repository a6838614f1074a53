package themes

// The glyphs that carry a meaning, so that color never does so alone. Each is one column wide.
const (
	GlyphGood    = "✓"
	GlyphBad     = "×"
	GlyphWarn    = "!"
	GlyphUnknown = "?"
	GlyphPending = "○"
	GlyphCurrent = "▶"

	GlyphStorm   = "▼"
	GlyphPublish = "◆"
	GlyphRestart = "R"
	GlyphDeploy  = "D"
	GlyphMark    = "●"
)

var ascii = map[string]string{
	GlyphGood: "+", GlyphBad: "x", GlyphPending: "o", GlyphCurrent: ">",
	GlyphStorm: "v", GlyphPublish: "*", GlyphMark: "@",
	"─": "-", "│": "|", "╭": "+", "╮": "+", "╰": "+", "╯": "+", "╴": "-", "╶": "-", "╌": "=", "┊": ":",
	"▁": "_", "▂": "_", "▃": "=", "▄": "=", "▅": "=", "▆": "#", "▇": "#", "█": "#", "■": "#", "□": ".", "░": ".", "▒": ":",
	"·": "-", "…": "~", "≥": ">", "–": "-", "←": "<", "→": ">", "↑": "^", "↓": "v", "‹": "<", "›": ">",
}

// ASCII returns what stands for a glyph on a terminal without Unicode, or "?" when nothing does.
func ASCII(glyph string) string {
	if len(glyph) == 1 {
		return glyph
	}
	if plain, ok := ascii[glyph]; ok {
		return plain
	}
	return GlyphUnknown
}
