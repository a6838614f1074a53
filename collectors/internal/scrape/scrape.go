// Package scrape reads metrics and status pages.
package scrape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// expfmt reads this format a thousand times faster than OpenMetrics.
const acceptMetrics = "text/plain;version=0.0.4,*/*;q=0.1"

// New returns what opens a reader for each page, which is read at the interval every.
func New(e *extract.Extractor, every time.Duration) func(*discovery.Member) discovery.MemberReader {
	wanted, within := Want(e.Everything()), &scope{matchers: e.Scope}
	known := &aliases{counted: map[clue][]*alias{}}
	return func(m *discovery.Member) discovery.MemberReader {
		return &Scraper{
			Member: m, endpoint: m.Endpoint, orRoot: m.OrRoot, scope: within, aliases: known, alias: alias{name: m.Name},
			extractor: e, wanted: wanted, every: every, instances: map[string]*extract.History{},
		}
	}
}

// Scraper reads one metrics or status page.
type Scraper struct {
	*discovery.Member
	extractor *extract.Extractor
	wanted    Wanted
	every     time.Duration
	scope     *scope
	// endpoint is the member's, or its root. orRoot is set until one of the two has answered.
	endpoint fetch.Endpoint
	orRoot   bool
	// last is the latest page that was not cut short, and started the start time on it.
	last    Page
	started time.Time

	// instances are the servers that the page had last: itself, named "", or those that it relays.
	instances map[string]*extract.History
	// listsClients is set once the page has had clients other than itself, and hadClients once it has had any.
	listsClients, hadClients bool

	aliases *aliases
	alias   alias
	// peer is the address that answered last. sameAs names the page that is counted in this one's place.
	peer, sameAs string
	// seen is what the latest page showed of its own process.
	seen identity.Sighting
}

// Read reads the page once.
func (s *Scraper) Read(ctx context.Context, now func() time.Time) (source.Result, error) {
	at := now()
	p, err := s.page(ctx, s.wanted)
	if err != nil {
		return source.Result{}, err
	}
	result, err := s.Interpret(p, at)
	if err != nil {
		return result, err
	}
	before := s.sameAs
	switch s.sameAs = s.countedAs(); s.sameAs {
	case "":
		return result, nil
	case before:
		return source.Result{}, nil
	}
	return source.Result{Observations: []observe.Observation{{At: at, Warning: s.Name + " is the same server as " + s.sameAs + ", and is counted once"}}}, nil
}

func (s *Scraper) page(ctx context.Context, w Wanted) (Page, error) {
	ctx = s.tracePeer(ctx)
	read := func(body io.Reader) (Page, error) { return ReadPage(body, w) }
	p, err := fetch.Page(ctx, s.endpoint, acceptMetrics, read)
	if refused, _ := errors.AsType[fetch.RefusalError](err); s.orRoot && (refused.Status == http.StatusNotFound || (err == nil && len(p.Frame) == 0) ||
		errors.Is(err, fetch.ErrWebPage) || errors.Is(err, errNotMetrics)) {
		root := s.endpoint
		root.URL = new(*root.URL)
		root.URL.Path = "/"
		if found, failed := fetch.Page(ctx, root, acceptMetrics, read); failed == nil && len(found.Frame) > 0 {
			s.endpoint, p, err = root, found, nil
		}
	}
	s.orRoot = s.orRoot && err != nil
	return p, err
}

// Interpret turns a page into observations.
func (s *Scraper) Interpret(p Page, at time.Time) (source.Result, error) {
	s.scope.narrow(p.Frame, s.Labels())
	if err := s.checkBroken(p); err != nil {
		return source.Result{}, err
	}
	if err := s.checkWhole(p); err != nil {
		return source.Result{}, err
	}
	census := s.extractor.Census(p.Frame, s.Name, s.Labels())
	holdings := census.Clients
	if len(holdings) > extract.MaxClients {
		return source.Result{}, extract.ErrTooManyClients
	}
	s.listsClients = s.listsClients || slices.ContainsFunc(holdings, func(h observe.Holding) bool { return h.ID != s.Name })
	hasClients := len(holdings) > 0 || s.listsClients
	s.hadClients = s.hadClients || hasClients

	result := s.servers(p.Frame, at)
	if len(result.Observations) == 0 && !hasClients {
		return source.Result{}, s.nothingFound()
	}
	if !s.extractor.Stored { // there, --match may be for Prometheus alone
		result.Warnings = append(result.Warnings, s.scope.idle()...)
	}
	if len(s.extractor.ClientVersion) > 0 {
		if s.hadClients { // an empty census says that they have vanished
			result.Observations = append(result.Observations, observe.Observation{At: at, Census: &census})
		} else if !s.extractor.Mixed {
			result.Warnings = append(result.Warnings, "--client-version matches no value")
		}
	}
	return result, nil
}

