package promapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// Inspect reads once, and describes each target.
func (p *Reader) Inspect(ctx context.Context) []source.Inspection {
	defer p.Close()
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	result, err := p.Read(ctx, time.Now)
	if errors.Is(err, errNoSeries) {
		in := p.extractor.Unrecognised(p.likelySeries(ctx))
		in.Notes = append(in.Notes, "Prometheus answers, and has no such sample from the last 5 minutes within --match.")
		return source.Behind(p.name, []source.Inspection{in})
	} else if err != nil {
		return []source.Inspection{{Source: p.name, Error: fetch.Explain(err, chunkTimeout)}}
	}
	var inspections []source.Inspection
	for _, t := range p.targets.all {
		switch {
		case t.gone || t.preset == nil || !p.targets.front.counts(t):
		case t.down || t.reading == nil:
			inspections = append(inspections, source.Inspection{Source: t.name, Error: scrapeFailed})
		default:
			in := p.extractor.Describe(t.reading, t.frame, t.preset, &t.history)
			age := max(0, time.Since(t.last.Add(-p.store.skew)))
			in.Source = t.name
			in.Kind += fmt.Sprintf(", job %s, scraped every %s, last %s ago",
				t.job(), observe.ToMillis(t.every().Round(100*time.Millisecond)), observe.ToMillis(age))
			if t.server != nil {
				in.Notes = append(in.Notes, fmt.Sprintf("Prometheus has %d targets for this server, which is counted once.", len(t.server.views)))
			}
			if age > t.staleAfter() {
				in.Error = "no sample for " + observe.ToMillis(age).String()
			}
			inspections = append(inspections, in)
		}
	}
	inspections = p.extractor.WithClients(inspections, result)
	if unread := p.targets.front.unread(); unread != "" {
		inspections[0].Notes = append(inspections[0].Notes, "Prometheus has "+unread+".")
	}
	if p.store.skew != 0 {
		inspections[0].Notes = append(inspections[0].Notes, fmt.Sprintf("Prometheus's clock is %s from this one, which is allowed for.", p.store.skew.Abs().Round(time.Second)))
	}
	return source.Behind(p.name, append(inspections, p.inspectBeside(ctx)...))
}

// likelySeries returns the present values of the series whose names could be of interest.
func (p *Reader) likelySeries(ctx context.Context) series.Frame {
	s := &round{store: &p.store, now: time.Now}
	names := series.Matcher{Label: "__name__", Value: extract.LikelyName.String(), Pattern: extract.LikelyName}
	answer, _ := s.query(ctx, "sum by (__name__, code, status) ("+append(series.Matchers{names}, p.extractor.Scope...).String()+")") // no answer, no suggestions
	f := series.Frame{}
	for _, each := range answer {
		for _, latest := range each.points {
			f.Add(series.Sample{Name: each.name, Labels: each.labels, Value: latest.value})
		}
	}
	return f
}
