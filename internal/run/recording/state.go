package recording

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unique"

	"stormwatch/model/observe"
)

// runState is what is said once and then holds: the settings, each source's last word, the faults in
// force, and the clients that probes report only when they change.
type runState struct {
	settings, drill, verdict observe.Observation
	faults                   []observe.Observation
	sources                  map[string]*sourceState
	// sightings numbers versions in the order that they were first seen.
	sightings map[string]int
	sighted   int
}

type sourceState struct {
	contact, census observe.Observation
	readings        map[string]observe.Observation
	// probe is the latest page, without its clients and events.
	probe   observe.Observation
	clients map[string]clientState
}

// clientState is kept small, because there can be a million.
type clientState struct {
	// shared is the report without the fields that differ from client to client.
	shared    unique.Handle[observe.ClientReport]
	attempts  int
	nextRetry observe.Millis
}

func (s *runState) apply(o observe.Observation) {
	switch {
	case o.Settings != nil:
		s.settings = o
	case o.Drill != nil:
		s.drill = o
	case o.Verdict != nil:
		s.verdict = o
	case o.Acted != nil && o.Acted.Error == "":
		s.faults = append(s.faults, o)
		if o.Acted.Action.Kind == observe.ActionHeal {
			s.faults = nil
		}
	case o.Contact != nil && o.Contact.State == observe.ContactRemoved:
		delete(s.sources, o.Source)
	case o.Contact != nil:
		s.source(o.Source).contact = o
	case o.Reading != nil && o.Reading.Removed:
		delete(s.source(o.Source).readings, o.Reading.Instance)
	case o.Reading != nil:
		s.source(o.Source).readings[o.Reading.Instance] = o
		s.sight(o.Reading.Version)
	case o.Census != nil:
		s.source(o.Source).census = o
		for _, h := range o.Census.Clients {
			s.sight(h.Version)
		}
	case o.Probe != nil:
		s.source(o.Source).applyPage(o)
		for _, report := range o.Probe.Clients {
			s.sight(report.Version)
		}
	}
}

func (s *runState) source(name string) *sourceState {
	if s.sources == nil {
		s.sources, s.sightings = map[string]*sourceState{}, map[string]int{}
	}
	if s.sources[name] == nil {
		s.sources[name] = &sourceState{readings: map[string]observe.Observation{}}
	}
	return s.sources[name]
}

func (s *runState) sight(version string) {
	if version != "" && s.sightings[version] == 0 {
		s.sighted++
		s.sightings[version] = s.sighted
	}
}

func (s *sourceState) applyPage(o observe.Observation) {
	page := *o.Probe
	if s.probe.Probe == nil || page.Full || page.Epoch != s.probe.Probe.Epoch {
		s.clients = make(map[string]clientState, len(page.Clients))
	}
	for _, event := range page.Events {
		if event.Kind == observe.EventForget {
			delete(s.clients, event.Client)
		}
	}
	var shared unique.Handle[observe.ClientReport]
	for i, report := range page.Clients {
		id, client := report.ID, clientState{attempts: report.Attempts, nextRetry: report.NextRetry}
		report.ID, report.Attempts, report.NextRetry = "", 0, 0
		if i == 0 || shared.Value() != report {
			shared = unique.Make(report)
		}
		client.shared = shared
		s.clients[id] = client
	}
	page.Clients, page.Events, page.Lost = nil, nil, 0
	s.probe, s.probe.Probe = o, &page
}

// restate returns observations that bring a new fold to the present, each with its own true time.
func (s *runState) restate(now time.Time) []observe.Observation {
	s.faults = slices.DeleteFunc(s.faults, func(o observe.Observation) bool { return !o.At.Add(o.Acted.Action.Lifetime()).After(now) })
	var facts, contacts []observe.Observation
	for _, name := range slices.Sorted(maps.Keys(s.sources)) {
		source := s.sources[name]
		for _, instance := range slices.Sorted(maps.Keys(source.readings)) {
			facts = append(facts, source.readings[instance])
		}
		facts, contacts = append(facts, source.census, source.fullPage()), append(contacts, source.contact)
	}
	all := slices.Concat([]observe.Observation{s.settings}, s.inOrderOfSighting(facts), contacts, s.faults, []observe.Observation{s.drill, s.verdict})
	return slices.DeleteFunc(all, func(o observe.Observation) bool { return o.At.IsZero() })
}

func (s *sourceState) fullPage() observe.Observation {
	o := s.probe
	if o.Probe == nil {
		return o
	}
	page := *o.Probe
	page.Full, page.Clients, o.Probe = true, make([]observe.ClientReport, 0, len(s.clients)), &page
	for id, client := range s.clients {
		report := client.shared.Value()
		report.ID, report.Attempts, report.NextRetry = id, client.attempts, client.nextRetry
		page.Clients = append(page.Clients, report)
	}
	slices.SortFunc(page.Clients, func(a, b observe.ClientReport) int { return cmp.Compare(a.ID, b.ID) })
	return o
}

// inOrderOfSighting makes the newest version the last that a new fold sees, since that is how it ranks
// versions that are not numbers: the facts come first without the clients on that version, and then whole.
// It also forgets the versions that nobody holds.
func (s *runState) inOrderOfSighting(facts []observe.Observation) []observe.Observation {
	held, newest := map[string]int{}, ""
	for _, o := range facts {
		holding(o, func(version string) bool {
			if held[version] = s.sightings[version]; held[version] > held[newest] {
				newest = version
			}
			return false
		})
	}
	s.sightings = held
	var older []observe.Observation
	for _, o := range facts {
		if part, found := holding(o, func(version string) bool { return version != newest && version != "" }); found {
			older = append(older, part)
		}
	}
	return append(older, facts...)
}

// holding narrows an observation to the instance or clients whose version is wanted.
func holding(o observe.Observation, wanted func(version string) bool) (part observe.Observation, found bool) {
	switch {
	case o.Reading != nil:
		return o, wanted(o.Reading.Version)
	case o.Census != nil:
		o.Census = &observe.Census{Clients: slices.DeleteFunc(slices.Clone(o.Census.Clients), func(h observe.Holding) bool { return !wanted(h.Version) })}
		return o, len(o.Census.Clients) > 0
	case o.Probe != nil:
		page := *o.Probe
		page.Clients, o.Probe = slices.DeleteFunc(slices.Clone(page.Clients), func(r observe.ClientReport) bool { return !wanted(r.Version) }), &page
		return o, len(page.Clients) > 0
	}
	return o, false
}
