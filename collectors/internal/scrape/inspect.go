package scrape

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/collectors/internal/suggest"
)

// Inspect reads the page once, and suggests series for what is missing.
func (s *Scraper) Inspect(ctx context.Context) ([]source.Inspection, error) {
	// Every family is kept, to suggest from. A page too large for that is read again without.
	p, err := s.page(ctx, Wanted{s.wanted.Families, true})
	if errors.Is(err, ErrTooManySeries) {
		p, err = s.page(ctx, s.wanted)
	}
	if err != nil {
		return nil, err
	}
	all := series.Frame{}
	for family, samples := range p.Frame {
		all[family] = slices.DeleteFunc(slices.Clone(samples), func(each series.Sample) bool { return !s.scope.matchers.Tolerate(each.Labels) })
	}
	maps.DeleteFunc(p.Frame, func(family string, _ []series.Sample) bool { return s.wanted.Families[family] == nil })
	result, err := s.Interpret(p, time.Now())
	if _, unrecognised := errors.AsType[unrecognisedError](err); unrecognised {
		in := s.extractor.Unrecognised()
		if all["prometheus_tsdb_head_series"] != nil {
			in.Notes = []string{"These are Prometheus's own metrics. To read what it stores, give this address to --prometheus."}
		}
		if len(s.extractor.ClientVersion) > 0 {
			in.Suggestions = suggest.Figures(all, p.Types, []string{"client-version"})
		}
		return []source.Inspection{in}, nil
	} else if err != nil {
		return nil, err
	}
	var inspections []source.Inspection
	frames := byInstance(p.Frame)
	for _, o := range result.Observations {
		if r := o.Reading; r != nil {
			f := frames[r.Instance]
			in := s.extractor.Describe(r, f, cmp.Or(s.extractor.Recognise(f, s.instances[r.Instance]), s.extractor.Own), s.instances[r.Instance])
			s.extractor.CheckSpelling(&in, slices.Concat(slices.Sorted(maps.Keys(all)), slices.Sorted(maps.Keys(p.Types))))
			if !in.LacksStreams && (in.Unusable || r.Preset == "") {
				in.Suggestions = suggest.Figures(all, p.Types, extract.Missing(in))
			}
			if other := s.countedAs(); other != "" {
				in.Notes = append(in.Notes, "It is the same server as "+other+", and is counted once.")
			}
			inspections = append(inspections, in)
		}
	}
	return s.extractor.WithClients(inspections, result), nil
}
