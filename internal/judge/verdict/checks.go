package verdict

import (
	"cmp"
	"fmt"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// noCut says why there is no moment to count from, if there is none.
func (e *Evidence) noCut() string {
	if !e.cut.IsZero() {
		return ""
	}
	return cmp.Or(e.untested(), "nothing dropped the streams")
}

func (e *Evidence) sinceCut(t time.Time) observe.Millis { return observe.ToMillis(t.Sub(e.cut)) }

func convergedWithin(e *Evidence, limit time.Duration) ruling {
	c := e.last.Clients
	switch {
	case e.first.Clients.Total == 0:
		return unknown("no clients were found")
	case e.noCut() != "":
		return unknown("%s", e.noCut())
	case e.reused:
		return unknown("the version went back, and is now %s: a publish was lost, or versions start again", e.version)
	case !e.fresh() && e.publish.IsZero():
		return unknown("no publish after the %s", e.cause)
	case !e.fresh():
		return unknown("no server or client showed a new version after the publish")
	case e.publish.Sub(e.cut) >= limit:
		return unknown("the publish came %s after the %s, which is past the limit", e.sinceCut(e.publish), e.cause)
	case !e.converged.IsZero():
		took := e.sinceCut(e.converged)
		r := ruled(took.Duration() <= limit, "%s in %s", model.CountOf(c.Total, "client"), exactly(took, limit)).unless(e.clientDoubt())
		if r.outcome == observe.Fail && !e.earlier.IsZero() && e.earlier.Sub(e.cut) <= limit {
			return r.unless("the last of them first reported after the limit")
		}
		return r.passUnless(e.unconfirmed())
	}
	held := fmt.Sprintf("%s of %s after %s", model.Count(c.Converged), model.CountOf(c.Total, "client"), e.sinceCut(e.last.Time))
	r := ruled(false, "%s", held).unless(e.clientDoubt())
	switch {
	case c.Behind+c.Diverged == 0 && c.Unversioned > 0:
		return r.unless(model.Count(c.Unversioned) + " have no version to compare")
	case c.Behind+c.Diverged == 0:
		return r.unless(model.Count(max(c.Total, e.first.Clients.Total)-c.Converged) + " gave no fresh report")
	case e.last.Time.Sub(e.cut) < limit:
		return r.unless("the drill ended before the limit")
	}
	return r
}

// unconfirmed says why the clients that converged may not be all there are.
func (e *Evidence) unconfirmed() string {
	if n := e.last.Clients.Unknown; n > 0 && !e.moved {
		return model.Count(n) + " gave no fresh report"
	}
	return e.unreported(e.last)
}

// exactly keeps a time that is just past its limit from being rounded down to it.
func exactly(took observe.Millis, limit time.Duration) string {
	if took.Duration() > limit && took.String() == observe.ToMillis(limit).String() {
		return took.Duration().String()
	}
	return took.String()
}

func streamsAtMost(e *Evidence, limit int64) ruling {
	if e.streamsPeak == nil {
		return unknown("no source gave the open streams")
	}
	peak, doubt := int64(*e.streamsPeak), e.upperBoundDoubt(signalActive, e.last.Streams.Origin)
	if fromProbe(e.last.Streams.Origin) && e.probeGap != "" { // a probe keeps its events, and not its peak
		doubt = e.probeGap + " went unread"
	}
	return ruled(peak <= limit, "peak %s", model.Count(peak)).passUnless(doubt)
}

// shed counts the refusals since the first step.
func (e *Evidence) shed() (n int64, known bool) {
	return shedBetween(e.first, e.last), e.last.Shed.Total != nil
}

var shedUnknown = unknown("no source counts refusals: set shed, or add a fleet")

func shedAtLeast(e *Evidence, limit int64) ruling {
	n, known := e.shed()
	if !known {
		return shedUnknown
	}
	r := ruled(n >= limit, "%s shed", model.Count(n))
	if n < limit { // too little load, or too little seen, is not the server's failure
		return r.unless(cmp.Or(e.untested(), e.clientDoubt(), e.upperBoundDoubt(signalShed, shedOrigin(e.last)), e.unfinished()))
	}
	return r
}

func shedAtMost(e *Evidence, limit int64) ruling {
	n, known := e.shed()
	if !known {
		return shedUnknown
	}
	return ruled(n <= limit, "%s shed", model.Count(n)).passUnless(e.upperBoundDoubt(signalShed, shedOrigin(e.last)))
}

func shedZeroWithin(e *Evidence, limit time.Duration) ruling {
	c := e.last.Clients
	rate, _ := shedRate(e.last)
	took := e.sinceCut(e.lastShed)
	r := ruled(true, "nothing was shed")
	if took > 0 {
		r = ruled(took.Duration() <= limit, "last shed after %s", exactly(took, limit))
	}
	switch {
	case e.last.Shed.Total == nil:
		return shedUnknown
	case e.noCut() != "":
		return unknown("%s", e.noCut())
	case r.outcome == observe.Fail && e.lastTimedShed.Sub(e.cut) <= limit:
		r = r.unless("the count had gone unread, so its refusals may be older")
	case r.outcome == observe.Fail:
	case c.Gone > 0: // quiet is not recovered
		r = ruled(false, "%s, but only as %s gave up", r.measured, model.CountOf(c.Gone, "client"))
	case c.Waiting+c.Polling > 0:
		r = r.unless(model.CountOf(c.Waiting+c.Polling, "client") + " had yet to come back")
	case rate == nil || *rate > 0:
		r = r.unless("the rate was not seen to stay at zero")
	case e.last.Storm != nil && e.last.Storm.Recovered == nil && followed(c) == 0:
		r = r.unless("the streams did not come back")
	}
	return r.unless(e.clientDoubt()).passUnless(e.upperBoundDoubt(signalShed, shedOrigin(e.last)))
}

func arrivalsAtMost(e *Evidence, limit int64) ruling {
	if e.arrivalsPeak == nil {
		return unknown("no source counts arrivals: set accepted, or add a fleet")
	}
	a := e.last.Arrivals
	// A fleet that runs late both bunches its attempts and smears them.
	r := ruled(*e.arrivalsPeak <= float64(limit), "peak %s", model.PerSecond(*e.arrivalsPeak)).unless(e.clientDoubt())
	if a.Source == view.FromClients {
		return r
	}
	if a.Bin > 1000 {
		r = r.passUnless("readings " + a.Bin.String() + " apart hide the busiest second")
	}
	return r.passUnless(e.upperBoundDoubt(signalArrivals, e.last.Accepted.Origin))
}

func clientsGoneAtMost(e *Evidence, limit int64) ruling {
	c := e.last.Clients
	if followed(e.first.Clients) == 0 {
		return unknown("no fleet or tap follows the clients")
	}
	// The peak, because a later step can revive a client that would have stayed away.
	r := ruled(int64(e.gonePeak) <= limit, "%s gone", model.Count(e.gonePeak)).unless(e.clientDoubt())
	if int64(c.Gone+e.presumedLeft()) > limit {
		r = r.passUnless(e.presumption())
	}
	// Those still away may yet give up, and a tap cannot tell that from a long wait.
	if (c.Delivered || !e.returned) && int64(c.Gone+c.Waiting) > limit {
		return r.passUnless(model.CountOf(c.Waiting, "client") + " had yet to come back")
	}
	return r
}

func stayedHealthy(e *Evidence) ruling {
	var before, after view.HealthRecord
	if e.first.Health != nil {
		before = *e.first.Health
	}
	if e.last.Health != nil {
		after = *e.last.Health
	}
	checks, failed := after.Checks-before.Checks, after.Failed-before.Failed
	if checks == 0 {
		return unknown("no health check was answered or timed out")
	}
	r := ruled(failed == 0, "%s of %s failed", model.Count(failed), model.CountOf(checks, "check"))
	if e.healthGap != "" {
		return r.passUnless(e.healthGap + " went unchecked")
	}
	return r
}

// unfinished is a doubt about something that has not happened yet, and still might have.
func (e *Evidence) unfinished() string {
	if e.cutShort {
		return "the drill was cut short"
	}
	return ""
}
