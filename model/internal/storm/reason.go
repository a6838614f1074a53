package storm

import (
	"cmp"
	"fmt"
	"slices"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/view"
)

// Explain puts the state into words, once the findings are in. Only a state with nothing to say against it is green.
func (t *Tracker) Explain(s *view.Snapshot) {
	reasons := t.wrong(s)
	switch {
	case !t.hasData(s):
		reasons = text.Phrases{whyNoData(s)}
	case t.raging():
		reasons = append(text.Phrases{t.latest.age(t.run.Now) + " since " + t.latest.trigger}, reasons...)
	case s.Clients.Ramping:
		reasons = text.Phrases{fmt.Sprintf("the fleet is starting: %s of %s connected", text.Count(s.Clients.Streaming), text.Count(s.Clients.Total))}
	case len(reasons) == 0 && len(s.Findings) > 0:
		reasons = append(t.allClear(s), text.CountOf(len(s.Findings), "finding"))
	case len(reasons) == 0:
		reasons, s.AllClear = t.allClear(s), s.State == view.StateSteady
	}
	reasons.If(s.Past == view.PastNone && s.Storm == nil && s.State == view.StateSteady, "no past: an earlier loss would not show")
	s.Reason = reasons.String()
}

// wrong lists what is unhealthy, the most pressing first.
func (t *Tracker) wrong(s *view.Snapshot) text.Phrases {
	list := slices.Concat(t.clients.Stale, t.missingWords(s), t.stormWords(s), t.refusals(s), t.clients.Unsure)
	if !t.open() {
		list = append(list, t.clients.Unconnected...)
	}
	list.If(s.Past == view.PastReading, "still reading the past, which may hold a storm")
	down, incomplete := t.streams.Unread()
	if !t.allDown() {
		list.Count(count(s.Sources, func(s view.Source) bool { return !s.Up }), "source", "not answering")
		list.Count(down, "instance", "down")
	}
	list.Count(count(s.Sources, func(s view.Source) bool { return s.Up && s.Warning != "" && !s.Advice }), "source", "with a warning")
	list.If(t.streams.Unhealthy(), "health check failing")
	list.If(s.Clients.Ambiguous != "", "client ids not unique")
	list.If(s.Streams.Active != nil && *s.Streams.Active == 0 && !t.open(), "no open streams")
	for _, fault := range s.Faults {
		list = append(list, fmt.Sprintf("%s for another %s", fault.Action.Kind, fault.Left))
	}
	if doubt := t.run.Doubted(t.run.Now); doubt != "" {
		list = append(list, "suspect reading: "+doubt)
	} else {
		list.Count(incomplete, "instance", "not giving its open streams")
	}
	list.If(len(list) == 0 && t.open(), "waiting to see that the storm is over")
	return list
}

// doubtWords finish "0 to 47 of 256 may be missing".
var doubtWords = map[view.Doubt]string{
	view.MayBeDemand:   "or demand fell",
	view.MayBeReload:   "or the proxy only reloaded",
	view.MayBeUnread:   "or on a server that is not read",
	view.MayBeBack:     "those who came may be new clients",
	view.MayBeUnlogged: "an open stream is in no log",
	view.MayBeChurn:    "a bare gauge cannot tell",
	view.MayBeChance:   "too soon to tell",
}

