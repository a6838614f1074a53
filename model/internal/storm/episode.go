package storm

import (
	"cmp"
	"math"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// A mean life shorter than this means that the counters take in other requests than streams.
const shortestLife = 30

// An ebb is carried forward by this share of the streams at most. More of it has to be seen.
const longestEbb = 0.1

// episode follows the streams from a loss until the flows are ordinary again. Meanwhile visitors are taken
// to come and go as they did before it, which gives the streams to expect.
type episode struct {
	// onset is when it began, stormAt when its latest storm did, and since when its sums did.
	onset, stormAt, since, at timeline.Instant
	usual                     streams.Usual
	// counted is set when arrivals can be told from the streams that merely stay.
	counted bool

	// storm is set once it is one, and reload while it may be a proxy's graceful reload. With covered set,
	// probes follow its clients and say who is missing. proven is carried over from a shortfall.
	storm, reload, covered, proven bool
	// lost counts the streams that its storm ended, and moved those that drains did.
	lost, moved float64
	// ebb is the streams that demand was losing each second at the onset, and floor the level at which that is no
	// longer carried forward.
	ebb, floor float64
	// ebbed is the ebb that was seen during it: streams that ended slowly, and newcomers who stayed away.
	ebbed float64
	// rise is the streams that demand was gaining each second at the onset, beyond those that are expected to come.
	rise float64
	// excusable is how many of the expected streams may be none: counted twice at the onset, or gone with that ebb.
	excusable float64
	// most is the most that probes can account for.
	most float64

	level, expected, missing, deepest, unseen                  float64
	troubleAt, churnAt, movedAt, refusedAt, nearSince, amissAt timeline.Instant
	// quiet is set while nobody is kept out and no streams end beyond the usual. returning is set while more
	// arrive than is usual, gaining while they did in the last few seconds, and rushing in the very last reading.
	quiet, returning, gaining, rushing bool
	// back is set when too few are missing for a storm, amiss when enough are to be shown, and settled
	// when no more can be expected back.
	back, amiss, settled bool
	// over is set once its storm is, after which a few missing streams are only visitors between two visits.
	over bool

	// masked is how many may be missing behind a rise of demand, while arrivals carry on past the expected level.
	masked     float64
	overshotAt timeline.Instant
	// latecomers counts the streams beyond the usual that may be no returners: they came too late and too slowly,
	// or at the pace of the rise. calmSince is when the wait for returners began.
	latecomers float64
	calmSince  timeline.Instant
	// turnover is the rate at which streams turned out to come and go once it was over.
	turnover float64
	flood    flood
	plateau  plateau
	trace    []sample
}

func newEpisode(l *streams.Layer, onset timeline.Instant, before, midway, earlier float64) *episode {
	e := &episode{onset: onset, since: onset, at: onset, expected: before, floor: (1 - longestEbb) * before, usual: l.Usual(), counted: l.CountsArrivals()}
	if e.usual.Hazard*shortestLife > 1 {
		e.usual, e.counted = streams.Usual{}, false
	}
	// A rise is carried forward only as far as it is beyond chance, and not at all just after a start.
	if steady := e.usual.Hazard * before; e.usual.Seconds < shortestLife {
		e.usual.Accepted = min(e.usual.Accepted, steady)
	} else if e.usual.Accepted > steady {
		e.usual.Accepted = max(steady, e.usual.Accepted-1.5*math.Sqrt((e.usual.Accepted+steady)/e.usual.Seconds))
	}
	// The level itself must bear a rise or an ebb out, and may show an ebb that is not in the usual rates yet.
	steady, span := e.usual.Hazard*before, seconds(ebbSpan(l))
	chance := math.Sqrt(2 * steady * span)
	e.usual.Accepted = min(e.usual.Accepted, steady+1.5*max(0, min(before-earlier, 2*(before-midway)+chance/2))/span)
	if fell := min(earlier-before-chance, 2*(midway-before)+chance); fell > 0 && e.counted && e.usual.Seconds >= span {
		e.usual.Accepted = min(e.usual.Accepted, steady-min(fell/span, streams.FastestEbb*before))
	} else if e.usual.Seconds >= span {
		e.usual.Accepted = max(e.usual.Accepted, steady-1.5*max(0, earlier-before+chance)/span)
	}
	e.ebb = max(0, steady-e.usual.Accepted)
	if e.usual.Seconds >= span {
		e.rise = max(0, 2*(min(before-midway, midway-earlier)-1.5*chance)/span-max(0, e.usual.Accepted-steady))
	}
	return e
}

// ebbSpan is how far back from an onset the level is compared, to see whether it was falling.
func ebbSpan(l *streams.Layer) observe.Millis { return max(2*streams.LongWindow, 2*l.Cadence()) }

// fading is a span in seconds, less what has faded of it as the visits of its start came to an end.
func fading(u streams.Usual, span observe.Millis) float64 {
	if u.Hazard == 0 {
		return seconds(span)
	}
	return -math.Expm1(-u.Hazard*seconds(span)) / u.Hazard
}

func (e *episode) tick(l *streams.Layer, now timeline.Instant, trouble trouble, away int) {
	level, step := l.Level(), now.Since(e.at)
	e.at, e.level, e.unseen = now, level.Active, level.Unseen
	if e.counted || now.Since(e.onset) < 2*timeline.Minute { // a bare gauge's trend does not hold for long
		e.expected += (e.usual.Accepted - e.usual.Hazard*e.expected) * fading(e.usual, step)
	}
	latest, long := l.Flows(streams.Window, 0), l.Flows(longSpan(l), 0)
	if e.expected < e.floor {
		e.usual.Accepted = max(e.usual.Accepted, e.usual.Hazard*e.expected)
		e.excusable += (e.ebb - e.usual.Hazard*e.excusable) * fading(e.usual, step)
	}
	e.followEbb(l, step, trouble, latest)
	if e.covered {
		// The server and the probes are read at different moments, so a client can be in both counts.
		e.expected = max(e.level, min(e.level+float64(away), e.most))
	}
	e.missing = e.expected - e.level
	e.deepest = max(e.deepest, e.missing-e.unseen)
	if latest.Moved > 0 {
		e.movedAt = now
		e.moved += latest.Moved * seconds(step) / max(latest.Seconds, seconds(streams.Window))
	}
	e.quiet = !trouble.keptOut && !trouble.churning
	if trouble.keptOut {
		e.refusedAt = now
	}
	if !e.quiet || latest.Moved > 0 || (!e.storm && latest.Ended.Above(max(latest.Ended.Usual, e.expected/50), 4)) {
		e.troubleAt, e.calmSince = level.AsOf, level.AsOf
	}
	e.returning, e.gaining, e.rushing = e.elevated(long), e.elevated(latest), e.elevated(l.Flows(timeline.Second, 0))
	e.plateau.tick(e, now, long, e.gaining)
	overshotAt := e.overshotAt
	e.masked, e.overshotAt = 0, 0
	if e.storm && e.counted && e.quiet && e.rushing && e.missing <= -material*e.expected && latest.Seconds > 0 {
		newcomers := (latest.Accepted.Seen/latest.Seconds - e.usual.Accepted) * fading(e.usual, now.Since(e.since))
		e.overshotAt = cmp.Or(overshotAt, now)
		e.masked = max(0, min(e.missing+newcomers, e.lost))
	}
	e.masked = max(e.masked, e.maskedByLatecomers(now, step, long))
	e.record(now, l.Cadence())
	e.judge(l, now, latest)
	e.flood.tick(e, now, l.Flows(2*timeline.Second, 0))
}

// elevated reports whether more streams arrive than did before the episode.
func (e *episode) elevated(f streams.Flows) bool {
	if !e.counted {
		return -f.Fell >= max(1, e.expected/100)
	}
	arrivals := streams.Count{Seen: f.Accepted.Seen, Usual: e.usual.Accepted * f.Seconds}
	return arrivals.Above(max(1, e.expected/500, arrivals.Usual/6), 2.5)
}

func (e *episode) judge(l *streams.Layer, now timeline.Instant, latest streams.Flows) {
	beyondDoubt := e.missing - e.slackAt(now)
	near := e.missing < nearlyBack*e.expected || (e.missing < material*e.expected && beyondDoubt < refusalFloor(e.expected))
	if !near || !e.quiet {
		e.nearSince = 0
	} else if e.nearSince == 0 {
		e.nearSince = now
	}
	chance := 2 * math.Sqrt(e.usual.Hazard*e.expected*seconds(now.Since(e.since)))
	e.back = e.missing <= max(allBack*e.expected, min(chance, nearlyBack*e.expected)) || (e.nearSince != 0 && now.Since(e.nearSince) >= 2*streams.Window)
	e.back = e.covered || (e.back && !e.plateau.holds)

	switch {
	case e.storm:
		e.amiss = (!e.back && !e.over) || e.covered || beyondDoubt >= refusalFloor(e.expected) || e.masked >= material*e.level
	case e.moved > 0:
		var inTransit, allowed float64
		if latest.Moved != 0 && l.Cadence() > 2*timeline.Second {
			inTransit = l.Flows(l.Cadence(), 0).InTransit
		}
		if !e.amiss || !e.gaining { // those who were seen to be missing, and are still coming back, are not in doubt
			allowed = e.drainAllowance(now)
		}
		e.amiss = e.missing-allowed-e.unseen-inTransit >= max(10, material*e.expected)
	default:
		e.amiss = e.missing-e.unseen >= max(10, material*e.expected)
	}
	if !e.amiss {
		e.amissAt = 0
	} else if e.amissAt == 0 {
		e.amissAt = now
	}
	// An instance that cannot be read may hold them all.
	hidden := e.unseen >= nearlyBack*e.expected && !e.back
	e.settled = !e.covered && !e.returning && !hidden && l.Level().AsOf.Since(e.troubleAt) >= max(2*streams.Window, l.Cadence()/2)
}

func (e *episode) quietFor(now timeline.Instant) observe.Millis { return now.Since(e.troubleAt) }

func (e *episode) amissFor(now timeline.Instant) observe.Millis {
	return now.Since(cmp.Or(e.amissAt, now))
}
