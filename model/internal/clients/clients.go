// Package clients follows each client: what it holds, and what it did when it lost its stream.
package clients

import (
	"slices"

	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// New returns an empty roster.
func New(run *timeline.Run) *Roster {
	return &Roster{
		run: run, bySource: map[*sources.Source]*source{}, byID: map[string]*client{}, byKey: map[groupKey]*group{},
		versions: versionTable{byText: map[string]*version{}}, ids: eventIDs{holders: map[string]int{}},
		stateByCohort: map[string]*cohortState{},
	}
}

// source is a source of reports, with its clients.
type source struct {
	*sources.Source
	clients map[string]*client
	// reported is the time of its oldest report.
	reported timeline.Instant
	probe    *probe
	// sharedIDs is set once it has said that its versions are shared, and ownIDs once they were seen not to be.
	sharedIDs, ownIDs bool
}

func (r *Roster) sourceOf(from *sources.Source) *source {
	s := r.bySource[from]
	if s == nil {
		s = &source{Source: from, clients: map[string]*client{}}
		r.bySource[from], r.sources = s, append(r.sources, s)
	}
	return s
}

// Configure takes the run's settings, as they were given.
func (r *Roster) Configure(settings observe.Settings) {
	if r.settings = settings; settings.Want != "" {
		r.ids.trusted = true
		r.trust(nil)
	}
}

// Sight notes a version that a server holds. Versions that are not numbers are ordered by first sighting.
func (r *Roster) Sight(version string, at timeline.Instant) { r.versions.sight(version, at) }

// Acted takes an action that was carried out.
func (r *Roster) Acted(at timeline.Instant, a observe.Action) {
	switch a.Kind {
	case observe.ActionPublish:
		r.published = at
	case observe.ActionProfile:
		r.switches++
	}
}

// Remove turns unknown the clients of a source that is no longer listed.
func (r *Roster) Remove(from *sources.Source, at timeline.Instant) {
	s := r.bySource[from]
	if s == nil {
		return
	}
	if s.probe != nil && len(s.clients) > 0 {
		r.run.Doubt(at, "%s went away with its clients", s.Name)
	}
	r.vanishUnlisted(s, at, r.newListing())
}

// Retains reports whether a removed source still has clients, and lets go of one that has none.
func (r *Roster) Retains(from *sources.Source) bool {
	s := r.bySource[from]
	if s != nil && len(s.clients) == 0 {
		delete(r.bySource, from)
		r.sources = slices.DeleteFunc(r.sources, func(other *source) bool { return other == s })
	}
	return s != nil && len(s.clients) > 0
}