// missingWords give the range, where it keeps the state from green.
func (t *Tracker) missingWords(s *view.Snapshot) (list text.Phrases) {
	l, m := t.streams.Primary(), s.Streams.Missing
	if t.allDown() {
		instances, _ := l.Down()
		list = append(list, allDownWords(instances, "are", l.Level().Unseen))
	}
	switch {
	case t.logAlone() && !t.log.Known:
		list = append(list, "learning the log's baseline")
	case m == nil || m.High == 0:
	case t.streams.Covered():
		list.If(t.raging(), m.String())
	case t.allDown(), t.fewMissing() && !t.raging():
	case m.Low >= int64(estimator.Notable(t.wanted())) || t.raging() || t.lostGroup() != nil:
		list = append(list, m.String())
		if g := t.lostGroup(); g != nil && g.Missing.Open+g.Missing.Likely < 0.7*t.wanted() {
			missing := rangeOf(g.Missing).Estimate
			list = append(list, fmt.Sprintf("%s: %s of %s", groupName(g.Label, g.Value), text.Count(missing), text.Count(missing+g.Active)))
		}
	default:
		list = append(list, fmt.Sprintf("%s to %s of %s may be missing", text.Count(m.Low), text.Count(m.High), text.Count(int64(t.missing.Open)+m.High-s.Streams.Suspect)),
			doubtWords[doubtOf(t.missing, l)])
	}
	return list
}

// allDownWords says that instances are down, or that they went down.
func allDownWords(instances int, verb string, held float64) string {
	subject := "all " + text.CountOf(instances, "instance")
	if instances == 1 {
		if subject = "the only instance"; verb == "are" {
			verb = "is"
		}
	}
	return fmt.Sprintf("%s %s down, with %s", subject, verb, text.CountOf(int64(held), "stream"))
}

// stormWords say what keeps a storm going, and until when.
func (t *Tracker) stormWords(s *view.Snapshot) (list text.Phrases) {
	if t.raging() {
		if s.Storm.ETA != nil {
			list = append(list, "back in about "+s.Storm.ETA.String())
		}
		list.If(s.Storm.ETA == nil && s.Storm.Outlook != "", "no recovery at this rate")
		if churn := t.latest.churn; churn != nil && t.latest.overload == nil {
			list = append(list, "streams last "+churn.Life.String())
		}
		list.If(t.overshoot() > streams.Window, "still accepting "+text.PerSecond(orZero(s.Accepted.PerSecond)))
	}
	if t.queuedSince != 0 {
		list.Count(int(orZero(s.Streams.Pending)), "arrival", "waiting")
	}
	if extra := t.surplus.describe(t.run.Now, t.missing.Open); extra != nil {
		list.Count(int(extra.Levels[len(extra.Levels)-1]-extra.Levels[0]), "stream", "more than were lost")
	}
	return list
}

func count[T any](list []T, matches func(T) bool) (n int) {
	for _, item := range list {
		if matches(item) {
			n++
		}
	}
	return n
}

func whyNoData(s *view.Snapshot) string {
	for _, source := range s.Sources {
		if source.Error != "" {
			return source.Name + ": " + source.Error
		}
	}
	for _, in := range s.Instances {
		if !in.Up {
			return in.Name + ": " + in.Error
		}
	}
	for _, source := range s.Sources {
		if source.Up {
			return source.Name + ": " + cmp.Or(source.Warning, "answers, but reports no streams or clients")
		}
	}
	if s.Past == view.PastReading {
		return "reading the past"
	}
	return "waiting for the first reading"
}

func (t *Tracker) allClear(s *view.Snapshot) (list text.Phrases) {
	if d := s.Deploy; d != nil {
		list = append(list, fmt.Sprintf("deploy: %d of %s drained", d.Done, text.CountOf(d.Total, "instance")))
	} else if s.Storm != nil && t.logAlone() { // A log shows a return late.
		list = append(list, "recovered within "+s.Storm.Recovered.String())
	} else if s.Storm != nil {
		list = append(list, "recovered in "+s.Storm.Recovered.String())
	}
	switch c := s.Clients; {
	case c.Converged > 0 && c.Reference != nil:
		return append(list, text.CountOf(c.Converged, "client")+" on version "+c.Reference.Version)
	case s.Streams.Active != nil:
		return append(list, text.CountOf(*s.Streams.Active, "stream")+" open")
	case s.Arrivals.PerSecond != nil || t.logAlone():
		return append(list, "normal rates", "open streams are not counted")
	}
	return append(list, "open streams are not exported")
}
