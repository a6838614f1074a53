package collectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// Inspection is what one read of a source, or of one instance behind it, found.
type Inspection struct {
	Source string
	// Kind says what answered, such as a preset's name.
	Kind string
	// Error says why it could not be read.
	Error string
	// Unusable is set when it answered, and lacks what it is read for.
	Unusable bool
	Figures  []Figure
	Notes    []string
	// Suggestions are series that look like a figure that is missing.
	Suggestions []Figure
}

// Figure is one thing that is looked for.
type Figure struct {
	// Name is the flag that sets it, where there is one.
	Name string
	// Value is empty when it was not found.
	Value string
	// From is the selector, or whatever else the value came from.
	From string
}

// Inspect reads each of c's sources once. Its error is a mistake in c.
func Inspect(ctx context.Context, c Config) ([]Inspection, error) {
	sources, err := c.sources()
	if err != nil {
		return nil, err
	}
	results := make([][]Inspection, len(sources))
	var group sync.WaitGroup
	for i, s := range sources {
		group.Go(func() { results[i] = s.inspect(ctx) })
	}
	group.Wait()
	return slices.Concat(results...), nil
}

// list looks up every address once, and returns the members and the look-ups that failed.
func (d *directory) list(ctx context.Context) (members []*member, failed []Inspection) {
	seen := map[*member]bool{}
	for _, a := range d.addresses {
		limited, cancel := context.WithTimeout(ctx, d.timeout)
		endpoints, err := a.discover(limited)
		cancel()
		if err == nil && len(endpoints) == 0 {
			err = errNoTargets
		}
		if err != nil {
			failed = append(failed, Inspection{Source: a.String(), Error: explain(err, d.timeout)})
		}
		for _, e := range endpoints {
			if m := d.enrol(a, e); !seen[m] {
				members, seen[m] = append(members, m), true
			}
		}
	}
	return members, failed
}

