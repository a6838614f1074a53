package report

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"
	"text/template"
	"time"

	"stormwatch/model/observe"
)

// Markdown writes a run as text for a postmortem or a CI summary. With a baseline, it compares the two.
func Markdown(w io.Writer, run, baseline *Run) error {
	t, err := template.New("page.md").Funcs(template.FuncMap{"md": escapeMarkdown, "sparklines": sparklines}).ParseFS(templates, "page.md")
	if err != nil {
		return err
	}
	return t.Execute(w, compose(run, baseline))
}

var (
	markup = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`, "&", "&amp;", "<", "&lt;", ">", "&gt;",
		"://", `\://`, "www.", `www\.`,
		"@", "@&#8203;", // no escape stops a mention or a mail link, but a space without width does
	)
	// Inside a word, as in converged_within, an underscore means nothing.
	looseUnderscores = regexp.MustCompile(`[\pL\pN]_+[\pL\pN]|_`)
	listMarker       = regexp.MustCompile(`^(\d*)([-+=.)])(\s|$|[-=])`)
)

// escapeMarkdown keeps one line of text literal, in a paragraph, a list or a table.
func escapeMarkdown(s string) string {
	s = looseUnderscores.ReplaceAllStringFunc(markup.Replace(strings.TrimSpace(s)), func(found string) string {
		if found == "_" {
			return `\_`
		}
		return found
	})
	return listMarker.ReplaceAllString(s, `$1\$2$3`)
}

const sparklineWidth = 48

// sparklines draws charts of one window as rows of blocks, for a code block. A query's name is the only outside text in it.
func sparklines(charts []chart) string {
	var rows strings.Builder
	for _, c := range charts {
		title := strings.ReplaceAll(c.Title, "`", "'") // or it could end the block
		for _, t := range c.Traces {
			if t.Class == capSignal.class || t.Class == bandSignal.class {
				continue
			}
			fmt.Fprintf(&rows, "%-19s %-14s %s %s\n", title, t.Name, c.blocks(t), t.Summary)
			title = ""
		}
		if len(c.Traces) == 0 {
			fmt.Fprintf(&rows, "%-34s %s\n", title, c.Note)
		}
	}
	w := charts[0].window
	from, to := "-"+observe.ToMillis(-w.from).String(), observe.ToMillis(w.to).String()+" after the onset"
	if w.clock {
		layout := time.TimeOnly
		if w.to >= day/2 {
			layout = dateAndClock
		}
		from, to = w.origin.UTC().Format(layout), w.origin.Add(w.to).UTC().Format(layout)
	}
	fmt.Fprintf(&rows, "%34s %s%*s", "", from, sparklineWidth-len(from), to)
	return rows.String()
}

// blocks keeps each column's worst: the dip of a level, the peak of a rate. Only none is the lowest
// block, only the top is the highest, and a gap is blank.
func (c chart) blocks(t trace) string {
	levels, bottom, top := []rune("▁▂▃▄▅▆▇█"), c.bottom(), c.top()
	dips := c.percent || c.Title == streamSignal.title
	row := []rune(strings.Repeat(" ", sparklineWidth))
	column := func(step int) float64 {
		at := t.from + (t.to-t.from)/time.Duration(len(t.low))*time.Duration(step)
		return float64(at-c.window.from) / float64(c.window.to-c.window.from) * sparklineWidth
	}
	for i, value := range t.high {
		if dips {
			value = t.low[i]
		}
		if math.IsNaN(value) {
			continue
		}
		block := levels[0]
		if value > bottom {
			block = levels[1+int((value-bottom)/(top-bottom)*float64(len(levels)-2))]
		}
		for x := int(column(i)); x < sparklineWidth && float64(x) < column(i+1); x++ {
			if row[x] == ' ' || (block < row[x]) == dips {
				row[x] = block
			}
		}
	}
	return string(row)
}
