package streams

import (
	"math"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// A start time that is derived from the boot time wobbles by a second when the clock is adjusted.
	startWobble = 2 * timeline.Second
	// This many readings in a row that follow on from each other show that one process answers.
	cleanRun = 30

	balancedAdvice = "seems to be load-balanced, as different processes answer in turn: " +
		"read each one, through dns+http://, file: or --prometheus"
)

// relation is how a reading follows on from the one before.
type relation int

const (
	sameProcess relation = iota
	restart
	// otherProcess has a past of its own, so nothing can be counted across the two readings.
	otherProcess
)

// continuity holds back the readings that do not follow on from the ones before, until later ones show
// whether they were a restart, a glitch or another replica behind the same address.
type continuity struct {
	last *observe.Reading
	held []heldReading
	// admitted is how far the accepted count rose at the last reading.
	admitted float64
	// relapses counts the times that an odd reading was followed by a return to the old figures, and clean
	// the readings since.
	relapses, clean int
}

type heldReading struct {
	at      timeline.Instant
	reading *observe.Reading
}

func (c *continuity) balanced() bool { return c.relapses >= 2 }

// screen decides whether a reading can be taken.
func (t *Tiers) screen(in *instance, at timeline.Instant, r *observe.Reading) {
	if at < in.heard {
		return // an old sample would look like a reset
	}
	in.heard = at
	c := &in.continuity
	oddity := c.oddity(c.last, r)
	switch {
	case c.balanced():
		t.screenBalanced(in, at, r, oddity)
	case c.last != nil && c.last.Route != r.Route: // other series are counted now
		c.held = nil
		t.take(in, at, r, otherProcess)
	case len(c.held) == 0 && in.plainlyRestarted(at, r, oddity):
		t.take(in, at, r, restart)
	case oddity == "":
		if len(c.held) > 0 && !slight(c.last, c.held[0].reading) {
			c.relapses, c.clean = c.relapses+1, 0
		}
		if c.held = nil; c.balanced() {
			t.screenBalanced(in, at, r, "")
			return
		}
		t.take(in, at, r, sameProcess)
	default:
		t.hold(in, at, r, oddity)
	}
}

func (t *Tiers) take(in *instance, at timeline.Instant, r *observe.Reading, relation relation) {
	c := &in.continuity
	if c.clean++; c.clean >= cleanRun {
		c.relapses = 0
	}
	if c.last != nil && c.last.Accepted != nil {
		c.admitted = max(0, sum(r.Accepted)-sum(c.last.Accepted))
	}
	c.last = r
	t.update(in, at, r, relation, probed{})
}

// checkFrozen doubts figures that have not moved while the baseline has many streams come and go. An exporter
// that outlives its server repeats the last ones that it had.
func (t *Tiers) checkFrozen(in *instance, c *change) {
	const enoughEvents = 10
	b := in.layer.Baseline()
	if !c.watched || c.restarted || c.accepted != 0 || c.fell != 0 || b.Seconds < 60 || b.Closed*b.Seconds < 2*enoughEvents || in.layer.IsProbe() {
		in.unmoved = 0
		return
	}
	if in.unmoved += 2 * min(2*b.Leaving, b.Closing, b.Opened/max(1, float64(in.layer.gauges.active))) * c.held(); in.unmoved >= enoughEvents {
		t.run.DoubtFor(c.at, in.cadence()*3/2, "%s: its figures have stopped changing", in.name)
	}
}

// hold keeps an odd reading, and takes it once enough have followed on from it.
func (t *Tiers) hold(in *instance, at timeline.Instant, r *observe.Reading, oddity string) {
	c := &in.continuity
	if n := len(c.held); n > 0 && differs(c.held[n-1].reading, r) != "" {
		c.held, c.relapses, c.clean = nil, c.relapses+1, 0
	}
	c.held = append(c.held, heldReading{at, r})
	needed := 2
	if in.cadence() <= 2*timeline.Second {
		needed = 5
	}
	if len(c.held) < needed {
		t.doubt(in, at, oddity)
		return
	}
	held, relation := c.held, sameProcess
	c.held = nil
	switch first := held[0].reading; {
	case startMoved(c.last, first) && in.looksNew(held[0].at, first):
		relation = restart
	case startMoved(c.last, first):
		relation = otherProcess
	case wentDown(c.last.Accepted, first.Accepted) && !slight(c.last, first):
		if relation = otherProcess; in.looksNew(held[0].at, first) && first.Started.IsZero() {
			relation = restart
		}
	}
	for _, h := range held {
		t.take(in, h.at, h.reading, relation)
		relation = sameProcess
	}
}

