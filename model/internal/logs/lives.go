package logs

import (
	"math"

	"stormwatch/model/observe"
)

const (
	// With no evidence, a stream's mean life lies between these many seconds.
	shortestLife, longestLife = 5.0, 24 * 3600.0
	// lifeError allows for lives that are not exponential, however many were measured.
	lifeError = 1.25
)

// lives measures how long streams last when nothing cuts them.
type lives struct {
	// ends counts every stream that ended, timed those with a known start, and lived sums their seconds.
	ends, timed, lived float64
	// calmEnds and calmLived leave out the streams that ended in a surge.
	calmEnds, calmLived float64
	// open counts the streams that are known to be open, and held sums that over the seconds.
	open, held float64
	// Over the baseline's memory, recentHeld / recentSeconds were open.
	recentHeld, recentSeconds float64
	// Of the streams that began in calm times, visits were a newcomer's, and renewals followed an ordinary end.
	visits, renewals float64
}

func (v *lives) pass(span observe.Millis) {
	kept := math.Exp(-span.Seconds() / baselineMemory)
	v.held += v.open * span.Seconds()
	v.recentHeld, v.recentSeconds = v.recentHeld*kept+v.open*span.Seconds(), v.recentSeconds*kept+span.Seconds()
}

// growth is how many times more streams are known to be open than of late. Only a past log knows of any.
func (v *lives) growth() float64 {
	return max(1, v.open*v.recentSeconds/max(v.recentHeld, v.recentSeconds, 1))
}

func (v *lives) end(life observe.Millis, calm bool) {
	if v.ends++; life == 0 {
		return
	}
	v.timed, v.lived, v.open = v.timed+1, v.lived+life.Seconds(), max(0, v.open-1)
	if calm {
		v.calmEnds, v.calmLived = v.calmEnds+1, v.calmLived+life.Seconds()
	}
}

func (v *lives) known() bool { return v.timed > v.ends/2 }

// bounds returns the least and the most that the mean life can be, in seconds, when so many ends were cuts.
//
// Each measure has a bias. The streams that ended by themselves are too young after a restart, and the open
// ones are not all known. The time that all ended streams lived is too long after a cut.
func (v *lives) bounds(cut float64) (least, most float64) {
	if !v.known() {
		return shortestLife, longestLife
	}
	ordinary := max(0, v.ends-cut) * v.timed / v.ends
	fewest, many := byChance(ordinary, 0)
	least = max(v.calmLived/max(v.calmEnds, 1)*ordinary, v.held) / many / lifeError
	most = max(v.lived, v.held) / max(fewest, 1e-9) * lifeError
	least = min(max(least, shortestLife), longestLife)
	return least, min(max(most, least), longestLife)
}

// perVisit is how many streams a visit takes.
func (v *lives) perVisit() float64 { return 1 + v.renewals/(v.visits+1) }
