package model

import (
	"slices"

	"stormwatch/model/view"
)

// passing lists the findings that describe a condition, which ends. The others are claims, which later
// evidence can contradict.
var passing = []string{"retry-overload", "flapping", "recurring-storm", "id-takeover", "never-subscribed", "refused-loop", "cap-too-low", "imbalance", "crash-loop"}

// Judge names what a snapshot and its evidence prove, and what they only hint at. The snapshot has every figure and
// its state, and is yet to get its reason.
type Judge func(*view.Snapshot, view.Evidence) (findings, undecided []view.Finding)

// diagnose adds the findings to a snapshot, and logs those that came or went.
func (f *Fold) diagnose(s *view.Snapshot, judge Judge) {
	findings, undecided := judge(s, f.Evidence())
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
	s.Findings, s.Undecided, s.Log = append(s.Findings, findings...), append(s.Undecided, undecided...), f.run.Entries()
}

func sameAs(f view.Finding) func(view.Finding) bool {
	return func(other view.Finding) bool { return f.ID == other.ID && f.Cohort == other.Cohort }
}