// screenBalanced shows no figure of an address until one process has answered for long enough.
func (t *Tiers) screenBalanced(in *instance, at timeline.Instant, r *observe.Reading, oddity string) {
	c := &in.continuity
	if c.last, c.clean = r, c.clean+1; oddity != "" {
		c.clean = 0
	}
	if c.clean >= cleanRun {
		t.take(in, at, r, otherProcess)
		return
	}
	in.down = "the address " + balancedAdvice
	t.run.DoubtFor(at, 2*in.cadence(), "%s %s", in.name, balancedAdvice)
}

func (t *Tiers) doubt(in *instance, at timeline.Instant, reason string) {
	t.run.DoubtFor(at, 2*max(in.cadence(), timeline.Second), "%s: %s", in.name, reason)
}

// oddity says why a reading does not follow on from an earlier one, or nothing if it does.
func (c *continuity) oddity(before, r *observe.Reading) string {
	if before == nil {
		return ""
	}
	if reason := differs(before, r); reason != "" {
		return reason
	}
	// With no start time, only its size shows that a jump is another replica.
	if r.Started.IsZero() && before.Accepted != nil && before.Active != nil && r.Active != nil &&
		sum(r.Accepted)-sum(before.Accepted) > 3*float64(max(*before.Active, *r.Active))+10*c.admitted+1000 {
		return "a counter jumped by far more than its streams"
	}
	return ""
}

func differs(before, r *observe.Reading) string {
	switch {
	case startMoved(before, r):
		return "another process answered"
	case wentDown(before.Accepted, r.Accepted), wentDown(before.Shed, r.Shed):
		return "a counter went back with no restart"
	}
	return ""
}

// plainlyRestarted reports whether a reading comes from a process that began after the last one was read.
func (in *instance) plainlyRestarted(at timeline.Instant, r *observe.Reading, oddity string) bool {
	last, started := in.continuity.last, startOf(r)
	switch {
	case last == nil:
		return false
	case started != 0 && in.started == 0 && started > in.read: // The source learned a start time by seeing one.
		return true
	case oddity != "" && !startMoved(last, r) && wentDown(last.Accepted, r.Accepted): // The start time may be that of an exporter.
		return in.continuity.relapses == 0 && !slight(last, r) && in.looksNew(at, r)
	case started == 0 || in.started == 0:
		return false
	case started <= in.started || started < in.read.Add(-startWobble):
		return false
	}
	// A true restart moves the start time by the old process's whole life, which a wobble does not.
	return differs(last, r) != "" || started.Since(in.started) >= in.read.Since(in.watched)
}

// looksNew reports whether a process has admitted little more than it holds.
func (in *instance) looksNew(at timeline.Instant, r *observe.Reading) bool {
	if r.Active == nil {
		return sum(r.Accepted)*10 <= sum(in.continuity.last.Accepted)
	}
	return sum(r.Accepted) <= 1.2*float64(*r.Active)+3*in.layer.Baseline().Opened*at.Since(in.read).Seconds()+20
}

func startOf(r *observe.Reading) timeline.Instant {
	if r.Started.IsZero() {
		return 0
	}
	return timeline.InstantOf(r.Started)
}

func startMoved(before, r *observe.Reading) bool {
	return !before.Started.IsZero() && !r.Started.IsZero() && r.Started.Sub(before.Started).Abs() > startWobble.Duration()
}

func wentDown(before, now observe.Counters) bool {
	for name, raw := range now {
		if whole(raw) < whole(before[name]) {
			return true
		}
	}
	return false
}

// slight reports whether two readings are so alike that one process may have given both.
func slight(a, b *observe.Reading) bool {
	return !startMoved(a, b) && math.Abs(sum(a.Accepted)-sum(b.Accepted)) <= sum(a.Accepted)/1000
}

func sum(values observe.Counters) float64 {
	var total int64
	for _, raw := range values {
		total += whole(raw)
	}
	return float64(total)
}
