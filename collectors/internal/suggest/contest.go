package suggest

import (
	"cmp"
	"math"
	"slices"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
)

// What each kind of evidence adds to a gauge's score. Behaviour can outweigh any name.
const (
	balancePoints = 5
	filesPoints   = 4
	namedPoints   = 3
	movesPoints   = 3
	restartPoints = 2
	surgePoints   = 2
	// sizePoints is the most that a gauge earns by its size, at a point for each digit.
	sizePoints = 3
)

const (
	// perJob bounds a job's candidates, and fewReasons the reasons that are given for one.
	perJob, fewReasons = 3, 3
	// compared bounds the gauges and the counters of a job that are compared with each other.
	compared = 150
)

// contest compares the families of one job.
type contest struct {
	*job
	kinds
	gauges, counters, files []*trace
	// admitted are the counters, or the parts of them, that could count admissions.
	admitted []*trace
}

func newContest(j *job, traces []*trace, k kinds) *contest {
	c := &contest{job: j, kinds: k}
	promise := make(map[*trace]float64, len(traces))
	for _, t := range traces {
		promise[t] = Promise(t.family()) + points(t.rises > 0, 2) + points(t.peak > 0, 1)
	}
	slices.SortStableFunc(traces, func(a, b *trace) int { return cmp.Compare(promise[b], promise[a]) })
	for _, t := range traces {
		if filesPattern.MatchString(t.family()) {
			c.files = append(c.files, t)
			continue
		}
		if k.mayBeGauge(t) && len(c.gauges) < compared {
			c.gauges = append(c.gauges, c.openOnly(t))
		}
		if k.mayBeCounter(t) && len(c.counters) < compared {
			c.counters = append(c.counters, t)
			if admitted := c.withStatus(t, "101", "200"); admitted != nil && !t.name.saysRefused() && !t.name.saysClosed() {
				c.admitted = append(c.admitted, admitted)
			}
		}
	}
	return c
}

// candidates returns the job's best few.
func (c *contest) candidates(presets []*extract.Preset) (found []Candidate) {
	frame, taken := frameOf(c.series), map[string]bool{}
	for _, p := range presets {
		if t := c.trace(p.Active); t != nil && p.Detect.Any(frame) {
			candidate := c.byPreset(p, t)
			if p.Platform {
				return []Candidate{candidate} // its other gauges are of no interest
			}
			found = append(found, candidate)
		}
	}
	for _, gauge := range append(slices.Clone(c.gauges), c.differences()...) {
		if candidate, likely := c.judge(gauge); likely {
			found = append(found, candidate)
		}
	}
	slices.SortStableFunc(found, func(a, b Candidate) int { return cmp.Compare(b.score, a.score) })
	// A family has one role, which the better candidate decides.
	found = slices.DeleteFunc(found, func(each Candidate) bool {
		repeated := taken[each.Active[0].Family]
		for _, term := range slices.Concat(each.Active, each.Accepted, each.Shed) {
			taken[term.Family] = taken[term.Family] || !repeated
		}
		return repeated
	})
	return found[:min(len(found), perJob)]
}

func (c *contest) byPreset(p *extract.Preset, t *trace) Candidate {
	candidate := Candidate{Job: c.name, Match: c.match, Preset: p.Name, Active: p.Active, History: t.total}
	if candidate.Reasons = []string{"has the metrics of " + p.Name}; !p.Platform {
		plain, _ := c.judge(t)
		candidate.score = max(plain.score, 0) + 1
	}
	return candidate
}

// judge scores a gauge, and reports whether anything speaks for it.
func (c *contest) judge(gauge *trace) (_ Candidate, likely bool) {
	found := Candidate{Job: c.name, Match: c.match, Active: gauge.selector, History: gauge.total, By: groupingLabels(gauge, c.match)}
	credit := func(seen bool, n float64, reason string) {
		if seen {
			found.score, found.Reasons, likely = found.score+n, append(found.Reasons, reason), true
		}
	}
	m, isDifference := c.motion[gauge.family()], gauge.isDifference()
	if isDifference {
		m = gauge.motion
	}
	admissions := c.admissions(gauge)
	credit(admissions.balanced && !isDifference, balancePoints, "equals opened less closed")
	credit(slices.ContainsFunc(c.files, func(files *trace) bool { return nearFiles(gauge, files) || inStep(gauge, files) }),
		filesPoints, "is close to the process's open files")
	if i := slices.IndexFunc(c.gauges, func(above *trace) bool { return c.onlyRises(above) == c.onlyRises(gauge) && inStep(gauge, above) }); i >= 0 && len(c.files) == 0 {
		credit(true, filesPoints-1, "moves in step with "+c.gauges[i].family())
	}
	credit(m.rises > 0 && m.falls > 0 && gauge.peak >= fewStreams, movesPoints-points(m.seldomFalls(), 1), "moves both ways")
	credit(gauge.emptied > 0 && gauge.peak >= fewStreams, restartPoints, "falls at a restart")
	credit(admissions.surges && !admissions.balanced && !isDifference, surgePoints, "surges when its counter does")
	credit(gauge.name.namesStreams(), 0, "is named like streams")

	found.score += gauge.name.gaugePoints() + min(sizePoints, math.Log10(gauge.peak+1)) - c.doubts(gauge)
	if !likely || found.score <= 0 {
		return found, false
	}
	if admissions.trace != nil {
		found.Accepted = admissions.selector
	}
	found.Shed, found.Reasons = c.refusals(gauge, found.Accepted), found.Reasons[:min(len(found.Reasons), fewReasons)]
	found.proxy = parseName(c.name).has(proxyWords) || gauge.name.has(proxyWords) ||
		slices.ContainsFunc(gauge.series[0].Labels, func(l series.Label) bool { return parseName(l.Name).has(proxyWords) })
	return found, true
}

// doubts returns the points that a gauge loses.
func (c *contest) doubts(gauge *trace) float64 {
	m, isDifference := c.motion[gauge.family()], gauge.isDifference()
	shadow := !gauge.name.namesStreams() && slices.ContainsFunc(c.gauges, func(below *trace) bool { return !below.setting && shadows(gauge, below) })
	counts := !isDifference && m.seldomFalls() && c.declared[gauge.family()] != "gauge" && (gauge.name.saysTotal() || gauge.name.has(acceptWords))
	return points(gauge.peak == 0, 2) + points(gauge.setting, 3) + points(gauge.unrest() > 0.3, 3) +
		points(counts || (c.onlyRises(gauge) && !isDifference), 3) + points(isDifference, 2) + points(shadow, 3)
}
