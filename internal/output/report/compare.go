package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// compare turns the head of after's page into that of a comparison, and returns the sections that compare.
func compare(p *page, after, before *Run) []section {
	p.Title = fmt.Sprintf("%s against %s", after.name, before.name)
	p.Simulated = p.Simulated || before.last.Simulated
	p.Subtitle = "Two runs, with each storm drawn from its onset"
	for i, caution := range p.Cautions {
		p.Cautions[i] = "After: " + caution
	}
	for _, caution := range before.cautions() {
		p.Cautions = append(p.Cautions, "Before: "+caution)
	}

	runs := &table{Columns: []column{{"Run", word}, {"Recording", prose}, {"Outcome", prose}}}
	for i, r := range []*Run{before, after} {
		runs.add(text([]string{"before", "after"}[i]), text(r.name+" · "+r.span()), r.outcome())
	}
	findings, differences := compareFindings(after, before)
	differences = append(differences, verdictDifference(after, before))
	lost := figureDifference(byClients, after.worstOf(clientsLost), before.worstOf(clientsLost), "")
	stale := figureDifference(byClients, after.worstOf(clientsStale), before.worstOf(clientsStale), "")
	if differences = append(differences, lost); stale.movement != lost.movement { // a client that is lost is stale too
		differences = append(differences, stale)
	}
	var storms []section
	afters, befores := pairable(after, before)
	for i := range min(len(afters), len(befores), maxCharted) {
		s, moved := compareStorms(afters[i], befores[i], len(afters) > 1)
		storms, differences = append(storms, s), append(differences, moved...)
		if !alike(afters[i], befores[i]) {
			p.Cautions = append(p.Cautions, fmt.Sprintf("Storm %d differs in its cause or its number of streams, which may explain a change.", afters[i].Number))
		}
	}
	switch {
	case len(storms) == 0:
		counts := fmt.Sprintf("the run before had %s and the run after had %s", model.CountOf(len(befores), "storm"), model.CountOf(len(afters), "storm"))
		differences = append(differences, difference{movement{mayBeBetter: true, mayBeWorse: true}, byLoadAndTime, "there are no storms to compare, as " + counts})
	case len(storms) < max(len(afters), len(befores)):
		p.Cautions = append(p.Cautions, fmt.Sprintf("Storms are paired in order, and %d of them compared: before had %d and after had %d.", len(storms), len(befores), len(afters)))
	}
	outcome := decide(differences)
	p.Outcome, p.Reason = cell{outcome, warn}, strings.TrimSpace(headline(outcome, differences))
	switch {
	case outcome == "WORSE":
		p.Outcome.Tone = bad
	case outcome == "BETTER" && after.outcome().Tone == good: // better is green only if the run after is, too
		p.Outcome.Tone = good
	}
	return slices.Concat([]section{{Title: "Runs", Table: runs}}, storms, []section{findings, compareChecks(after, before), compareSettings(after, before)})
}

// pairable returns the storms to pair. Where both runs have storms that were caused on purpose, a
// detected one in between must not shift the pairs.
func pairable(after, before *Run) (afters, befores []*storm) {
	caused := func(r *Run) []*storm {
		return slices.DeleteFunc(slices.Clone(r.storms), func(s *storm) bool { return !s.caused() })
	}
	if afters, befores = caused(after), caused(before); len(afters) > 0 && len(befores) > 0 {
		return afters, befores
	}
	return after.storms, before.storms
}

// alike reports whether two storms were the same test. A detected storm's cause is worded from its figures.
func alike(a, b *storm) bool {
	sized := a.Baseline == nil || b.Baseline == nil || math.Abs(float64(*a.Baseline-*b.Baseline)) <= noise*float64(*b.Baseline)
	return sized && (a.Cause == b.Cause || (!a.caused() && !b.caused()))
}

// compareStorms returns a pair's section, and how its load and times differ.
func compareStorms(after, before *storm, several bool) (s section, differences []difference) {
	s = section{Title: fmt.Sprintf("Storm %d", after.Number), Lead: "In both runs: " + sentence(after.Cause)}
	if after.Number != before.Number {
		s.Title += fmt.Sprintf(" against storm %d", before.Number)
	}
	if after.Cause != before.Cause {
		s.Lead = fmt.Sprintf("Before: %s After: %s", sentence(before.Cause), sentence(after.Cause))
	}
	where := ""
	if several {
		where = fmt.Sprintf(" in storm %d", after.Number)
	}
	s.Table = &table{Columns: []column{{"Figure", prose}, {"Before", number}, {"After", number}, {"Change", prose}}}
	layer := sharedShedLayer(after, before)
	earlier := before.measures(cmp.Or(layer, before.shedLayer()))
	for i, is := range after.measures(cmp.Or(layer, after.shedLayer())) {
		was := earlier[i]
		if is.known || was.known {
			s.Table.add(text(is.name), was.cell(), is.cell(), change(is, was))
		}
		if !is.neutral && is.name != clientsLost && is.name != clientsStale {
			differences = append(differences, figureDifference(byLoadAndTime, is, was, where))
		}
	}
	if layer != "" && len(after.sheds)+len(before.sheds) > 2 {
		s.Footnote = "The sheds of both runs were counted at the same layer: " + layer + "."
	}
	if after.history != nil && before.history != nil {
		s.Charts = comparedCharts(after, before)
	}
	return s, differences
}

