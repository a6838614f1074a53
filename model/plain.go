package model

import "stormwatch/model/internal/text"

func plainSettings(s Settings) Settings {
	shown := make(map[string]string, len(s.Shown))
	for key, value := range s.Shown {
		shown[Plain(key)] = Plain(value)
	}
	s.Target, s.Want, s.Shown = Plain(s.Target), Plain(s.Want), shown
	return s
}

func plainDrill(d Drill) *Drill {
	steps := make([]Step, len(d.Steps))
	for i, s := range d.Steps {
		steps[i] = Step{Name: Plain(s.Name), State: text.PlainAs(s.State), Detail: Plain(s.Detail)}
	}
	return &Drill{Name: Plain(d.Name), Steps: steps}
}

func plainVerdict(v Verdict) *Verdict {
	checks := make([]Check, len(v.Checks))
	for i, c := range v.Checks {
		checks[i] = Check{Name: Plain(c.Name), Limit: Plain(c.Limit), Measured: Plain(c.Measured), Outcome: text.PlainAs(c.Outcome)}
	}
	return &Verdict{Outcome: text.PlainAs(v.Outcome), Checks: checks}
}
