package model

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/text"
)

// source is one thing that is read, with the instances and clients that it reports.
type source struct {
	name            string
	state           ContactState
	every           Millis
	err, warning    string
	added, answered instant
	// up is the judgement at the latest tick: the last read worked, and is recent.
	up bool
	// yielded is set once it has reported anything. Until then nobody knows which figure lacks it.
	yielded bool

	instances map[string]*instance
	clients   map[string]*client
	// reported is the time of its oldest client report.
	reported instant
	probe    *probe
}

// staleAfter is how long a value that is read every so often stays fresh. The floor keeps a busy
// machine from turning a fast interval into gaps.
func staleAfter(every Millis) Millis { return max(3*cmp.Or(every, second), 2*second) }

// fresh reports whether a value that the source gave at a time can still be shown.
func (s *source) fresh(now, given instant, every Millis) bool {
	return s.state != ContactDown && s.state != ContactRemoved && now.since(given) <= staleAfter(max(every, s.every))
}

type sourceList struct {
	all    []*source
	byName map[string]*source
}

func (l *sourceList) named(name string) *source {
	s := l.byName[name]
	if s == nil {
		if l.byName == nil {
			l.byName = map[string]*source{}
		}
		s = &source{name: Plain(name), state: ContactPending, instances: map[string]*instance{}, clients: map[string]*client{}}
		l.byName[name] = s
		l.all = append(l.all, s)
	}
	return s
}

func (f *Fold) contact(s *source, at instant, c *Contact) {
	switch {
	case c.State == ContactDown && s.state != ContactDown:
		f.note(at, LogWarning, "%s is down: %s", s.name, c.Error)
	case c.State == ContactUp && s.state == ContactDown:
		f.note(at, LogInfo, "%s answers again", s.name)
	case c.State == ContactRemoved:
		if s.yielded { // a name for discovery, which steps aside for its targets, never has
			f.note(at, LogInfo, "%s is no longer listed", s.name)
		}
		f.remove(s, at)
	}
	s.state, s.err, s.warning = c.State, Plain(c.Error), Plain(c.Warning)
	s.every, s.added = cmp.Or(c.Every, s.every), cmp.Or(s.added, at)
	if c.State == ContactUp {
		s.answered = at
	}
}

func (f *Fold) remove(s *source, at instant) {
	for _, l := range f.layers {
		for _, in := range slices.Clone(l.instances) {
			if in.source == s {
				f.delist(in, at)
			}
		}
	}
	if s.probe != nil && len(s.clients) > 0 {
		f.doubt(at, "%s went away with its clients", s.name)
	}
	f.roster.vanishUnlisted(s, at, f.roster.newListing())
}

// judge decides which sources are up, and forgets removed ones once their clients are retired.
func (l *sourceList) judge(now instant) {
	done := func(s *source) bool { return s.state == ContactRemoved && len(s.clients) == 0 }
	before := len(l.all)
	if l.all = slices.DeleteFunc(l.all, done); len(l.all) < before {
		for name, s := range l.byName {
			if done(s) {
				delete(l.byName, name)
			}
		}
	}
	for _, s := range l.all {
		s.up = s.state == ContactUp && s.fresh(now, s.answered, 0)
	}
}

// unheard reports whether some source has never answered, so that any sum may lack a part.
func (l *sourceList) unheard() bool {
	return slices.ContainsFunc(l.all, func(s *source) bool {
		return !s.yielded && s.answered == 0 && s.state != ContactRemoved
	})
}

func (l *sourceList) describe(now instant) []Source {
	described := make([]Source, 0, len(l.all))
	for _, s := range l.all {
		if s.state == ContactRemoved {
			continue
		}
		d := Source{Name: s.name, Up: s.up, Error: s.err, Warning: s.warning}
		if s.answered != 0 {
			d.Age = new(max(0, now.since(s.answered)))
		}
		if silent := now.since(cmp.Or(s.answered, s.added, now)); !s.up && s.err == "" && silent > staleAfter(s.every) {
			d.Error = "no answer for " + silent.String()
		}
		described = append(described, d)
	}
	slices.SortFunc(described, func(a, b Source) int { return text.CompareNames(a.Name, b.Name) })
	return described
}
