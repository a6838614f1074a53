package model

import (
	"stormwatch/model/internal/text"
	"stormwatch/model/observe"
)

func plainSettings(s observe.Settings) observe.Settings {
	shown := make(map[string]string, len(s.Shown))
	for key, value := range s.Shown {
		shown[Plain(key)] = Plain(value)
	}
	s.Target, s.Want, s.Shown = Plain(s.Target), Plain(s.Want), shown
	return s
}

func plainDrill(d observe.Drill) *observe.Drill {
	steps := make([]observe.Step, len(d.Steps))
	for i, s := range d.Steps {
		steps[i] = observe.Step{Name: Plain(s.Name), State: text.PlainAs(s.State), Detail: Plain(s.Detail)}
	}
	return &observe.Drill{Name: Plain(d.Name), Steps: steps}
}

func plainVerdict(v observe.Verdict) *observe.Verdict {
	checks := make([]observe.Check, len(v.Checks))
	for i, c := range v.Checks {
		checks[i] = observe.Check{Name: Plain(c.Name), Limit: Plain(c.Limit), Measured: Plain(c.Measured), Outcome: text.PlainAs(c.Outcome)}
	}
	return &observe.Verdict{Outcome: text.PlainAs(v.Outcome), Checks: checks}
}
