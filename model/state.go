package model

import (
	"cmp"
	"fmt"
	"strings"
)

func hasData(s *Snapshot) bool {
	c := s.Clients
	return s.Streams.Active != nil || s.Shed.PerSecond != nil || s.Accepted.PerSecond != nil ||
		c.Total > c.Unknown || c.Streaming+c.Polling+c.Waiting+c.Gone > 0
}

// judgeState puts the system's condition into a word and a reason.
func (f *Fold) judgeState(s *Snapshot) {
	amiss := f.amiss(s)
	switch storm := f.storms.latest; {
	case !hasData(s):
		s.State, s.Reason = StateNoData, whyNoData(s)
	case f.storms.open():
		s.State = storm.state(f, s)
		since := fmt.Sprintf("%s since %s", f.now.since(storm.onset), storm.trigger)
		s.Reason = strings.Join(append([]string{since}, amiss...), ", ")
	case s.Clients.Ramping:
		s.State = StateNoData
		s.Reason = fmt.Sprintf("the fleet is starting: %s of %s connected", Count(s.Clients.Streaming), Count(s.Clients.Total))
	case f.roster.longestBehind > stuckAfter:
		s.State, s.Reason = StateStuck, strings.Join(amiss, ", ")
	case len(amiss) > 0:
		s.State, s.Reason = StateSteady, strings.Join(amiss, ", ")
	default:
		s.State, s.AllClear, s.Reason = StateSteady, true, allClear(s)
	}
}

func (s *storm) state(f *Fold, snapshot *Snapshot) State {
	c, age := snapshot.Clients, f.now.since(s.onset)
	nobodyComing := c.Gone > 0 && c.Waiting+c.Polling == 0 && age > stormWindow
	if f.now.since(s.progressAt) > stuckAfter || nobodyComing {
		return StateStuck
	}
	if f.faults.any(ActionOutage, ActionAcceptClose) || f.now.since(s.noticed) < second {
		return StateStorm
	}
	if s.baseline == nil || s.low == nil || snapshot.Streams.Active == nil {
		if f.conduct.away() > c.Streaming || age <= stormWindow {
			return StateStorm
		}
		return StateRecovering
	}
	lost, regained := *s.baseline-*s.low, *snapshot.Streams.Active-*s.low
	switch {
	case lost <= *s.baseline/100 && f.shedding(snapshot): // refusing newcomers, with nothing to regain
		return StateStorm
	case lost <= *s.baseline/100, regained*2 >= lost, age > stormWindow && regained*100 >= lost:
		return StateRecovering
	}
	return StateStorm
}

// amiss lists what is wrong, the most pressing first.
func (f *Fold) amiss(s *Snapshot) []string {
	var list []string
	add := func(n int, noun, state string) {
		if n > 0 {
			list = append(list, CountOf(n, noun)+" "+state)
		}
	}
	c := s.Clients
	add(c.Gone, "client", "gone")
	add(c.Diverged, "client", "diverged")
	add(c.Behind-f.roster.goneBehind, "client", "behind")
	if f.storms.open() {
		add(int(f.storms.latest.short(s)), "stream", "missing")
	}
	list = append(list, f.refusals(s)...)
	add(f.roster.unsure, "client", "unknown")
	add(c.Polling, "client", "polling")
	if !f.storms.open() {
		add(f.roster.unconnected, "client", "not connected")
	}
	add(count(s.Sources, func(s Source) bool { return !s.Up }), "source", "not answering")
	add(count(s.Sources, func(s Source) bool { return s.Up && s.Warning != "" }), "source", "with a warning")
	add(f.darkInstances(), "instance", "down")
	if f.pressure.unhealthy {
		list = append(list, "health check failing")
	}
	if c.Ambiguous != "" {
		list = append(list, "client ids not unique")
	}
	if s.Streams.Active != nil && *s.Streams.Active == 0 && !f.storms.open() {
		list = append(list, "no open streams")
	}
	for _, fault := range s.Faults {
		list = append(list, fmt.Sprintf("%s for another %s", fault.Action.Kind, fault.Left))
	}
	return list
}

// refusals names every layer that sheds. A proxy can refuse streams that its backend never hears of.
func (f *Fold) refusals(s *Snapshot) []string {
	if rate := orZero(s.Shed.PerSecond); rate > 0 {
		return []string{"shedding " + PerSecond(rate)}
	}
	var list []string
	for _, l := range f.layers {
		if r := l.rates(shedMeter); r.now > 0 && l.rank < rankFleet {
			list = append(list, l.name+" shedding "+PerSecond(r.now))
		}
	}
	return list
}

// darkInstances counts those that are down behind a source that is up, as with Prometheus.
func (f *Fold) darkInstances() (n int) {
	for _, l := range f.layers {
		n += count(l.instances, func(in *instance) bool { return !in.up && in.source.up })
	}
	return n
}

func count[T any](list []T, matches func(T) bool) (n int) {
	for _, item := range list {
		if matches(item) {
			n++
		}
	}
	return n
}

func whyNoData(s *Snapshot) string {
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

func allClear(s *Snapshot) string {
	var parts []string
	if s.Storm != nil {
		parts = append(parts, "recovered in "+s.Storm.Recovered.String())
	}
	switch c := s.Clients; {
	case c.Converged > 0:
		parts = append(parts, CountOf(c.Converged, "client")+" on version "+c.Reference.Version)
	case s.Streams.Active != nil:
		parts = append(parts, CountOf(*s.Streams.Active, "stream")+" open")
	default:
		parts = append(parts, "open streams are not exported")
	}
	return strings.Join(parts, ", ")
}
