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
)

// A figure that moved by less than this share is called the same, because jitter alone moves it.
const noise = 0.1

// compare turns the head of after's page into that of a comparison, and returns the sections that compare.
func compare(p *page, after, before *Run) []section {
	p.Title = fmt.Sprintf("%s against %s", after.name, before.name)
	p.Simulated = p.Simulated || before.last.Simulated
	p.Subtitle = "Two runs, aligned at their drops"
	for i, caution := range p.Cautions {
		p.Cautions[i] = "After: " + caution
	}
	for _, caution := range before.cautions() {
		p.Cautions = append(p.Cautions, "Before: "+caution)
	}

	runs := &table{Columns: []column{{"Run", word}, {"Recording", prose}, {"Outcome", prose}}}
	for i, r := range []*Run{before, after} {
		outcome, _ := r.outcome()
		runs.add(text([]string{"before", "after"}[i]), text(r.name+" · "+r.span()), outcome)
	}
	var storms []section
	afters, befores := pairable(after, before)
	for i := range min(len(afters), len(befores), maxCharted) {
		storms = append(storms, compareStorms(afters[i], befores[i]))
		if !alike(afters[i], befores[i]) {
			p.Cautions = append(p.Cautions, fmt.Sprintf("Storm %d differs in its cause or its number of streams, which may explain a change.", afters[i].Number))
		}
	}
	switch {
	case len(storms) == 0:
		p.Cautions = append(p.Cautions, fmt.Sprintf("There are no drops to align: before had %s and after had %s.",
			model.CountOf(len(befores), "storm"), model.CountOf(len(afters), "storm")))
	case len(storms) < max(len(afters), len(befores)):
		p.Cautions = append(p.Cautions, fmt.Sprintf("Storms are paired in order, and %d of them compared: before had %d and after had %d.", len(storms), len(befores), len(afters)))
	}
	findings := compareFindings(after, before)
	p.Outcome, p.Reason = compareOutcome(p.Outcome, storms, findings)
	return slices.Concat([]section{{Title: "Runs", Table: runs}}, storms, []section{findings, compareChecks(after, before), compareSettings(after, before)})
}

// compareOutcome sums a comparison up. Better is green only if the run after is, too.
func compareOutcome(after cell, storms []section, findings section) (outcome cell, reason string) {
	figures, found := map[tone][]string{}, map[tone][]string{}
	for _, s := range storms {
		for _, row := range s.Table.Rows {
			moved := row[len(row)-1].Tone
			figures[moved] = appendNew(figures[moved], strings.ToLower(row[0].Text))
		}
	}
	for _, f := range findings.Findings {
		found[f.Status.Tone] = appendNew(found[f.Status.Tone], f.ID)
	}
	list := func(label string, names []string) string {
		if len(names) == 0 {
			return ""
		}
		return label + ": " + strings.Join(names, ", ") + ". "
	}
	better, worse := len(figures[good])+len(found[good]) > 0, len(figures[bad])+len(found[bad]) > 0
	reason = list("Better", figures[good]) + list("Worse", figures[bad]) + list("Findings gone", found[good]) + list("New findings", found[bad])
	reason += "The run after: " + after.Text + "."
	switch {
	case len(storms) == 0:
		return cell{"NO DROPS TO COMPARE", warn}, reason
	case better && worse:
		return cell{"MIXED", warn}, reason
	case worse:
		return cell{"WORSE", bad}, reason
	case !better:
		return cell{"NO CLEAR CHANGE", warn}, reason
	case after.Tone == good:
		return cell{"BETTER", good}, reason
	}
	return cell{"BETTER", warn}, reason
}

func appendNew(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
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

func compareStorms(after, before *storm) section {
	s := section{Title: fmt.Sprintf("Storm %d", after.Number), Lead: fmt.Sprintf("In both runs: %s.", after.Cause)}
	if after.Number != before.Number {
		s.Title += fmt.Sprintf(" against storm %d", before.Number)
	}
	if after.Cause != before.Cause {
		s.Lead = fmt.Sprintf("Before: %s. After: %s.", before.Cause, after.Cause)
	}
	s.Table = &table{Columns: []column{{"Figure", prose}, {"Before", number}, {"After", number}, {"Change", prose}}}
	was := before.measures()
	for i, is := range after.measures() {
		s.Table.add(text(is.name), was[i].cell(), is.cell(), change(is, was[i]))
	}
	if a, b := after.arrivals, before.arrivals; a.Source != b.Source && a.Source != "" && b.Source != "" {
		s.Footnote = fmt.Sprintf("Arrivals come from %s before and from %s after. Metrics blur a peak that clients show.", b.Source, a.Source)
	}
	if after.history != nil && before.history != nil {
		s.Charts = comparedCharts(after, before)
	}
	return s
}

// change says how a figure moved. It claims nothing that a lower bound cannot prove.
func change(is, was measure) cell {
	fell := is.value < was.value
	switch {
	case !is.known || !was.known:
		return unknown
	case (is.atLeast && is.value <= was.value) || (was.atLeast && is.value >= was.value):
		return cell{"cannot tell", faint}
	case is.value == was.value:
		return cell{"same", faint}
	}
	verdict, direction := cell{"worse", bad}, "up"
	if fell {
		verdict, direction = cell{"better", good}, "down"
	}
	if is.atLeast || was.atLeast {
		return verdict
	}
	moved, share := "up from none", math.Abs(is.value-was.value)/was.value
	switch {
	case is.value == 0:
		moved = "down to none"
	case share < 0.01:
		moved = direction + " less than 1%"
	case was.value != 0:
		moved = fmt.Sprintf("%s %s%%", direction, model.Count(int64(share*100+1e-9))) // rounded down, so that only none reads 100%
	}
	switch {
	case is.neutral:
		return cell{moved, faint}
	case share < noise, is.peak && math.Abs(is.value-was.value) < 2*math.Sqrt(is.value+was.value):
		return cell{"about the same: " + moved, faint}
	}
	return cell{verdict.Text + ": " + moved, verdict.Tone}
}

func compareFindings(after, before *Run) section {
	s := section{Title: "Findings"}
	for _, f := range after.last.Findings {
		status := cell{"new", bad}
		if among(before.last.Findings, f) {
			status = cell{"still there", warn}
		}
		s.Findings = append(s.Findings, finding{f, status})
	}
	for _, f := range before.last.Findings {
		status := cell{"gone", good}
		switch {
		case among(after.last.Findings, f):
			continue
		case among(after.last.Undecided, f):
			status = cell{"undecided after", warn}
		case len(after.storms) == 0 && len(before.storms) > 0:
			status = cell{"not tested: after had no storm", warn}
		case after.last.Clients.Total == 0 && before.last.Clients.Total > 0:
			status = cell{"not tested: after saw no clients", warn}
		default:
			f.Fix = ""
		}
		f.Evidence = "Before: " + f.Evidence
		s.Findings = append(s.Findings, finding{f, status})
	}
	if len(s.Findings) == 0 {
		s.Lead = "Neither run ended with a finding."
	}
	return s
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
