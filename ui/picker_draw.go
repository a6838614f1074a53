package ui

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"stormwatch/model"
)

const (
	pickerValueWidth = len("10,000,000")
	// leastPickerList is the height that the list keeps, at the cost of the details.
	leastPickerList = 5
)

func (p *picker) draw(c canvas) {
	header, rest := c.splitTop(min(2, max(0, c.height-leastPickerList)))
	body, footer := rest.splitTop(max(1, rest.height-1))
	header.write(0, 0, line{{"stormwatch", accent | bold}, {gap + model.Plain(p.Source), bold}})
	header.write(0, 1, line{{" CHOOSE ", warn | badge}, {gap + "No known server here. Which series counts your open streams?", normal}})
	keys := fit(footer.width, gap, hint("enter", "watch"), hint("↑ ↓", "choose"), hint("s", "save as a config file"), hint("q", "quit"))
	if p.notice != nil {
		keys = p.notice
	}
	footer.write(0, 0, keys)
	if body.height < leastPickerList {
		p.drawList(body)
		return
	}

	// The details get the same room for every choice, so that the list stands still.
	detailRows := 0
	for _, choice := range p.Choices {
		detailRows = max(detailRows, len(detailsOf(choice, body.width-4))+2)
	}
	if body.height-detailRows < leastPickerList {
		detailRows = 0
	}
	listRows := len(p.rows()) + 2
	list, details := body.splitTop(min(listRows, body.height-detailRows))
	p.drawList(list.box(faint, text(bold, "Likely series, the best first"), text(muted, p.period())))
	if detailRows > 0 {
		p.drawDetails(details, detailRows)
	}
}

// period says how much time the sparklines show.
func (p *picker) period() string {
	if p.Latest != nil {
		return "live"
	}
	return "last " + briefSpan(time.Duration(len(p.Choices[0].History)-1)*p.Step)
}

// pickerRow is a job's heading, or else a place in the order of the choices.
type pickerRow struct {
	heading string
	place   int
}

func (p *picker) rows() (rows []pickerRow) {
	for place, i := range p.order {
		if job := p.Choices[i].Job; job != "" && (place == 0 || job != p.Choices[p.order[place-1]].Job) {
			rows = append(rows, pickerRow{heading: "job " + model.Plain(job)})
		}
		rows = append(rows, pickerRow{place: place})
	}
	return rows
}

func (p *picker) drawList(c canvas) {
	rows, longest := p.rows(), 0
	for _, choice := range p.Choices {
		longest = max(longest, ansi.StringWidth(model.Plain(choice.Gauge)))
	}
	nameWidth := min(longest+len("> "), max(c.width/2, c.width-pickerValueWidth-20))
	selected := slices.Index(rows, pickerRow{place: p.cursor})
	first := clamp(selected-c.height/2, 0, len(rows)-c.height)
	for y, row := range rows[first:min(len(rows), first+c.height)] {
		if row.heading != "" {
			c.write(0, y, text(muted, row.heading))
			continue
		}
		choice, mark, in, plot := p.Choices[p.order[row.place]], "  ", normal, muted
		if row.place == p.cursor {
			mark, in, plot = "> ", accent|bold, accent
		}
		name, rest := c.part(0, y, c.width, 1).splitLeft(nameWidth)
		value, spark := rest.splitLeft(pickerValueWidth)
		name.write(0, 0, text(in, mark+model.Plain(choice.Gauge)))
		value.writeRight(0, text(in, presentValue(choice.History)))
		p.drawHistory(spark.part(len(gap), 0, spark.width, 1), choice.History, plot)
	}
}

func presentValue(history []float64) string {
	if last := history[len(history)-1]; math.Abs(last) < 1<<53 {
		return model.Count(int64(max(0, math.Round(last))))
	}
	return absent
}

// drawHistory fits a past to the width, by the peak of each column. A history that grows shows its latest values.
func (p *picker) drawHistory(c canvas, history []float64, in style) {
	columns := history[max(0, len(history)-c.width):]
	if p.Latest == nil {
		columns = make([]float64, c.width)
		for x := range columns {
			from := x * len(history) / c.width
			peak, found := highest(history[from:max(from+1, (x+1)*len(history)/c.width)])
			if columns[x] = peak; !found {
				columns[x] = math.NaN()
			}
		}
	}
	top, _ := highest(columns)
	if c.height == 1 {
		top *= 8.0 / 7 // leaves a gap under the row above
	}
	bars(c, columns, top, in)
}

var flagBeforeValue = regexp.MustCompile(`( --[a-z-]+) `)

func detailsOf(choice Choice, width int) []line {
	// A command may be longer than outside text is allowed to be, so each word is made safe by itself.
	words := strings.Fields(choice.Command)
	for i, word := range words {
		words[i] = model.Plain(word)
	}
	const noBreak = "\u00a0" // keeps a flag on one line with its value
	command := wrap(width, text(muted, "$ "), normal, flagBeforeValue.ReplaceAllString(strings.Join(words, " "), "$1"+noBreak))
	for _, l := range command {
		l[len(l)-1].text = strings.ReplaceAll(l[len(l)-1].text, noBreak, " ")
	}
	return slices.Concat(wrap(width, nil, normal, model.Plain(choice.Why)), []line{nil}, command)
}

// drawDetails gives any room beyond rows to a larger chart of the choice.
func (p *picker) drawDetails(c canvas, rows int) {
	const leastChart, tallestChart = 4, 16
	choice, chartRows := p.Choices[p.order[p.cursor]], min(tallestChart, c.height-rows-1)
	if chartRows < leastChart {
		chartRows = -1
	}
	c, _ = c.splitTop(rows + chartRows + 1)
	var peak line
	if top, found := highest(choice.History); found {
		peak = labelled("peak", presentValue([]float64{top}))
	}
	inside := c.box(faint, text(bold, model.Plain(choice.Gauge)), peak)
	chart, words := inside.splitTop(chartRows + 1)
	if chartRows > 0 {
		p.drawHistory(chart.part(0, 0, chart.width, chartRows), choice.History, accent)
	}
	words.writeLines(detailsOf(choice, inside.width))
}
