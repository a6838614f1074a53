package promapi

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/collectors/internal/calm"
	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
)

const (
	// horizon holds an onset three hours ago, and the calm before it.
	horizon    = 3*time.Hour + 30*time.Minute
	coarseStep = time.Minute
	// coarseRate spans three scrapes of a minute.
	coarseRate = "[3m]"
	// detectSpan holds at least one scrape of each target.
	detectSpan = 2 * time.Minute
)

// LeadIn returns how much to read before a time, to know what a watch that had run all along would know.
func (p *Reader) LeadIn(ctx context.Context, at time.Time) time.Duration {
	defer p.Close()
	leadIn, err := p.leadIn(ctx, at, time.Now)
	if err != nil && ctx.Err() == nil {
		return horizon
	}
	return leadIn
}

// leadIn reaches back to the start of the last calm, which it finds from sums that the store works out.
func (p *Reader) leadIn(ctx context.Context, at time.Time, now func() time.Time) (time.Duration, error) {
	if !p.lookBack {
		return p.since, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*chunkTimeout)
	defer cancel()
	c := coarse{store: &p.store, now: now, scope: p.extractor.Scope, start: at.Add(-horizon), steps: int(horizon/coarseStep) + 1}
	var signals []calm.Signal
	for _, preset := range p.presetsAround(ctx, &c, at) {
		for _, active := range []series.Selector{preset.Active, preset.ActiveFallback} {
			signals = append(signals, c.sums(ctx, calm.Streams, active, preset.RouteLabel...)...)
			for _, label := range p.extractor.By() {
				signals = append(signals, c.sums(ctx, calm.Streams, active, label)...)
			}
		}
		signals = append(signals, c.sums(ctx, calm.Accepted, slices.Concat(preset.Accepted, preset.Attempts))...)
		signals = append(signals, c.sums(ctx, calm.Shed, preset.Shed)...)
	}
	length := int(p.since/coarseStep) + 1
	return max(p.since, horizon-time.Duration(calm.Last(signals, c.steps, length))*coarseStep), c.err
}

// presetsAround returns the selectors of the servers that the user named, or else of those that the store has
// at either end of the horizon.
func (p *Reader) presetsAround(ctx context.Context, c *coarse, at time.Time) (presets []*extract.Preset) {
	own := p.extractor.Own
	switch {
	case p.extractor.Chosen:
		presets = p.candidates()
	case len(own.Active) > 0:
		return []*extract.Preset{own}
	default:
		var found []stored
		for _, end := range []time.Time{c.start, at} {
			f := newFetcher(&round{store: c.store, now: c.now, at: end}, c.scope)
			found = append(found, f.families(ctx, detectTerms(p.candidates()), nil, detectSpan)...)
			if c.err = f.err; c.err != nil {
				return nil
			}
		}
		found = p.setBrokersAside(found)
		presets = present(p.candidates(), found)
	}
	presets = slices.Clone(presets)
	for i, each := range presets {
		presets[i] = each.With(own)
	}
	return presets
}

// coarse asks for sums at each step of the horizon, until a query fails.
type coarse struct {
	store *store
	now   func() time.Time
	scope series.Matchers
	start time.Time
	steps int
	err   error
}

// sums returns a selector's sum for each job and each value of some labels.
func (c *coarse) sums(ctx context.Context, kind calm.Kind, s series.Selector, labels ...string) (signals []calm.Signal) {
	by := []string{"job"}
	for _, label := range labels {
		by = append(by, series.QuoteName(label))
	}
	sums := map[string][]float64{}
	for _, term := range s {
		promql, sign := term.Query(c.scope), 1.0
		if kind != calm.Streams {
			promql = "rate(" + promql + coarseRate + ")"
		} else if term.Minus {
			sign = -1
		}
		for _, each := range c.ask(ctx, fmt.Sprintf("sum by (%s) (%s)", strings.Join(by, ", "), promql)) {
			key := each.labels.String()
			if sums[key] == nil {
				sums[key] = slices.Repeat([]float64{math.NaN()}, c.steps)
			}
			c.add(sums[key], each.points, sign)
		}
	}
	for values := range maps.Values(sums) {
		signals = append(signals, calm.Signal{Kind: kind, Values: values})
	}
	return signals
}

func (c *coarse) add(sum []float64, points []point, sign float64) {
	for _, p := range points {
		switch i := int(p.at.Sub(c.start).Round(coarseStep) / coarseStep); {
		case i < 0 || i >= c.steps:
		case math.IsNaN(sum[i]):
			sum[i] = sign * p.value
		default:
			sum[i] += sign * p.value
		}
	}
}

func (c *coarse) ask(ctx context.Context, promql string) (answer []stored) {
	if c.err == nil {
		answer, c.err = (&round{store: c.store, now: c.now}).request(ctx, "_range", url.Values{
			"query": {promql}, "start": {timestamp(c.start)}, "end": {timestamp(c.start.Add(horizon))},
			"step": {strconv.Itoa(int(coarseStep.Seconds()))},
		})
	}
	return answer
}
