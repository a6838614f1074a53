package observe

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
