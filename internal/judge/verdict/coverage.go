package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// coverage knows what went unseen since the first step, so that a lower bound is not taken for the whole.
type coverage struct {
	begun bool
	// kinds says what each source has given.
	kinds map[string]sourceKind
	// gaps are the server-side sources and instances that went unread, by name.
	gaps map[string]gap
	// forgiven describes the first gap that ended in a restart or a removal.
	forgiven string
	// probeGap and healthGap name the first source of that kind to go unread.
	probeGap, healthGap string

	previous map[instanceKey]*observe.Reading
	// lapses says, for a signal, which instance answered without it or without a part of it.
	lapses [signalCount]string

	// uncounted holds each source's targets that give no version, and neverCounted those of them that gave
	// none at the first step either.
	uncounted    map[string][]string
	neverCounted map[string]bool
}

type sourceKind uint8

const (
	givesReadings sourceKind = 1 << iota
	givesCensus
	givesProbe
	givesHealth
)

type signal int

const (
	signalActive signal = iota
	signalArrivals
	signalShed
	signalCount
)

type instanceKey struct{ source, instance string }

type gap struct {
	why string
	// restarts is the instance's count when it went unread.
	restarts int
}

func newCoverage() coverage {
	return coverage{
		kinds: map[string]sourceKind{}, gaps: map[string]gap{}, previous: map[instanceKey]*observe.Reading{},
		uncounted: map[string][]string{}, neverCounted: map[string]bool{},
	}
}

func (c *coverage) is(source string, kind sourceKind) bool { return c.kinds[source]&kind != 0 }

func (c *coverage) hasAny(kind sourceKind) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.kinds)), func(k sourceKind) bool { return k&kind != 0 })
}

func (c *coverage) beginCoverage() {
	c.begun = true
	for _, names := range c.uncounted {
		for _, name := range names {
			c.neverCounted[name] = true
		}
	}
}

func (c *coverage) noteSource(o observe.Observation) {
	switch {
	case o.Health != nil:
		c.kinds[o.Source] |= givesHealth
	case o.Probe != nil:
		c.kinds[o.Source] |= givesProbe
	case o.Census != nil:
		c.kinds[o.Source] |= givesCensus
		c.uncounted[o.Source] = o.Census.Uncounted
	case o.Reading != nil && o.Reading.Down == "" && !o.Reading.Removed:
		c.kinds[o.Source] |= givesReadings
		key := instanceKey{o.Source, o.Reading.Instance}
		if c.begun {
			c.compare(cmp.Or(key.instance, key.source), cmp.Or(c.previous[key], o.Reading), o.Reading)
		}
		c.previous[key] = o.Reading
	}
}

// compare notes what an instance gave in one reading and not in the next.
func (c *coverage) compare(name string, before, now *observe.Reading) {
	// A new process creates its series as it needs them. A start time wobbles when the clock is adjusted.
	restarted := now.Started.Sub(before.Started).Abs() > 2*time.Second
	lost := func(before, now observe.Counters) bool {
		for series := range before {
			if _, still := now[series]; !still && !restarted {
				return true
			}
		}
		return before != nil && now == nil
	}
	note := func(s signal, lapsed bool, what string) {
		if lapsed || now.Unreadable != "" {
			c.lapses[s] = cmp.Or(c.lapses[s], name+" gave no full count of "+what)
		}
	}
	shed := lost(before.Shed, now.Shed)
	note(signalActive, before.Active != nil && now.Active == nil, "its streams")
	note(signalShed, shed, "its refusals")
	note(signalArrivals, shed || lost(before.Accepted, now.Accepted) || lost(before.Attempts, now.Attempts), "its arrivals")
}

func (c *coverage) noteGaps(s *view.Snapshot) {
	listed := map[string]bool{}
	forgive := func(name string) {
		c.forgiven = cmp.Or(c.forgiven, name+" went unread: "+c.gaps[name].why)
		delete(c.gaps, name)
	}
	note := func(name string, up bool, why string, restarts int) {
		listed[name] = true
		old, open := c.gaps[name]
		switch {
		case open && restarts > old.restarts:
			forgive(name)
		case !up && !open && why != "": // without a reason, it is new and its first read is under way
			c.gaps[name] = gap{why, restarts}
		}
	}
	for _, in := range s.Instances {
		note(in.Name, in.Up, in.Error, in.Restarts)
	}
	checksHealth := false
	for _, source := range s.Sources {
		switch {
		case c.is(source.Name, givesHealth):
			if checksHealth = true; !source.Up {
				c.healthGap = cmp.Or(c.healthGap, source.Name)
			}
		case c.is(source.Name, givesProbe):
			if !source.Up {
				c.probeGap = cmp.Or(c.probeGap, source.Name)
			}
		case !listed[source.Name]:
			note(source.Name, source.Up && source.Caution() == "", cmp.Or(source.Error, source.Caution()), 0)
		}
	}
	if !checksHealth {
		c.healthGap = cmp.Or(c.healthGap, "the health endpoint")
	}
	for _, name := range slices.Sorted(maps.Keys(c.gaps)) {
		if !listed[name] {
			forgive(name)
		}
	}
}

// unreported names something that may be a client, such as a rollout's new pod, and has given no version yet.
func (c *coverage) unreported(s *view.Snapshot) string {
	if !c.hasAny(givesCensus) {
		return ""
	}
	for _, source := range s.Sources {
		switch kind := c.kinds[source.Name]; {
		case kind == 0 && (!source.Up || source.Caution() != ""), kind == givesReadings && source.Caution() != "":
			return source.Name + " has not reported a version"
		case kind&givesCensus != 0 && source.Caution() != "":
			return source.Name + " answers in part: " + source.Caution()
		}
		for _, name := range c.uncounted[source.Name] {
			if !c.neverCounted[name] {
				return name + " has not reported a version"
			}
		}
	}
	return ""
}
