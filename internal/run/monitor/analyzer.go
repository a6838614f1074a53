package monitor

import (
	"stormwatch/internal/judge/diagnose"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Analyzer is the fold with findings. Live runs and replays share it, so they cannot disagree. It is
// not safe for concurrent use.
type Analyzer struct{ *model.Fold }

// NewAnalyzer returns an analyzer that has seen nothing.
func NewAnalyzer() *Analyzer { return &Analyzer{model.NewFold()} }

// Apply adds one observation, and on a tick judges the findings.
func (a *Analyzer) Apply(o observe.Observation) { a.ApplyWith(o, diagnose.Judge) }
