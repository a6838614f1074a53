package storm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func hasData(s *view.Snapshot) bool {
	c := s.Clients
	return s.Streams.Active != nil || s.Shed.PerSecond != nil || s.Accepted.PerSecond != nil ||
		c.Total > c.Unknown || c.Logged > 0 || c.Streaming+c.Polling+c.Waiting+c.Gone > 0
}

// judgeState puts the system's condition into a word and a reason.
func (t *Tracker) judgeState(s *view.Snapshot) {
	amiss := t.amiss(s)
	switch storm := t.latest; {
	case !hasData(s):
		s.State, s.Reason = view.StateNoData, whyNoData(s)
	case t.open():
		s.State = storm.state(t, s)
		since := fmt.Sprintf("%s since %s", t.run.Now.Since(storm.onset), storm.trigger)
		s.Reason = append(text.Phrases{since}, amiss...).String()
	case s.Clients.Ramping:
		s.State = view.StateNoData
		s.Reason = fmt.Sprintf("the fleet is starting: %s of %s connected", text.Count(s.Clients.Streaming), text.Count(s.Clients.Total))
	case t.clients.LongestBehind > stuckAfter:
		s.State, s.Reason = view.StateStuck, strings.Join(amiss, ", ")
	case len(amiss) > 0:
		s.State, s.Reason = view.StateSteady, strings.Join(amiss, ", ")
	default:
		s.State, s.AllClear, s.Reason = view.StateSteady, true, allClear(s)
	}
}

func (s *storm) state(t *Tracker, snapshot *view.Snapshot) view.State {
	c, age := snapshot.Clients, t.run.Now.Since(s.onset)
	nobodyComing := c.Gone > 0 && c.Waiting+c.Polling == 0 && age > streams.Window
	if short := t.ledger.shortfall(); short != nil && short.Doubt == 0 {
		return view.StateStuck
	}
	if t.run.Now.Since(s.progressAt) > stuckAfter || nobodyComing {
		return view.StateStuck
	}
	if t.run.Faults.Any(observe.ActionOutage, observe.ActionAcceptClose) || t.run.Now.Since(s.noticed) < timeline.Second {
		return view.StateStorm
	}
	if s.baseline == nil || s.low == nil || snapshot.Streams.Active == nil {
		if t.clients.Away > c.Streaming || age <= streams.Window {
			return view.StateStorm
		}
		return view.StateRecovering
	}
	flooded, _ := t.ledger.flooding()
	lost, regained := *s.baseline-*s.low, *snapshot.Streams.Active-*s.low
	switch {
	case s.churn != nil, s.overload != nil, flooded > max(streams.Window, t.streams.Cadence()), lost <= *s.baseline/100 && t.trouble.keptOut: // with nothing regained that will last
		return view.StateStorm
	case lost <= *s.baseline/20, regained*2 >= lost, age > streams.Window && regained*100 >= lost:
		return view.StateRecovering
	}
	return view.StateStorm
}

// amiss lists what is wrong, the most pressing first.
func (t *Tracker) amiss(s *view.Snapshot) text.Phrases {
	list := slices.Concat(t.clients.Stale, t.streamsAmiss(s), t.refusals(s), t.clients.Unsure)
	if !t.open() {
		list = append(list, t.clients.Unconnected...)
	}
	down, incomplete := t.streams.Unread()
	list.Count(count(s.Sources, func(s view.Source) bool { return !s.Up }), "source", "not answering")
	list.Count(count(s.Sources, func(s view.Source) bool { return s.Up && s.Warning != "" && !s.Advice }), "source", "with a warning")
	list.Count(down, "instance", "down")
	list.If(t.streams.Unhealthy(), "health check failing")
	list.If(s.Clients.Ambiguous != "", "client ids not unique")
	list.If(s.Streams.Active != nil && *s.Streams.Active == 0 && !t.open(), "no open streams")
	for _, fault := range s.Faults {
		list = append(list, fmt.Sprintf("%s for another %s", fault.Action.Kind, fault.Left))
	}
	if doubt := t.run.Doubted(t.run.Now); doubt != "" {
		list = append(list, "in doubt: "+doubt)
	} else {
		list.Count(incomplete, "instance", "not giving its open streams")
	}
	return list
}

// streamsAmiss says where the streams are not what they should be, and until when.
func (t *Tracker) streamsAmiss(s *view.Snapshot) (list text.Phrases) {
	missing := orZero(s.Streams.Expected) - orZero(s.Streams.Active) - int64(math.Round(t.ledger.unread))
	shortfall := t.ledger.shortfall()
	switch where := whereMissing(s); {
	case s.Streams.Active == nil || missing <= 0 || (t.ledger.covered() && !t.open()):
	case !t.open() && shortfall != nil && shortfall.Doubt == view.MayBeReload:
		list = append(list, "undecided, a reload or a loss: "+text.CountOf(missing, "stream")+" missing")
	case !t.open() && shortfall != nil:
		list = append(list, "undecided, an ebb or a loss: "+text.CountOf(missing, "stream")+" missing")
	case where != "":
		list = append(list, where)
	default:
		list.Count(int(missing), "stream", "missing")
	}
	if t.open() {
		if s.Storm.ETA != nil {
			list = append(list, "back in about "+s.Storm.ETA.String())
		}
		list.If(s.Storm.ETA == nil && s.Storm.Outlook != "", "not at this rate")
		if churn := t.latest.churn; churn != nil && t.latest.overload == nil {
			list = append(list, "streams last "+churn.Life.String())
		}
		if flooded, _ := t.ledger.flooding(); flooded > streams.Window {
			list = append(list, "still admitting "+text.PerSecond(t.ledger.episode.flood.rate))
		}
	}
	if t.queuedSince != 0 {
		list.Count(int(orZero(s.Streams.Pending)), "attempt", "waiting")
	}
	if extra := t.ledger.surplus.describe(t.run.Now, t.ledger.level); extra != nil {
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
	return "waiting for the first reading"
}

func allClear(s *view.Snapshot) string {
	var parts []string
	if d := s.Deploy; d != nil {
		parts = append(parts, fmt.Sprintf("deploy: %d of %s drained", d.Done, text.CountOf(d.Total, "instance")))
	} else if s.Storm != nil {
		parts = append(parts, "recovered in "+s.Storm.Recovered.String())
	}
	switch c := s.Clients; {
	case c.Converged > 0 && c.Reference != nil:
		parts = append(parts, text.CountOf(c.Converged, "client")+" on version "+c.Reference.Version)
	case s.Streams.Active != nil:
		parts = append(parts, text.CountOf(*s.Streams.Active, "stream")+" open")
	case s.Arrivals.PerSecond != nil:
		parts = append(parts, "ordinary flows; open streams are not counted")
	default:
		parts = append(parts, "open streams are not exported")
	}
	return strings.Join(parts, ", ")
}