// checkBroken fails a page that has a broken line in a family that counts: the rest would be a wrong sum.
func (s *Scraper) checkBroken(p Page) error {
	if len(p.broken) == 0 {
		return nil
	}
	needed := slices.Concat(s.extractor.Own.Measures(), s.extractor.ClientVersion)
	for _, candidate := range s.extractor.Presets {
		broken := slices.ContainsFunc(candidate.Detect, func(t series.Term) bool { return p.broken[t.Family] != 0 })
		if broken || candidate.Detect.Named(p.Frame) {
			needed = append(needed, candidate.With(s.extractor.Own).Measures()...)
			break
		}
	}
	for _, t := range needed {
		if line := p.broken[t.Family]; line != 0 {
			return fmt.Errorf("line %d of the page, a sample of %s, cannot be read", line, t.Family)
		}
	}
	return nil
}

func (s *Scraper) servers(f series.Frame, at time.Time) source.Result {
	var result source.Result
	var removed []observe.Observation
	frames := byInstance(f)
	if _, itself := frames[""]; !itself {
		result.Warnings = []string{"the page relays other instances, whose samples may be older than they seem: prefer --prometheus"}
	}
	for _, name := range slices.Sorted(maps.Keys(s.instances)) {
		if frames[name] == nil {
			removed = append(removed, observe.Observation{At: at, Reading: &observe.Reading{Instance: name, Removed: true}})
			delete(s.instances, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(frames)) {
		m := cmp.Or(s.instances[name], &extract.History{})
		p := s.extractor.Recognise(frames[name], m)
		if p == nil && m.Preset == nil && name == "" && len(s.extractor.Own.Measures()) > 0 && len(s.extractor.ClientVersion) == 0 {
			p = s.extractor.Own // its series may all be created on use, and then count from zero
		}
		if p == nil {
			continue
		}
		s.instances[name] = m
		m.Labels = s.Labels()
		if name == "" {
			s.seen = p.Sighting(frames[name], at)
		}
		s.extractor.Survey(frames[name], p, m, at)
		reading, warnings := s.extractor.Reading(frames[name], p, m, at)
		reading.Instance, reading.Every = name, observe.ToMillis(s.every)
		result.Observations = append(result.Observations, observe.Observation{At: at, Reading: reading})
		result.Warnings = append(result.Warnings, warnings...)
	}
	if len(result.Observations) == 0 {
		result.Warnings = nil
	}
	result.Observations = append(result.Observations, removed...)
	return result
}

// byInstance splits a page that relays the series of several targets, as /federate does. Any other page
// is one frame, named "".
func byInstance(f series.Frame) map[string]series.Frame {
	frames := map[string]series.Frame{}
	for _, samples := range f {
		for _, each := range samples {
			instance, job := each.Labels.Get("instance"), each.Labels.Get("job")
			if instance == "" || job == "" {
				return map[string]series.Frame{"": f}
			}
			name := job + "/" + instance
			if frames[name] == nil {
				frames[name] = series.Frame{}
			}
			frames[name].Add(each)
		}
	}
	if len(frames) == 0 {
		frames[""] = f
	}
	return frames
}

// unrecognisedError is a page that was read well, and has nothing for us.
type unrecognisedError struct{ error }

func (s *Scraper) nothingFound() error {
	message := "the page has no known server's metrics: 'stormwatch check' suggests selectors for it"
	switch m := s.instances[""]; {
	case m != nil && m.Preset != nil:
		message = "the page no longer has the metrics of " + m.Preset.Name
	case len(s.extractor.ClientVersion) > 0:
		message = "--client-version matches no value on the page"
	case s.extractor.Chosen:
		message = "the page has none of the metrics of the preset " + s.extractor.Presets[0].Name
	}
	return unrecognisedError{errors.New(message)}
}
