package diagnose

import (
	"cmp"
	"math"
	"slices"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// An idle limit is found from the latest endings, and needs minEndings that fit it.
const latestEndings, minEndings = 48, 10

// heartbeatRace finds an idle limit that a heartbeat sometimes misses. Every stream then ends after the same
// silence, and ages differ by whole heartbeats. Only the ages show it in a log, or where the client sends the pings.
func heartbeatRace(f *facts, c *view.CohortEvidence) ruling {
	if len(c.Endings) < minEndings {
		return ruling{}
	}
	latest := c.Endings[max(0, len(c.Endings)-latestEndings):]
	// It takes less to keep the finding than to raise it, so that it stands while streams go on ending so.
	standing := slices.ContainsFunc(f.evidence.Raised, func(before view.Finding) bool { return before.ID == "periodic-drop" && before.Cohort == c.Name })
	silence := percentile(latest, 50, func(e view.Ending) observe.Millis { return e.Idle })
	bySilence := race{limit: silence, standing: standing, fits: func(e view.Ending) bool { return max(e.Idle-silence, silence-e.Idle) <= 100+silence/25 }}
	if n, oldest := bySilence.lostBy(f, c.Endings, true); n > 0 {
		return raise("periodic-drop", "%s of the latest %s ended after a silence of about %s, at ages up to %s: the heartbeat races an idle limit, or is slower",
			model.Count(n), model.CountOf(len(latest), "stream"), silence, oldest)
	}
	age := percentile(c.Endings, 5, func(e view.Ending) observe.Millis { return e.Lifetime })
	byAge := race{limit: age, standing: standing}
	byAge.fits = func(e view.Ending) bool {
		beats := byAge.beats(e)
		// Any age is close to some multiple of a short limit, so the margin is at most a small share of the limit.
		off := e.Lifetime - beats*age
		return max(off, -off) <= min(100+beats*age/50, age/12)
	}
	if n, _ := byAge.lostBy(f, c.Endings, false); n > 0 {
		return raise("periodic-drop", "%s of the latest %s ended at an age of %s or a multiple of it: the heartbeat races an idle limit of that length",
			model.Count(n), model.CountOf(len(latest), "stream"), age)
	}
	return ruling{}
}

// race is a supposed idle limit, and the endings that fit it.
type race struct {
	limit    observe.Millis
	fits     func(view.Ending) bool
	standing bool
}

// lostBy counts the latest endings that the limit caused, and gives the oldest one's age. It returns 0 unless the
// race is proved. sawSilence says that they were picked by their last silence.
func (r race) lostBy(f *facts, endings []view.Ending, sawSilence bool) (n int, oldest observe.Millis) {
	if r.limit < 500 {
		return 0, 0
	}
	fitting := func(endings []view.Ending) []view.Ending {
		return slices.DeleteFunc(slices.Clone(endings), func(e view.Ending) bool { return !r.fits(e) })
	}
	latest := endings[max(0, len(endings)-latestEndings):]
	alike, all := fitting(latest), fitting(endings)
	if len(alike) < minEndings || len(alike)*2 < len(latest) || (len(alike)*4 < len(latest)*3 && !r.standing) {
		return 0, 0
	}
	byAge := func(a, b view.Ending) int { return cmp.Compare(a.Lifetime, b.Lifetime) }
	youngest, oldest := slices.MinFunc(alike, byAge).Lifetime, slices.MaxFunc(alike, byAge).Lifetime
	// Streams that fell quiet together and were cut together show one silence too.
	first, last := all[0].At, all[len(all)-1].At
	span := observe.ToMillis(last.Sub(first))
	// It is over once the next ending is long overdue.
	if span < r.limit*3/4 || f.since(last) > 3*r.limit+10*span/observe.Millis(len(all)) {
		return 0, 0
	}
	// Any heartbeat can lose the race, so some streams end young.
	if r.anyBeatCanLose(all) || (sawSilence && youngest <= r.limit*7/2 && (outlastsHeartbeat(alike) || outlastsHeartbeat(all))) {
		return len(alike), oldest
	}
	return 0, 0
}

func (r race) beats(e view.Ending) observe.Millis { return max(1, (e.Lifetime+r.limit/2)/r.limit) }

// anyBeatCanLose reports whether every heartbeat ends streams about as often as the others do. If each loses with
// chance p, a share p(1-p)^(k-1) of streams end at the k-th, and a stream lasts 1/p heartbeats. A limit on age spares
// the young, and ends far more at one late heartbeat: any long age is close to a multiple of some short one.
func (r race) anyBeatCanLose(endings []view.Ending) bool {
	endedAt, beats := map[observe.Millis]float64{}, 0.0
	for _, e := range endings {
		endedAt[r.beats(e)]++
		beats += float64(r.beats(e))
	}
	n, atFirst := float64(len(endings)), endedAt[1]
	if n-atFirst < 5 || endedAt[2] < 3 {
		return false
	}
	p := n / beats
	for k, ended := range endedAt {
		// Early in a run no stream is old yet, so a late heartbeat can have a few times its share.
		if share := n * p * math.Pow(1-p, float64(k-1)); ended > 3*share+5 {
			return false
		}
	}
	expected := n * p
	if r.standing {
		return atFirst >= expected/3
	}
	return atFirst-1.5*math.Sqrt(atFirst) >= 0.4*expected
}

func percentile(endings []view.Ending, p int, of func(view.Ending) observe.Millis) observe.Millis {
	spans := make([]observe.Millis, len(endings))
	for i, e := range endings {
		spans[i] = of(e)
	}
	slices.Sort(spans)
	return spans[len(spans)*p/100]
}

// outlastsHeartbeat reports whether the last silences differ from the pauses before them. They are the same
// when a server looks at a stream's age just before each heartbeat, which is sound.
func outlastsHeartbeat(endings []view.Ending) bool {
	var survivors, lead, unrelated int
	for _, e := range endings {
		before := e.Lifetime - e.Idle
		beats := (before + e.Idle/2) / e.Idle
		if beats == 0 {
			continue
		}
		survivors++
		excess := e.Idle - before/beats
		if max(excess, -excess) >= 3 {
			lead += cmp.Compare(excess, 0)
		}
		if max(excess, -excess)*beats > e.Idle/10 {
			unrelated++ // the bytes before keep no time with the stream's start
		}
	}
	// A busy machine blurs both ways, so the longer ones must lead by more than chance.
	return survivors >= 5 && (float64(lead) >= 2.4*math.Sqrt(float64(survivors)) || unrelated*2 > survivors)
}
