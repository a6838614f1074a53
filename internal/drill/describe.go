package drill

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"stormwatch/internal/traffic/simulator"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// stepList is the drill's steps, between the wait for a ready system and the watch that follows them.
func (d *Drill) stepList() []observe.Step {
	var list []observe.Step
	add := func(name string) { list = append(list, observe.Step{Name: name, State: observe.StepPending}) }
	add("get ready")
	for _, s := range d.steps {
		add(s.title())
	}
	add("watch the recovery")
	for _, s := range d.cleanup {
		add("cleanup: " + s.title())
	}
	return list
}

// setup describes the system in rows of a label and a text, none of which holds a secret.
func (d *Drill) setup() (rows [][2]string) {
	if d.target != nil {
		rows = append(rows, [2]string{"target", d.target.name()})
	} else {
		rows = append(rows, [2]string{"server", cmp.Or(strings.Join(d.server.given, ", "), "default settings")})
	}
	for _, c := range d.fleet {
		rows = append(rows, [2]string{"cohort " + c.Name, c.String()})
	}
	if d.options.Simulate {
		rows = append(rows, [2]string{"simulated", fmt.Sprint("on virtual time, with seed ", d.seed())})
	}
	if d.abortIf != nil {
		rows = append(rows, [2]string{"abort if", d.abortIf.Describe(" or ")})
	}
	return rows
}

func (d *Drill) settings() observe.Settings {
	s := observe.Settings{Target: "drill " + d.Name, FromNow: true, Shown: map[string]string{"interval": d.interval().String()}}
	if s.Simulated = d.options.Simulate; s.Simulated && d.server.zones > 1 {
		s.By = []string{simulator.ZoneLabel}
	}
	if d.target != nil {
		s.Target += " on " + d.target.name()
		s.By = d.target.Groups()
	}
	for _, row := range d.setup() {
		s.Shown[row[0]] = row[1]
	}
	return s
}

// WritePlan says what the drill would do.
func (d *Drill) WritePlan(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(label, text string) { fmt.Fprintf(table, "%s\t%s\n", label, model.Plain(text)) }
	row("drill", d.Name)
	for _, r := range d.setup() {
		row(r[0], r[1])
	}
	for i, step := range d.stepList() {
		row(fmt.Sprint("step ", i+1), step.Name)
	}
	for _, line := range d.expect.Describe() {
		row("expect", line)
	}
	if len(d.expect) == 0 {
		row("expect", "nothing, so it cannot pass")
	}
	if reach := d.Reach(); reach != "" {
		row("needs", "--allow-actions, as it "+reach)
	}
	return table.Flush()
}
