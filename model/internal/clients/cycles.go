package clients

import (
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// A stream that ends sooner than this is no cycle, whatever its regularity.
const minCycle = timeline.Second / 2

// studyCycle looks, as a client returns, at whether its last three streams lasted equally long, or ended at equal
// intervals, and it hung up on each. A
// visitor who moves from page to page also hangs up and returns, but keeps no time.
func (c *client) studyCycle(at timeline.Instant) {
	var ends [4]entry
	found := 0
search:
	for back := uint8(1); back < maxEvents && found < len(ends); back++ {
		switch e := c.eventBefore(back); {
		case e.is(observe.EventEnd, observe.Left, observe.Ended):
			ends[found], found = e, found+1
		case back == 1 || entryKinds[e.kind] == observe.EventEnd:
			break search
		}
	}
	if found < 3 || c.expectsTakeover(0) {
		return
	}
	alike := func(a, b observe.Millis) bool {
		margin := 150 + a/200 + c.source.probe.state.Resolution
		if c.conduct.has(cycling) {
			margin *= 4 // one late timer does not end a cycle
		}
		return max(a-b, b-a) <= margin
	}
	// Its timer may start with each stream, or run by the clock.
	period := ends[0].span.wide()
	if !alike(period, ends[1].span.wide()) || !alike(period, ends[2].span.wide()) {
		period = ends[0].at.Since(ends[1].at)
		if found < 4 || c.group.state.inMassOf(ends[0]) || !alike(period, ends[1].at.Since(ends[2].at)) || !alike(period, ends[2].at.Since(ends[3].at)) {
			return
		}
	}
	away := at.Since(ends[0].at)
	if period < max(minCycle, 10*c.source.probe.state.Resolution) || away > longSilence {
		return
	}
	t := c.troubled()
	t.period, t.cycleEnd = period, entryOutcomes[ends[0].outcome]
	if c.idle*10 >= ends[0].span*9 && c.idle > 0 {
		t.cycleEnd = observe.Silent
	}
	c.keep(cycling, at.Add(withMargin(period+away)+c.source.Every))
}

// inMassOf reports whether an end whose side is not known was one of many at once, and so not the client's doing.
func (c *churn) inMassOf(end entry) bool {
	return entryOutcomes[end.outcome] == observe.Ended && c.inMass(end.at)
}

// commonCycle returns the most clients that have about the same period, and how their streams end. Clients with one
// timer agree on it, and visitors who kept time by chance do not.
func commonCycle(cycles []*trouble) (most view.Symptom, end observe.Outcome) {
	slices.SortStableFunc(cycles, func(a, b *trouble) int { return int(a.period - b.period) })
	for from, to := 0, 0; to < len(cycles); to++ {
		for cycles[to].period-cycles[from].period > 300+cycles[from].period/25 {
			from++
		}
		if middle := cycles[(from+to)/2]; to-from >= most.Clients {
			most, end = view.Symptom{Clients: to - from + 1, For: middle.period}, middle.cycleEnd
		}
	}
	return most, end
}