// each calls read for all members, a few at a time.
func each[T any](members []*member, read func(*member) T) []T {
	results := make([]T, len(members))
	var group errgroup.Group
	group.SetLimit(statusRequests)
	for i, m := range members {
		group.Go(func() error {
			results[i] = read(m)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return results
}

func (p *pool) inspect(ctx context.Context) []Inspection {
	defer p.close()
	members, failed := p.list(ctx)
	return append(slices.Concat(each(members, func(m *member) []Inspection {
		ctx, cancel := context.WithTimeout(ctx, p.timeout)
		defer cancel()
		r := p.open(m)
		defer closeReader(r)
		inspections, err := r.inspect(ctx)
		if err != nil {
			inspections = []Inspection{{Error: explain(err, p.timeout)}}
		}
		return from(m.name, inspections)
	})...), failed...)
}

// from puts the source's name before those of the instances behind it.
func from(source string, inspections []Inspection) []Inspection {
	for i := range inspections {
		inspections[i].Source = strings.TrimSuffix(source+" > "+inspections[i].Source, " > ")
	}
	return inspections
}

func (p *probe) inspect(ctx context.Context) ([]Inspection, error) {
	page, err := p.client.Clients(ctx, "", "")
	if err != nil {
		return nil, err
	}
	in := Inspection{Kind: string(page.Kind), Figures: []Figure{
		{Name: "clients", Value: model.Count(len(page.Clients))},
		{Name: "active", Value: model.Count(page.Streams)},
		{Name: "accepted", Value: model.Count(page.Accepted)},
		{Name: "shed", Value: model.Count(page.Shed)},
	}}
	if page.Ambiguous != "" {
		in.Notes = []string{page.Ambiguous}
	}
	return []Inspection{in}, nil
}

func (h healthCheck) inspect(ctx context.Context) ([]Inspection, error) {
	result, err := h.read(ctx, time.Now)
	status := result.observations[0].Health.Status
	return []Inspection{{Kind: "health, " + statusText(status), Unusable: status/100 != 2}}, err
}

func (p *statusPoller) inspect(ctx context.Context) []Inspection {
	defer p.close()
	members, failed := p.list(ctx)
	if len(members) == 0 {
		return failed
	}
	latest := map[string]status{}
	for i, s := range each(members, func(m *member) status { return p.ask(ctx, m, time.Now) }) {
		s.asked = time.Now() // however long the whole round took
		latest[members[i].name] = s
	}
	census, contact := p.census(latest, time.Now())
	in := Inspection{Source: p.name, Error: contact.Error}
	if in.Error == "" {
		in.addClients(census.Clients, "version-path", p.versionPath)
	}
	return append([]Inspection{in}, failed...)
}

func (s *scraper) inspect(ctx context.Context) ([]Inspection, error) {
	// Every family is kept, to suggest from. A page too large for that is read again without.
	p, err := s.page(ctx, wanted{s.wanted.families, true})
	if errors.Is(err, errTooManySeries) {
		p, err = s.page(ctx, s.wanted)
	}
	if err != nil {
		return nil, err
	}
	all := maps.Clone(p.frame)
	maps.DeleteFunc(p.frame, func(family string, _ []sample) bool { return s.wanted.families[family] == nil })
	result, err := s.interpret(p, time.Now())
	if _, unrecognised := errors.AsType[unrecognisedError](err); unrecognised {
		return []Inspection{s.lens.unrecognised(all)}, nil
	} else if err != nil {
		return nil, err
	}
	var inspections []Inspection
	frames := byInstance(p.frame)
	for _, o := range result.observations {
		if r := o.Reading; r != nil {
			f := frames[r.Instance]
			in := s.lens.describe(r, f, cmp.Or(s.lens.recognise(f, s.instances[r.Instance]), s.lens.own))
			if in.Unusable || r.Preset == "" {
				in.Suggestions = suggest(all, in.missing())
			}
			inspections = append(inspections, in)
		}
	}
	return s.lens.withClients(inspections, result), nil
}

func (p *prometheus) inspect(ctx context.Context) []Inspection {
	defer p.api.client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, backfillTimeout)
	defer cancel()
	result, err := p.read(ctx, time.Now)
	if errors.Is(err, errNoSeries) {
		in := p.lens.unrecognised(p.likelySeries(ctx))
		in.Notes = append(in.Notes, "Prometheus answers, and has no such sample from the last 5 minutes within --match.")
		return from(p.name, []Inspection{in})
	} else if err != nil {
		return []Inspection{{Source: p.name, Error: explain(err, backfillTimeout)}}
	}
	var inspections []Inspection
	for _, t := range p.targets.all {
		switch {
		case t.gone || t.preset == nil:
		case t.down || t.reading == nil:
			inspections = append(inspections, Inspection{Source: t.name, Error: scrapeFailed})
		default:
			in := p.lens.describe(t.reading, t.frame, t.preset)
			age := max(0, time.Since(t.last.Add(-p.skew)))
			in.Source = t.name
			in.Kind += fmt.Sprintf(", job %s, scraped every %s, last %s ago",
				t.labels.get("job"), observe.ToMillis(t.every().Round(100*time.Millisecond)), observe.ToMillis(age))
			if age > t.patience() {
				in.Error = "no sample for " + observe.ToMillis(age).String()
			}
			inspections = append(inspections, in)
		}
	}
	inspections = p.lens.withClients(inspections, result)
	if p.skew != 0 {
		inspections[0].Notes = append(inspections[0].Notes, fmt.Sprintf("Prometheus's clock is %s from this one, which is allowed for.", p.skew.Abs().Round(time.Second)))
	}
	return from(p.name, inspections)
}

// likelySeries returns the present values of the series whose names could be of interest.
func (p *prometheus) likelySeries(ctx context.Context) frame {
	s := &session{api: p.api, now: time.Now, skew: &p.skew}
	names := matcher{label: "__name__", value: likelyName.String(), pattern: likelyName}
	series, _ := s.query(ctx, "sum by (__name__, code, status) ("+append(matchers{names}, p.lens.scope...).String()+")") // no answer, no suggestions
	f := frame{}
	for _, each := range series {
		for _, latest := range each.points {
			f.add(sample{name: each.name, labels: each.labels, value: latest.value})
		}
	}
	return f
}
