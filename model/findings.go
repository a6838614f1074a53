package model

import (
	"slices"

	"stormwatch/model/view"
)

// passing lists the findings that describe a condition, which ends. The others are claims, which later
// evidence can contradict.
var passing = []string{"retry-overload", "flapping", "recurring-storm", "id-takeover", "never-subscribed", "refused-loop", "cap-too-low", "imbalance"}

// Diagnosed adds findings to the latest tick's snapshot, and logs those that came or went. Call it at
// most once after each tick.
func (f *Fold) Diagnosed(findings, undecided []view.Finding) {
	for _, finding := range findings {
		if !slices.ContainsFunc(f.findings, sameAs(finding)) {
			f.run.Note(f.run.Now, view.LogFinding, "%s: %s", finding.Title(), finding.Evidence)
		}
	}
	for _, finding := range f.findings {
		if !slices.ContainsFunc(findings, sameAs(finding)) {
			ending := "withdrawn"
			if slices.Contains(passing, finding.ID) {
				ending = "is over"
			}
			f.run.Note(f.run.Now, view.LogFinding, "%s %s", finding.Title(), ending)
		}
	}
	f.findings = findings

	s := *f.snapshot
	s.Findings, s.Undecided = append([]view.Finding{}, findings...), append([]view.Finding{}, undecided...)
	s.Log = f.run.Entries()
	if s.AllClear && len(findings) > 0 {
		s.AllClear, s.Reason = false, s.Reason+", "+CountOf(len(findings), "finding")
	}
	f.snapshot = &s
}

func sameAs(f view.Finding) func(view.Finding) bool {
	return func(other view.Finding) bool { return f.ID == other.ID && f.Cohort == other.Cohort }
}
