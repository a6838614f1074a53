package model

// Drill is the progress of a running drill.
type Drill struct {
	Name  string `json:"name"`
	Steps []Step `json:"steps"`
}

// Step is one line of a drill's step list.
type Step struct {
	Name  string    `json:"name"`
	State StepState `json:"state"`
	// Detail says what the step did, or why it failed.
	Detail string `json:"detail,omitempty"`
}

// StepState is how far a step has got.
type StepState string

// The states of a step.
const (
	StepPending StepState = "pending"
	StepRunning StepState = "running"
	StepDone    StepState = "done"
	StepFailed  StepState = "failed"
	StepSkipped StepState = "skipped"
)

// Verdict is a drill's result.
type Verdict struct {
	Outcome Result  `json:"outcome"`
	Checks  []Check `json:"checks"`
}

// Check is one expectation, with what was measured or why nothing could be.
type Check struct {
	Name     string `json:"name"`
	Limit    string `json:"limit"`
	Measured string `json:"measured"`
	Outcome  Result `json:"outcome"`
}

// Result is the outcome of a check or a drill.
type Result string

// The results.
const (
	Pass         Result = "pass"
	Fail         Result = "fail"
	Inconclusive Result = "inconclusive"
)

func (d Drill) plain() *Drill {
	steps := make([]Step, len(d.Steps))
	for i, s := range d.Steps {
		steps[i] = Step{Plain(s.Name), plain(s.State), Plain(s.Detail)}
	}
	return &Drill{Plain(d.Name), steps}
}

func (v Verdict) plain() *Verdict {
	checks := make([]Check, len(v.Checks))
	for i, c := range v.Checks {
		checks[i] = Check{Plain(c.Name), Plain(c.Limit), Plain(c.Measured), plain(c.Outcome)}
	}
	return &Verdict{plain(v.Outcome), checks}
}
