package model

import "slices"

const (
	// A storm that is over at once still shows for this long.
	minStormShown = 2 * second
	stuckAfter    = 45 * second
	// Client events are kept this long, so that a storm detected late still gets its first arrivals.
	lookBack = 15 * second
	// A probe's clock is known only to within a round trip, so events this early count as after an onset.
	clockSlack = second / 4
	maxOnsets  = 32
)

// storm is one storm, from its onset until recovery.
type storm struct {
	number         int
	onset, noticed instant
	// cause is shown in full; trigger is its name in "21s since drop".
	cause, trigger string
	// anchored is set once the onset is exact: that of an action, or of a client's own loss.
	anchored bool
	// lossesEnded is set once streams have stopped ending, so that a further loss is a new storm.
	lossesEnded bool

	baseline, low, shed *int64
	clients, metrics    histogram
	// sawClients is set once a probe's client has lost a stream in it.
	sawClients bool

	// progressAt is the last time that streams or convergence gained 1% on their best.
	progressAt                 instant
	bestStreams, bestConverged int64
	// calmSince is when every sign of recovery was first seen together; 0 while one is missing.
	calmSince instant
	over      bool
}

type stormLog struct {
	latest *storm
	count  int
	onsets []instant
	// judgeAfter hides from the detector the changes that a storm already accounts for.
	judgeAfter instant
	earlier    Arrivals
	recent     []passage
}

// passage is a client's loss of its stream, or an attempt to get one.
type passage struct {
	at          instant
	loss, retry bool
	// returning is set for an attempt by a client that lost a stream, and not by a newcomer.
	returning bool
}

func (l *stormLog) open() bool { return l.latest != nil && !l.latest.over }

func (f *Fold) beginStorm(onset instant, cause, trigger string) {
	log := &f.storms
	s := &storm{onset: onset, noticed: f.latest, cause: cause, trigger: trigger, anchored: trigger != "onset", progressAt: f.latest}
	s.baseline = streamsBefore(f.history, onset)
	if log.open() && log.latest.baseline != nil { // streams that the last storm lost are still owed
		s.baseline = higher(s.baseline, *log.latest.baseline)
	}
	if log.latest != nil {
		log.earlier = f.arrivals()
		log.earlier.PerSecond = nil
	}
	log.count++
	s.number, s.clients.bin = log.count, clientBin
	log.latest, log.judgeAfter, f.peaks = s, max(log.judgeAfter, onset), flowPeaks{}
	log.onsets = append(log.onsets[max(0, len(log.onsets)-maxOnsets):], onset)

	for _, p := range log.recent {
		s.pass(p)
	}
	for _, l := range f.layers {
		for _, c := range l.changes {
			f.countChange(c)
		}
	}
	f.note(s.onset, LogStorm, "storm %d: %s", s.number, cause)
}

func (l *stormLog) pass(p passage) {
	l.recent = append(l.recent, p)
	if l.open() {
		l.latest.pass(p)
	}
}

func (s *storm) pass(p passage) {
	switch {
	case p.at < s.onset.add(-clockSlack):
	case p.loss:
		if !s.anchored && (s.clients.empty() || p.at <= s.noticed) {
			s.onset, s.clients = p.at, histogram{bin: clientBin}
		}
		s.anchored, s.sawClients = true, true
	case p.at > s.onset || p.returning:
		s.clients.add(p.at.since(s.onset), 1, p.retry)
	}
}

// countChange adds a reading's increments to the open storm.
func (f *Fold) countChange(c change) {
	s, l := f.storms.latest, c.instance.layer
	if !f.storms.open() || c.at <= s.onset {
		return
	}
	if l == f.layerOf(signalShed) {
		shed := c.shed
		if s.shed != nil {
			shed += *s.shed
		}
		s.shed = &shed
	}
	if l == f.layerOf(signalAccepted) && l.rank < rankTap {
		if s.metrics.bin == 0 {
			s.metrics.bin = l.cadence()
		}
		// A reading counts what came before it; half an interval back is clear of jitter in its time.
		s.metrics.add(c.at.since(s.onset)-l.cadence()/2, int(c.accepted+c.shed), false)
	}
}

