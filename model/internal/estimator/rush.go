package estimator

// rush follows streams that come while clients are missing. Rising demand can bring them at the same pace as
// returns do, but it does not stop at what was missing. So the high end is held until they have stopped coming.
type rush struct {
	// last is what the books showed a round ago, and doubted the seconds for which that has been past the margin.
	last    books
	doubted float64

	// on is set from its first round, and stopped in the round that ends it.
	on, stopped bool
	// trend is the rise before it. A fall is left out, as it may be the loss itself, and level streams would beat it for ever.
	trend float64
	// room is the most streams that it can bring and still be a return.
	room float64
	// held is what the books showed before it took that off them, and owed the same without those in transit.
	held, owed float64
	// came is what it has brought beyond the trend, and since the rounds after that.
	came, since stretch
}

// step takes a whole round. standing is the count that stands.
func (u rush) step(r Round, b books, standing float64) rush {
	if !u.on || u.stopped {
		u = rush{last: u.last, doubted: u.doubted, trend: max(0, b.trend)}
	}
	last, missing := u.last, u.last.count
	if u.doubted += r.Seconds; max(missing, b.count) <= b.margin {
		u.doubted = 0
	}
	// A short drain out of sight, or an outage, is expected to end in a rush.
	long := u.doubted >= 2*shortestSilence
	if u.last = b; b.blocked || (b.unseen && !long) {
		u.last = books{}
	}

	// New visitors take the places of the missing in any case.
	gained := r.Gained - (u.trend+b.base.Leaving*min(missing, b.count))*r.Seconds
	coming := missing > 0 && (gained > striking(b.base.jitter*r.Seconds) || (long && b.returning))
	if !long { // At this pace they would all be back within a minute, or four readings.
		coming = coming && gained > max(missing, standing)*min(r.Seconds/60, 0.25)
	}
	if !u.on && !coming && !b.returning {
		return u
	}
	if !u.on {
		u.on, u.room = true, max(standing, b.count+gained)+b.margin/4
	}
	if coming && missing > b.margin && gained < fastestRise*r.Open*r.Seconds {
		u.held, u.owed = max(u.held, missing), max(u.owed, missing-last.inTransit)
	}
	return u.followed(r, b, gained)
}

// followed adds a round's gain, and decides whether the streams have stopped coming.
func (u rush) followed(r Round, b books, gained float64) rush {
	u.since = u.since.plus(stretch{seconds: r.Seconds, gained: gained, rounds: 1})
	// A day's curve moves the streams of a large system by more than chance does.
	still := striking(b.base.jitter*u.since.seconds) + dailyFall*r.Open*u.since.seconds
	switch {
	case b.returning || u.since.gained > still:
		if u.since.gained*u.came.seconds > steepestRise*u.came.gained*u.since.seconds { // What came before was a trickle.
			u.room, u.came = u.room-u.came.gained, stretch{}
		}
		u.came, u.since = u.came.plus(u.since), stretch{}
	case u.since.gained < -still: // What came has gone again.
		u.on, u.held = false, 0
	case u.atOnce(r) || (u.since.seconds >= shortestSilence && u.since.rounds >= 2):
		u.stopped, u.held = true, 0
	}
	return u
}

// atOnce reports whether it was far faster than demand rises.
func (u rush) atOnce(r Round) bool { return u.came.gained >= 2*fastestRise*r.Open*u.came.seconds }

// overshot reports whether it has brought more streams than were missing, which were then new clients.
func (u rush) overshot() bool { return u.on && u.came.gained > u.room }

// broughtBack reports whether it was the return of so many clients: most of them came within a minute or two
// readings, faster than a burst of new visitors could, and then no more.
func (u rush) broughtBack(missing, newcomers float64) bool {
	quickly := (u.came.seconds <= lately/2 || u.came.rounds <= 2) && u.came.gained > newcomers*u.came.seconds
	return u.stopped && quickly && u.came.gained+u.since.gained >= missing/2
}