// everFound returns a run's findings, one for each id. It has those that ended before the run did, unless
// later evidence withdrew them. Cohorts are not compared, because a fixed client often has a new name.
func (r *Run) everFound() (found []view.Finding) {
	all := slices.Clone(r.last.Findings)
	for _, f := range r.findings {
		if !r.withdrawn(f.ID) {
			f.Evidence = f.worst
			all = append(all, f.Finding)
		}
	}
	for _, f := range all {
		if !hasID(found, f.ID) {
			found = append(found, f)
		}
	}
	return found
}

func hasID(list []view.Finding, id string) bool {
	return slices.ContainsFunc(list, func(f view.Finding) bool { return f.ID == id })
}

// untested says why a run's silence on a finding that another run had proves nothing, if it does not.
func (r *Run) untested(id string, other *Run) string {
	switch {
	case hasID(r.last.Undecided, id):
		return "left it undecided"
	case r.last.Verdict != nil && r.last.Verdict.Outcome == observe.Pass:
		return ""
	case r.cutShort():
		return "ended too soon"
	case len(r.storms) == 0 && len(other.storms) > 0:
		return "had no storm"
	case r.last.Clients.Total+r.last.Clients.Logged == 0 && other.last.Clients.Total+other.last.Clients.Logged > 0:
		return "saw no clients"
	}
	return ""
}

func compareFindings(after, before *Run) (s section, differences []difference) {
	s.Title = "Findings"
	add := func(f view.Finding, status cell, m movement) {
		s.Findings = append(s.Findings, finding{f, status})
		differences = append(differences, difference{m, byFindings, fmt.Sprintf("the finding %s is %s", f.ID, status.Text)})
	}
	is, was := after.everFound(), before.everFound()
	for _, f := range is {
		switch why := before.untested(f.ID, after); {
		case hasID(was, f.ID):
			add(f, cell{"still there", warn}, movement{})
		case why != "":
			add(f, cell{"only in the run after, but the run before " + why, warn}, movement{mayBeWorse: true})
		default:
			add(f, cell{"new", bad}, movement{worse: true})
		}
	}
	for _, f := range was {
		f.Evidence = "Before: " + f.Evidence
		switch why := after.untested(f.ID, before); {
		case hasID(is, f.ID):
		case why != "":
			add(f, cell{"not tested: the run after " + why, warn}, movement{mayBeBetter: true})
		default:
			f.Fix = ""
			add(f, cell{"gone", good}, movement{better: true})
		}
	}
	if len(s.Findings) == 0 {
		s.Lead = "Neither run had a finding."
	}
	if after.cutShort() {
		differences = append(differences, difference{movement{mayBeWorse: true}, byFindings, "the run after ended too soon, so its figures are lower bounds"})
	}
	if before.cutShort() {
		differences = append(differences, difference{movement{mayBeBetter: true}, byFindings, "the run before ended too soon, so its figures are lower bounds"})
	}
	return s, differences
}

func compareChecks(after, before *Run) section {
	if after.last.Verdict == nil || before.last.Verdict == nil {
		return after.checks()
	}
	t := &table{Columns: []column{{"Check", word}, {"Limit", prose}, {"Before", prose}, {"After", prose}}}
	measured := func(c observe.Check) cell {
		outcome := result(c.Outcome)
		return cell{outcome.Text + ": " + c.Measured, outcome.Tone}
	}
	earlier := slices.Clone(before.last.Verdict.Checks)
	for _, c := range after.last.Verdict.Checks {
		limit, was := c.Limit, unknown
		if i := slices.IndexFunc(earlier, func(e observe.Check) bool { return e.Name == c.Name }); i >= 0 {
			if was = measured(earlier[i]); earlier[i].Limit != limit {
				limit = fmt.Sprintf("%s (before: %s)", limit, earlier[i].Limit)
			}
			earlier = slices.Delete(earlier, i, i+1)
		}
		t.add(text(c.Name), text(limit), was, measured(c))
	}
	for _, c := range earlier {
		t.add(text(c.Name), text(c.Limit), measured(c), cell{"not checked", warn})
	}
	return section{Title: "Verdict", Table: t}
}

func compareSettings(after, before *Run) section {
	is, was := after.settingsByName(), before.settingsByName()
	names := slices.AppendSeq(slices.Collect(maps.Keys(is)), maps.Keys(was))
	slices.SortFunc(names, strings.Compare)
	t := &table{Columns: []column{{"Setting", prose}, {"Before", prose}, {"After", prose}}}
	for _, name := range slices.Compact(names) {
		if is[name] != was[name] {
			t.add(text(name), text(cmp.Or(was[name], "not set")), text(cmp.Or(is[name], "not set")))
		}
	}
	if len(t.Rows) == 0 {
		return section{}
	}
	return section{Title: "Settings that differ", Table: t}
}
