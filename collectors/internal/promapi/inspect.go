package promapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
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
		in := p.extractor.Unrecognised()
		if len(in.Figures) > 0 {
			in.Notes = append(in.Notes, "Prometheus answers, but has no such sample from the last 5 minutes. Check the names, and any --match.")
		}
		return source.Behind(p.name, []source.Inspection{in})
	} else if err != nil {
		return []source.Inspection{{Source: p.name, Error: fetch.Explain(err, chunkTimeout)}}
	}
	var inspections []source.Inspection
	var jobs []string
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
			if inspections = append(inspections, in); !t.preset.Proxy {
				jobs = append(jobs, t.job())
			}
		}
	}
	p.checkSpelling(ctx, inspections)
	inspections = p.extractor.WithClients(inspections, result)
	last := &inspections[len(inspections)-1]
	last.Notes = append(last.Notes, addedJobs(jobs)...)
	if unread := p.targets.front.unread(); unread != "" {
		inspections[0].Notes = append(inspections[0].Notes, "Prometheus has "+unread+".")
	}
	if p.store.skew != 0 {
		inspections[0].Notes = append(inspections[0].Notes, fmt.Sprintf("Prometheus's clock is %s from this one, which is allowed for.", p.store.skew.Abs().Round(time.Second)))
	}
	return source.Behind(p.name, append(inspections, p.inspectBeside(ctx)...))
}

// checkSpelling lists the store's names, if a counter has no series.
func (p *Reader) checkSpelling(ctx context.Context, inspections []source.Inspection) {
	if !slices.ContainsFunc(inspections, extract.AwaitsSeries) {
		return
	}
	names, _ := p.newSearch().names(ctx) // without them, nothing speaks against the name
	for i := range inspections {
		p.extractor.CheckSpelling(&inspections[i], names)
	}
}

// addedJobs warns when the servers of several jobs are added up, as staging and production should not be.
func addedJobs(jobs []string) []string {
	const few = 5
	if jobs = slices.Compact(slices.Sorted(slices.Values(jobs))); len(jobs) < 2 {
		return nil
	}
	return []string{fmt.Sprintf(`The streams of %d jobs are added up (%s). To watch one, add --match 'job=%q'.`,
		len(jobs), strings.Join(jobs[:min(few, len(jobs))], ", "), jobs[0])}
}
