package incident

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

const mostSteps = 20_000

// measureServers sums the instances' readings, and finds what they show of the system.
func (in *Incident) measureServers(instances []*instance, onset, from float64) error {
	var paths []path
	var backs []float64
	first := 0.0
	for _, each := range instances {
		samples := each.since(onset, from-onset, in.end+in.every)
		p := pathOf(samples, in.every, in.end)
		if paths = append(paths, p); p.back != nil {
			backs = append(backs, *p.back)
		}
		if in.readServers = each.layer == serverLayer; in.readServers && p.stopped {
			in.Removed++
		}
		if !p.held {
			continue
		}
		first, in.stopped = min(first, p.knots[0].at), in.stopped || p.stopped
		in.countsAccepted, in.countsRefused = in.countsAccepted || each.accepted.exported, in.countsRefused || each.shed.exported
		in.describeInstance(each.layer, samples)
	}
	in.Removed = max(in.Removed-len(backs), 0)
	grid := newSeries(first, in.end, max(min(in.every/2, 0.5), (in.end-first)/mostSteps))
	in.totals = sum(paths, grid)
	if in.Clients = int(math.Round(in.open.at(-grid.step))); first == 0 || in.Clients == 0 {
		return errors.New("no open streams were counted before it: start the window earlier")
	}
	in.Lost = in.Clients - int(math.Round(slices.Min(in.open.between(0, in.end))))
	if in.Lost <= 0 {
		return errors.New("no streams were lost in it, and plan replays only storms that begin with a loss")
	}
	in.measureVisits(paths, first)
	in.mergeLayers()
	in.measureDown(backs)
	// So far, the hold was counted from the onset.
	in.Limits.Warmup.Hold = duration(Round((in.Limits.Warmup.Hold - in.Down).Seconds()))
	in.measureQueue()
	in.measureAnswers()
	return nil
}

// since returns the samples between two times, counted from the onset.
func (in *instance) since(onset, from, to float64) (samples []sample) {
	for _, s := range in.samples {
		if s.at -= onset; s.started != 0 {
			s.started -= onset
		}
		if s.at >= from && s.at <= to {
			samples = append(samples, s)
		}
	}
	return samples
}

// describeInstance counts one that ran before the onset, and takes its cap and warm-up.
func (in *Incident) describeInstance(l layer, samples []sample) {
	samples = slices.DeleteFunc(slices.Clone(samples), func(s sample) bool { return s.down })
	after, _ := slices.BinarySearchFunc(samples, 0, func(s sample, at float64) int { return cmp.Compare(s.at, at) })
	before := samples[max(after-1, 0)]
	if l != serverLayer {
		in.Instances = max(in.Instances, before.upstreams)
		return
	}
	in.Instances++
	in.Limits.MaxStreams = int(before.limit)
	lowered := slices.DeleteFunc(samples[after:], func(s sample) bool { return s.limit == 0 || s.limit >= before.limit })
	if len(lowered) == 0 {
		return
	}
	start, last := lowered[0], lowered[len(lowered)-1]
	rising := slices.IndexFunc(lowered, func(s sample) bool { return s.limit > start.limit })
	rate, risesAt := (before.limit-start.limit)/in.every, last.at
	if rising >= 0 && last.at > lowered[rising].at {
		rate = (last.limit - lowered[rising].limit) / (last.at - lowered[rising].at)
		risesAt = lowered[rising].at - (lowered[rising].limit-start.limit)/rate
	}
	if rate > 0 {
		in.Limits.Warmup = policy.Warmup{Streams: int(start.limit), Hold: duration(risesAt), Rate: Round(rate)}
	}
}

// measureVisits finds how often clients leave, in the calm that began at a time.
func (in *Incident) measureVisits(paths []path, from float64) {
	const fewest = 3
	to := -in.open.step
	var left float64
	switch {
	case in.eventsCoverAll():
		from = max(from, in.events[0].at)
		left = in.departures(from)
	case in.countsAccepted:
		left = in.accepted.rise(from, to) - in.open.rise(from, to)
	default:
		left = departuresOfGauge(paths) * (to - from)
	}
	if visit := mean(in.open.between(from, to)) * (to - from) / left; left >= fewest && visit <= (24*time.Hour).Seconds() {
		in.Visit = duration(Round(max(visit, 1)))
	}
	if in.countsAccepted {
		return
	}
	// Each stream that a gauge gains was admitted, and so was one for each visitor who left meanwhile.
	for i := in.open.index(0) + 1; i < len(in.open.values); i++ {
		gained := in.open.values[i] - in.open.values[i-1] + in.leaving(in.open.values[i])*in.open.step
		in.accepted.values[i] = in.accepted.values[i-1] + gained
	}
}

// leaving is how many of so many clients end their visit in a second.
func (in *Incident) leaving(clients float64) float64 {
	if in.Visit == 0 {
		return 0
	}
	return clients / in.Visit.Seconds()
}

