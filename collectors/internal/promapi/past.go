package promapi

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

const (
	// A chunk of the past starts at firstChunk, is halved when it is refused, and doubles while it has under
	// half of chunkSamples. That is a two-hundredth of what Prometheus allows one query by default.
	firstChunk    = 30 * time.Minute
	shortestChunk = 10 * time.Second
	longestChunk  = 6 * time.Hour
	chunkSamples  = 250_000
	chunkTimeout  = 30 * time.Second
	// largeStoresChunk is the least that is asked for unless the store insists, since chunks overlap by a scrape.
	largeStoresChunk = 2 * time.Minute

	// pastRetries is how often a chunk is asked for again, after waits that double from retryWait.
	pastRetries = 3
	retryWait   = time.Second
	// pastCensusEvery is the time between the censuses of a past window.
	pastCensusEvery = 15 * time.Second

	// A long past is first sampled, in this many slices, to find its routes.
	surveySlices = 12
	surveySlice  = 2 * time.Minute
)

// window is a stretch of the past, on Prometheus's clock.
type window struct {
	from, to time.Time
	skew     time.Duration
	now      func() time.Time
	// closed is set when no live read follows, so that waiting delays nothing and no sample is still to come.
	closed bool
}

var errNoPast = errors.New("has no series of a known server or of the selectors in that window: check the times, its retention, and --match")

// Past returns the observations between two times, oldest first. It holds one chunk in memory at a time.
func (p *Reader) Past(ctx context.Context, from, to time.Time) iter.Seq2[observe.Observation, error] {
	return func(yield func(observe.Observation, error) bool) {
		defer p.Close()
		w := window{from: from, to: to, now: time.Now, closed: true}
		err := p.readWindow(ctx, &w, func(o observe.Observation) bool { return yield(o, nil) })
		if err != nil {
			yield(observe.Observation{}, cmp.Or(context.Cause(ctx), errors.New(p.name+": "+fetch.Explain(err, chunkTimeout))))
		}
	}
}

// readWindow feeds the window to the same targets as a live read would, starting early enough to know them.
// It moves the end of a window that is not closed along with the present.
func (p *Reader) readWindow(ctx context.Context, w *window, yield func(observe.Observation) bool) error {
	out := timeline{Reader: p, yield: yield}
	chunks := chunker{size: firstChunk, limit: longestChunk}
	surveyed := false
	for at := w.from.Add(-lookback); at.Before(w.to); {
		if now := w.now().Add(w.skew); !w.closed && now.Sub(w.to) > p.Every {
			w.to = now
		}
		b, r, err := chunks.next(ctx, *w, at, p)
		if err != nil {
			out.flush(b.local(w.to))
			return err
		}
		if !surveyed && b.now.Before(w.to) && p.hasRoutesToFind(b) {
			p.survey(ctx, *w, b.now, min(surveySlice, chunks.limit))
			surveyed = true
		}
		result, err := p.take(b)
		if err != nil {
			return err
		}
		out.add(result.Observations, b, r.warnings)
		if out.begun() {
			out.addBeside(ctx, *w, b.now)
		}
		if at = b.now; at.Before(w.to) {
			// A target's removal, or a scrape that is held back, comes later than its last scrape.
			if !out.flush(b.local(at.Add(-p.targets.longestWait(at)))) {
				return nil
			}
		} else if out.begun() {
			out.finish(b.local(at), append(result.Warnings, r.warnings...))
			return nil
		}
	}
	return errNoPast
}

// chunker finds how much of the past a store will give at a time.
type chunker struct{ size, limit time.Duration }

// next reads the chunk that follows at.
func (c *chunker) next(ctx context.Context, w window, at time.Time, p *Reader) (batch, *round, error) {
	for retries := 0; ; {
		size := min(c.size, w.to.Sub(at))
		b, r, err := p.chunk(ctx, w, at.Add(size), size+min(p.targets.longestWait(at), maxCatchUp))
		switch {
		case ctx.Err() != nil:
			return b, r, ctx.Err()
		case tooMuch(err) && size > shortestChunk:
			c.size, c.limit = size/2, size/2
		case err == nil && r.points > 3*chunkSamples && size > largeStoresChunk:
			// Asking again costs less than sorting so many samples into scrapes at once.
			c.size = max(largeStoresChunk, size/time.Duration(r.points/chunkSamples))
		case retries < pastRetries && (mayPass(err) || (w.closed && err == nil && b.partial)):
			refused, _ := errors.AsType[fetch.RefusalError](err)
			source.Sleep(ctx, max(retryWait<<retries, min(refused.RetryAfter, time.Minute)))
			retries++
		default:
			if r.points < chunkSamples/2 {
				c.size = min(2*c.size, c.limit)
			} else if r.points > 2*chunkSamples {
				c.size = max(c.size/2, min(c.size, largeStoresChunk))
			}
			return b, r, err
		}
	}
}

// chunk reads the time back from end.
func (p *Reader) chunk(ctx context.Context, w window, end time.Time, back time.Duration) (batch, *round, error) {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	r, last := &round{store: &p.store, now: w.now, began: w.now(), at: end}, !end.Before(w.to)
	// A live run judges convergence in the present, and the past of every client would be a large query.
	var clientsBack time.Duration
	if w.closed {
		clientsBack = back
	} else if last {
		clientsBack = min(back, lookback)
	}
	b, err := p.fetch(ctx, r, back, clientsBack)
	b.from, b.reportFrom, b.now, b.skew = end.Add(-back), w.from, end, w.skew
	b.complete, b.more = w.closed && last, !last
	if w.closed {
		b.censusEvery = pastCensusEvery
	}
	return b, r, err
}

// hasRoutesToFind reports whether a survey could change how the batch is read.
func (p *Reader) hasRoutesToFind(b batch) bool {
	return slices.ContainsFunc(present(p.extractor.Presets, b.measures), func(each *extract.Preset) bool { return len(each.RouteLabel) > 0 })
}

// survey samples the rest of a window, so that a route which is idle at its start counts from there.
func (p *Reader) survey(ctx context.Context, w window, from time.Time, slice time.Duration) {
	rest := max(w.to.Sub(from), time.Second)
	step := max(rest/surveySlices, min(2*slice, rest))
	for end := from.Add(step); !end.After(w.to); end = end.Add(step) {
		// A slice that fails only leaves its routes to be found in their turn.
		if b, _, err := p.chunk(ctx, w, end, min(slice, rest)); err == nil {
			sampled := newTargets(p.extractor, p.targets.front)
			sampled.survey(sampled.sort(b), b)
		}
	}
}
