package estimator

// toll is the share of its clients that a deploy has been seen to lose. It is taken to lose as many of those that it
// cuts later, when rising demand may fill their places as fast as they go.
//
//	tolled = share × exposed
type toll struct {
	// exposed counts the clients who were cut, or whose server left, less those whose visits would have ended since.
	// later counts those cut after a share was known. With none, the loss has counted them all.
	exposed, later float64
	// share is the largest part of them that has been missing while some surely were.
	share float64
	// leaving is the streams that the latest servers to leave discovery held, which was idle rounds ago.
	leaving float64
	idle    int
	// shown is the rounds in a row in which some were surely missing.
	shown stretch
}

// step takes a whole round, and the seconds that it has just added to the spell of a loss.
func (t toll) step(l loss, r Round, seconds float64) toll {
	cut := r.Cut + r.Delisted + r.Dead
	if t.exposed = t.exposed*decay(l.fading(), seconds) + cut; t.share > 0 {
		t.later += cut
	}
	if t = t.delisted(r.Delisted); l.delisted == 0 {
		t.leaving = 0
	}
	// Nothing is known yet of the clients who are between two streams, or on a server that is out of sight.
	moving := max(l.fresh*min(1, reconnectTime/2/r.Seconds), l.inTransit) + t.leaving
	gap := l.spell.gap - l.unread - moving
	if beyond(gap, l.chance()) <= Notable(l.wanted)/2 || l.spell.blocked > 0 {
		t.shown = stretch{}
		return t
	}
	t.shown = t.shown.plus(stretch{seconds: seconds, rounds: 1})
	if t.shown.rounds >= 2 && t.shown.seconds >= 2*reconnectTime {
		t.share = clamp(gap/max(1, t.exposed-moving), t.share, 1)
	}
	return t
}

// delisted takes the streams that left discovery in a round. After a pause, the servers that left before are drained.
func (t toll) delisted(streams float64) toll {
	if streams == 0 {
		t.idle++
		return t
	}
	if t.idle >= 2 {
		t.leaving = 0
	}
	t.leaving, t.idle = t.leaving+streams, 0
	return t
}

// tolled is the clients that the toll has taken. Like a count that stands, it falls only as their visits end.
func (l loss) tolled() float64 {
	t, since := l.ceiling.toll, l.since.seconds
	if t.later < Notable(l.wanted) {
		return 0
	}
	return t.share * t.exposed * staying(standingRate(l.fading()), since) * lingering(since)
}