// atOnset reports whether an event is the end of a stream that the storm cut.
func (in *Incident) atOnset(e *event) bool {
	const early, late = -1, 5 // a proxy or a busy client can take seconds to notice
	return e.kind == observe.EventEnd && e.outcome != observe.Left && e.at > early && e.at < late
}

// eventsCoverAll reports whether the probe saw the system's clients, and not only a few test clients beside them.
func (in *Incident) eventsCoverAll() bool {
	cut := 0.0
	for i := range in.events {
		if in.atOnset(&in.events[i]) {
			cut += in.weight
		}
	}
	return cut >= float64(in.Lost)/2
}

// departures counts the streams that ended in the calm, and whose client did not ask for another.
func (in *Incident) departures(from float64) float64 {
	away := map[uint64]bool{}
	for _, e := range in.events {
		if e.kind == observe.EventAttempt {
			delete(away, e.client)
		} else if e.kind == observe.EventEnd && e.at >= from && e.at < -1 {
			away[e.client] = true
		}
	}
	return float64(len(away)) * in.weight
}

// departuresOfGauge is the visitors who leave in a second. Where as many arrive as leave, each by chance, a gauge's
// mean square change is the sum of the two. Changes far beyond the usual are something else, such as a launch.
func departuresOfGauge(paths []path) (rate float64) {
	for _, p := range paths {
		var squares []float64
		for i := 1; i < len(p.knots) && p.knots[i].at < 0; i++ {
			if a, b := p.knots[i-1], p.knots[i]; b.at > a.at {
				squares = append(squares, (b.open-a.open)*(b.open-a.open)/(b.at-a.at))
			}
		}
		const threeSigma = 20 // in medians of the square of a normal draw
		limit := threeSigma * max(median(squares), 0.1)
		rate += mean(slices.DeleteFunc(squares, func(square float64) bool { return square > limit })) / 2
	}
	return rate
}

func isAttempt(e *event) bool  { return e.kind == observe.EventAttempt }
func isPoll(e *event) bool     { return e.kind == observe.EventPoll }
func isAccepted(e *event) bool { return isAttempt(e) && e.outcome == observe.Accepted }
func isRefused(e *event) bool  { return isAttempt(e) && e.outcome != observe.Accepted }

// mergeLayers takes the refusals from whichever saw more: a proxy refuses what its servers never hear of.
func (in *Incident) mergeLayers() {
	in.atServers = in.readServers
	in.refused = in.open.count(in.events, in.weight, isRefused)
	if in.refused.at(in.end) < 0.9*(in.shed.at(in.end)+in.abandoned.at(in.end)) {
		for i := range in.refused.values {
			in.refused.values[i] = in.shed.values[i] + in.abandoned.values[i]
		}
	} else if in.eventsCoverAll() {
		in.countsRefused, in.atServers = true, false
	}
	if in.timedOut = in.open.count(in.events, in.weight, func(e *event) bool { return e.abandoned }); in.timedOut.at(in.end) < in.abandoned.at(in.end) {
		in.timedOut = in.abandoned
	}
}

// Total reports whether the storm cut all streams, or so nearly all that the others may have been new.
func (in *Incident) Total() bool { return 10*in.Lost >= 9*in.Clients }

// measureAnswers finds what refused clients were told, while the instances were down and after.
func (in *Incident) measureAnswers() {
	down := in.Down.Seconds()
	answers := map[policy.WhileDown]int{}
	var asked, hints []float64
	withRetry := 0
	for i := range in.events {
		switch e := &in.events[i]; {
		case e.kind == observe.EventEnd && e.hint > 0:
			hints = append(hints, e.hint)
		case !isRefused(e) || e.at < 0:
		case e.at < down:
			answers[whileDown(e)]++
		case e.status == http.StatusOK && e.hint > 0:
			withRetry, asked = withRetry+1, append(asked, e.hint)
		case e.retryAfter > 0:
			asked = append(asked, e.retryAfter)
		}
	}
	in.AnsweredWhileDown = down > 0 && (!in.atServers || !in.stopped) && in.refused.at(down) >= 1
	if answers[policy.DownRetries] >= fewestInCohort { // it gives a WebSocket a status all the same
		in.WhileDown = new(policy.DownRetries)
	} else if len(answers) > 0 {
		in.WhileDown = new(slices.MaxFunc(slices.Sorted(maps.Keys(answers)), func(a, b policy.WhileDown) int { return answers[a] - answers[b] }))
	}
	if in.Pacing.RetryAfter, in.Pacing.RetryHint = spanOf(asked), spanOf(hints); 2*withRetry > len(asked) {
		in.Pacing.ShedWith = policy.ShedRetry
	}
}

func whileDown(e *event) policy.WhileDown {
	switch {
	case e.abandoned:
		return policy.DownHangs
	case e.status >= http.StatusBadRequest || (e.status == http.StatusOK && e.outcome == observe.Shed):
		return policy.WhileDown(e.status)
	}
	return policy.DownRefuses
}

func spanOf(values []float64) input.Span {
	if len(values) == 0 {
		return input.Span{}
	}
	return input.Span{Min: duration(Round(slices.Min(values))), Max: duration(Round(slices.Max(values)))}
}
