package collectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"stormwatch/model/observe"
)

// expfmt reads this format a thousand times faster than OpenMetrics.
const acceptMetrics = "text/plain;version=0.0.4,*/*;q=0.1"

func (s setup) metrics() (source, error) {
	d, err := s.directory("metrics URL", s.Metrics, "/metrics", s.access)
	wanted := want(s.lens.everything())
	return &pool{d, func(m *member) memberReader {
		return &scraper{member: m, lens: s.lens, wanted: wanted, every: d.every, instances: map[string]*memory{}}
	}}, err
}

// scraper reads one metrics or status page.
type scraper struct {
	*member
	lens   *lens
	wanted wanted
	every  time.Duration

	// instances are the servers that the page had last: itself, named "", or those that it relays.
	instances map[string]*memory
	// listsClients is set once the page has had clients other than itself, and hadClients once it has had any.
	listsClients, hadClients bool
}

func (s *scraper) read(ctx context.Context, now func() time.Time) (found, error) {
	at := now()
	p, err := s.page(ctx, s.wanted)
	if err != nil {
		return found{}, err
	}
	return s.interpret(p, at)
}

func (s *scraper) page(ctx context.Context, w wanted) (page, error) {
	p, err := fetch(ctx, s.endpoint, acceptMetrics, func(body io.Reader) (page, error) { return readPage(body, w) })
	if len(s.lens.scope) > 0 {
		for name, samples := range p.frame {
			p.frame[name] = slices.DeleteFunc(samples, func(each sample) bool { return !s.lens.scope.tolerate(each.labels) })
		}
	}
	return p, err
}

func (s *scraper) interpret(p page, at time.Time) (found, error) {
	if err := s.checkBroken(p); err != nil {
		return found{}, err
	}
	holdings := s.lens.holdings(p.frame, s.name)
	if len(holdings) > maxClients {
		return found{}, errTooManyClients
	}
	s.listsClients = s.listsClients || slices.ContainsFunc(holdings, func(h observe.Holding) bool { return h.ID != s.name })
	hasClients := len(holdings) > 0 || s.listsClients
	s.hadClients = s.hadClients || hasClients

	result := s.servers(p.frame, at)
	if len(result.observations) == 0 && !hasClients {
		return found{}, s.nothingFound()
	}
	if len(s.lens.clientVersion) > 0 {
		if s.hadClients { // an empty census says that they have vanished
			result.observations = append(result.observations, observe.Observation{At: at, Census: &observe.Census{Clients: holdings}})
		} else if !s.lens.mixed {
			result.warnings = append(result.warnings, "--client-version matches no value")
		}
	}
	return result, nil
}

// checkBroken fails a page that has a broken line in a family that counts: the rest would be a wrong sum.
func (s *scraper) checkBroken(p page) error {
	if len(p.broken) == 0 {
		return nil
	}
	needed := slices.Concat(s.lens.own.measures(), s.lens.clientVersion)
	for _, candidate := range s.lens.presets {
		broken := slices.ContainsFunc(candidate.Detect, func(t term) bool { return p.broken[t.family] != 0 })
		if broken || candidate.Detect.named(p.frame) {
			needed = append(needed, candidate.with(s.lens.own).measures()...)
			break
		}
	}
	for _, t := range needed {
		if line := p.broken[t.family]; line != 0 {
			return fmt.Errorf("line %d of the page, a sample of %s, cannot be read", line, t.family)
		}
	}
	return nil
}

func (s *scraper) servers(f frame, at time.Time) found {
	var result found
	var removed []observe.Observation
	frames := byInstance(f)
	if _, itself := frames[""]; !itself {
		result.warnings = []string{"the page relays other instances, whose samples may be older than they seem: prefer --prometheus"}
	}
	for _, name := range slices.Sorted(maps.Keys(s.instances)) {
		if frames[name] == nil {
			removed = append(removed, observe.Observation{At: at, Reading: &observe.Reading{Instance: name, Removed: true}})
			delete(s.instances, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(frames)) {
		m := cmp.Or(s.instances[name], &memory{})
		p := s.lens.recognise(frames[name], m)
		if p == nil && m.preset == nil && name == "" && len(s.lens.own.measures()) > 0 && len(s.lens.clientVersion) == 0 {
			p = s.lens.own // its series may all be created on use, and then count from zero
		}
		if p == nil {
			continue
		}
		s.instances[name] = m
		reading, warnings := s.lens.reading(frames[name], p, m)
		reading.Instance, reading.Every = name, observe.ToMillis(s.every)
		result.observations = append(result.observations, observe.Observation{At: at, Reading: reading})
		result.warnings = append(result.warnings, warnings...)
	}
	if len(result.observations) == 0 {
		result.warnings = nil
	}
	result.observations = append(result.observations, removed...)
	return result
}

// byInstance splits a page that relays the series of several targets, as /federate does. Any other page
// is one frame, named "".
func byInstance(f frame) map[string]frame {
	frames := map[string]frame{}
	for _, samples := range f {
		for _, each := range samples {
			instance, job := each.labels.get("instance"), each.labels.get("job")
			if instance == "" || job == "" {
				return map[string]frame{"": f}
			}
			name := job + "/" + instance
			if frames[name] == nil {
				frames[name] = frame{}
			}
			frames[name].add(each)
		}
	}
	if len(frames) == 0 {
		frames[""] = f
	}
	return frames
}

// unrecognisedError is a page that was read well, and has nothing for us.
type unrecognisedError struct{ error }

func (s *scraper) nothingFound() error {
	message := "the page has no known server's metrics: 'stormwatch check' suggests selectors for it"
	switch m := s.instances[""]; {
	case m != nil && m.preset != nil:
		message = "the page no longer has the metrics of " + m.preset.Name
	case len(s.lens.clientVersion) > 0:
		message = "--client-version matches no value on the page"
	case s.lens.chosen:
		message = "the page has none of the metrics of the preset " + s.lens.presets[0].Name
	}
	return unrecognisedError{errors.New(message)}
}
