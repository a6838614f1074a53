package storm

import (
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// plateau is a spell in which more streams arrive than is usual, evenly, with nobody refused. Returning
// clients stop coming once they are all back, and newcomers do not.
type plateau struct {
	since, reached timeline.Instant
	// missing is how many were when it began.
	rate, missing float64
	// holds is set while it may be what made up for the missing streams.
	holds bool
}

func (p *plateau) tick(e *episode, now timeline.Instant, long streams.Flows, elevated bool) {
	if !e.counted || !e.storm || !e.quiet || !e.returning || long.Seconds == 0 || (p.reached != 0 && !elevated) {
		*p = plateau{}
		return
	}
	if rate := long.Accepted.Seen / long.Seconds; p.since == 0 || rate < 0.7*p.rate {
		*p = plateau{since: now, rate: rate, missing: e.missing + 0.7*(long.Accepted.Seen-e.usual.Accepted*long.Seconds)}
	}
	p.holds = now.Since(p.since) >= max(25*timeline.Second, observe.Millis(long.Seconds*500)) && p.missing >= 1.5*material*e.expected
	if p.holds && p.reached == 0 && e.missing <= 0 {
		p.reached = now
	}
}

func (p *plateau) outlasted(now timeline.Instant, cadence observe.Millis) bool {
	return p.reached != 0 && now.Since(p.reached) >= max(streams.LongWindow, 2*cadence)
}

// Demand is not taken to rise to more than this many times its rate within an episode.
const steepestRise = 3

// isRush reports whether more streams arrive than a rise of demand would bring.
func (e *episode) isRush(f streams.Flows) bool {
	return f.Accepted.Seen > steepestRise*(e.usual.Accepted+e.rise)*f.Seconds
}

// maskedByLatecomers is how many streams are missing if the latecomers are newcomers, or 0 if that matters little.
func (e *episode) maskedByLatecomers(now timeline.Instant, step observe.Millis, long streams.Flows) float64 {
	if !e.storm || !e.counted || e.covered {
		e.latecomers = 0
		return 0
	}
	beyondUsual := e.rise // newcomers who are kept out come later, with the rush
	if e.quiet && long.Seconds > 0 {
		beyondUsual = long.Accepted.Seen/long.Seconds - e.usual.Accepted
		if now.Since(e.calmSince) < shortestSilence || e.isRush(long) {
			beyondUsual = max(0, min(beyondUsual, e.rise))
		}
	}
	e.latecomers += (beyondUsual - e.usual.Hazard*e.latecomers) * fading(e.usual, step)
	if masked := e.missing + e.latecomers; e.latecomers >= nearlyBack*e.expected && masked >= material*e.expected {
		return masked
	}
	return 0
}

// longestFlood bounds how long admissions alone keep a storm open.
const longestFlood = 15 * timeline.Minute

// flood follows admissions that go on at the pace of the rush, far above the usual. A server that does not
// notice that its clients have given up counts each of their retries as a stream.
type flood struct {
	// rate is the present one, and peak the highest of the storm.
	rate, peak float64
	since      timeline.Instant
}

func (f *flood) tick(e *episode, now timeline.Instant, last streams.Flows) {
	if last.Seconds > 0 {
		f.rate = last.Accepted.Seen / last.Seconds
		f.peak = max(f.peak, f.rate)
	}
	if e.covered || !e.counted || !e.rushing || f.rate < max(f.peak/2, 4*e.usual.Accepted) || now.Since(e.stormAt) > longestFlood {
		f.since = 0
	} else if f.since == 0 && e.back {
		f.since = now
	}
}

// flooding reports whether admissions flood on with the streams back, and for how long they have.
func (g *ledger) flooding() (observe.Millis, bool) {
	if e := g.episode; e != nil && e.flood.since != 0 {
		return g.run.Now.Since(e.flood.since), true
	}
	return 0, false
}
