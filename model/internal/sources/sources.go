// Package sources keeps the health of everything that is read.
package sources

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Source is one thing that is read.
type Source struct {
	Name            string
	State           observe.ContactState
	Every           observe.Millis
	Err, warning    string
	added, Answered timeline.Instant
	// Up is the judgement at the latest tick: the last read worked, and is recent.
	Up bool
	// Yielded is set once it has reported anything. Until then nobody knows which figure lacks it.
	Yielded bool
	advice  bool
	// Refused is set while nothing listens on its port, and Failed counts the reads in a row that have found that.
	Refused bool
	Failed  int
}

// staleAfter is how long a value that is read every so often stays fresh. The floor keeps a busy
// machine from turning a fast interval into gaps.
func staleAfter(every observe.Millis) observe.Millis {
	return max(3*cmp.Or(every, timeline.Second), 2*timeline.Second)
}

// Fresh reports whether a value that the source gave at a time can still be shown.
func (s *Source) Fresh(now, given timeline.Instant, every observe.Millis) bool {
	return s.State != observe.ContactDown && s.State != observe.ContactRemoved && now.Since(given) <= staleAfter(max(every, s.Every))
}

// List is every source of a run.
type List struct {
	all    []*Source
	byName map[string]*Source
}

// Named returns a source, which it adds if it is new.
func (l *List) Named(name string) *Source {
	s := l.byName[name]
	if s == nil {
		if l.byName == nil {
			l.byName = map[string]*Source{}
		}
		s = &Source{Name: text.Plain(name), State: observe.ContactPending}
		l.byName[name] = s
		l.all = append(l.all, s)
	}
	return s
}

// Contact takes the outcome of a read.
func (s *Source) Contact(log *timeline.Log, at timeline.Instant, c *observe.Contact) {
	switch {
	case c.State == observe.ContactDown && s.State != observe.ContactDown:
		log.Note(at, view.LogWarning, "%s is down: %s", s.Name, c.Error)
	case c.State == observe.ContactUp && s.State == observe.ContactDown:
		log.Note(at, view.LogInfo, "%s answers again", s.Name)
	case c.State == observe.ContactRemoved:
		if s.Yielded { // a name for discovery, which steps aside for its targets, never has
			log.Note(at, view.LogInfo, "%s is no longer listed", s.Name)
		}
	}
	s.State, s.Err, s.warning = c.State, text.Plain(c.Error), text.Plain(c.Warning)
	s.advice, s.Refused = c.Advice, c.Refused && c.State == observe.ContactDown
	if s.Failed++; !s.Refused {
		s.Failed = 0
	}
	s.Every, s.added = cmp.Or(c.Every, s.Every), cmp.Or(s.added, at)
	if c.State == observe.ContactUp {
		s.Answered = at
	}
}

// Judge decides which sources are up, and forgets removed ones that are no longer in use.
func (l *List) Judge(now timeline.Instant, inUse func(*Source) bool) {
	done := func(s *Source) bool { return s.State == observe.ContactRemoved && !inUse(s) }
	before := len(l.all)
	if l.all = slices.DeleteFunc(l.all, done); len(l.all) < before {
		for name, s := range l.byName {
			if done(s) {
				delete(l.byName, name)
			}
		}
	}
	for _, s := range l.all {
		s.Up = s.State == observe.ContactUp && s.Fresh(now, s.Answered, 0)
	}
}

// Unheard reports whether some source has never answered, so that any sum may lack a part.
func (l *List) Unheard() bool {
	return slices.ContainsFunc(l.all, func(s *Source) bool {
		return !s.Yielded && s.Answered == 0 && s.State != observe.ContactRemoved
	})
}

// Describe lists them by name.
func (l *List) Describe(now timeline.Instant) []view.Source {
	described := make([]view.Source, 0, len(l.all))
	for _, s := range l.all {
		if s.State == observe.ContactRemoved {
			continue
		}
		d := view.Source{Name: s.Name, Up: s.Up, Error: s.Err, Warning: s.warning, Advice: s.advice}
		if s.Answered != 0 {
			d.Age = new(max(0, now.Since(s.Answered)))
		}
		if silent := now.Since(cmp.Or(s.Answered, s.added, now)); !s.Up && s.Err == "" && silent > staleAfter(s.Every) {
			d.Error = "no answer for " + silent.String()
		}
		described = append(described, d)
	}
	slices.SortFunc(described, func(a, b view.Source) int { return text.CompareNames(a.Name, b.Name) })
	return described
}