// follow tracks the open storm towards recovery, and describes the latest one.
func (f *Fold) follow(snapshot *Snapshot) {
	log := &f.storms
	for len(log.recent) > 0 && f.now.since(log.recent[0].at) > lookBack {
		if log.recent = log.recent[1:]; len(log.recent) == 0 {
			log.recent = nil // lets go of a storm's worth of memory
		}
	}
	s := log.latest
	if s == nil {
		return
	}
	if !s.over {
		s.track(f, snapshot)
		switch {
		case !f.recovered(snapshot):
			s.calmSince = 0
		case s.calmSince == 0:
			s.calmSince = f.now
		}
		if s.calmSince != 0 && f.now.since(s.noticed) >= minStormShown {
			s.over, log.judgeAfter = true, s.calmSince.add(-1)
			f.note(s.calmSince, LogRecovered, "recovered after %s", s.calmSince.since(s.onset))
		}
	}
	snapshot.Storm = &Storm{Number: s.number, Onset: s.onset.time(), Cause: s.cause, Baseline: s.baseline, Low: s.low, Shed: s.shed}
	if s.over {
		snapshot.Storm.Recovered = new(s.calmSince.since(s.onset))
	}
}

func (s *storm) track(f *Fold, snapshot *Snapshot) {
	if !hasData(snapshot) {
		s.progressAt = f.now // unknown is not stuck
		return
	}
	gain := func(best *int64, now, whole int64) {
		if now-*best >= max(1, whole/100) {
			*best, s.progressAt = now, f.now
		}
		*best = min(*best, now+whole/10) // after a deep fall, climbing back is progress too
	}
	if snapshot.Streams.Active != nil {
		if low := f.layerOf(signalActive).gauges().low; s.low == nil || low < *s.low {
			s.low, s.bestStreams = &low, low
		}
		if s.baseline != nil {
			gain(&s.bestStreams, min(*snapshot.Streams.Active, *s.baseline), *s.baseline)
		}
	}
	gain(&s.bestConverged, int64(snapshot.Clients.Converged), int64(snapshot.Clients.Total))
}

// recovered reports whether the streams are back, shedding has ended, and no client is missing or stale.
func (f *Fold) recovered(snapshot *Snapshot) bool {
	s, clients := f.storms.latest, snapshot.Clients
	if !hasData(snapshot) || f.shedding(snapshot) || f.faults.any(ActionOutage, ActionAcceptClose, ActionDrain) {
		return false
	}
	if l := f.layerOf(signalActive); l != nil {
		unread := slices.ContainsFunc(l.instances, func(in *instance) bool { return in.up && in.read <= s.onset })
		// Real streams come and go, so metrics alone may end 1% short. Probes' clients must all return.
		if unread || snapshot.Streams.Active == nil || (s.baseline != nil && s.short(snapshot) > *s.baseline/100) {
			return false
		}
	}
	if clients.Total > 0 && instantOf(clients.AsOf) <= s.onset {
		return false
	}
	return f.conduct.away()+clients.Polling+clients.Gone+clients.Behind+clients.Diverged+f.roster.unsure == 0
}

// short is how many streams are missing from the baseline, as far as that is known.
func (s *storm) short(snapshot *Snapshot) int64 {
	if s.baseline == nil || snapshot.Streams.Active == nil {
		return 0
	}
	return max(0, *s.baseline-*snapshot.Streams.Active)
}

// shedding reports whether more is being refused than in calm times.
func (f *Fold) shedding(s *Snapshot) bool {
	return s.Shed.PerSecond != nil && *s.Shed.PerSecond > 2*f.layerOf(signalShed).usually(func(u usual) float64 { return u.shed })
}
