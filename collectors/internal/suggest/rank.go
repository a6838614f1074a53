package suggest

import (
	"maps"
	"slices"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
)

// maxCandidates bounds the list, and with it the queries for their totals.
const maxCandidates = 10

// Candidate is one way to read the streams of a job.
type Candidate struct {
	// Job is empty for a page, and Match then is too.
	Job   string
	Match series.Matchers
	// Preset, if set, has the selectors.
	Preset                 string
	Active, Accepted, Shed series.Selector
	By                     []string
	// Reasons say what was seen that makes Active look like streams.
	Reasons []string
	// History is the total of Active, oldest first, with NaN where it is not known. [Rank] knows only that of
	// the surveyed instances.
	History []float64

	// score is the evidence for the gauge, and standing that with its place among the others.
	score, standing float64
	proxy           bool
}

// Rank returns the gauges that look like open streams, the best first. presets are those that are not used unasked.
func Rank(s Survey, presets []*extract.Preset) []Candidate {
	jobs := s.jobs()
	kinds := kinds{declared: s.Types, motion: map[string]motion{}}
	traces := make([][]*trace, len(jobs))
	for i, j := range jobs {
		for _, family := range slices.Sorted(maps.Keys(j.families)) {
			if t := j.trace(series.Selector{{Family: family}}); t.whole && Promise(family) >= 0 {
				traces[i] = append(traces[i], t)
				kinds.learn(t)
			}
		}
	}
	var all []Candidate
	for i, j := range jobs {
		all = append(all, newContest(j, traces[i], kinds).candidates(presets)...)
	}
	shareEvidence(all)
	all = Order(all)
	return all[:min(len(all), maxCandidates)]
}
