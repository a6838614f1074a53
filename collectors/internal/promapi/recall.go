package promapi

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

const (
	// patience is how long a watch waits for its past, as while Prometheus restarts too. Beside metrics URLs it
	// waits for less, since nothing is recorded meanwhile.
	patience, patienceApart = 15 * time.Minute, time.Minute
	// previewAfter spares the store a preview when the past comes quickly.
	previewAfter = 500 * time.Millisecond
)

// Recall returns the observations from the last calm up to the present, oldest first. Run carries on from there.
func (p *Reader) Recall(ctx context.Context, now time.Time) iter.Seq[observe.Observation] {
	return func(yield func(observe.Observation) bool) {
		if p.since == 0 {
			return
		}
		began := time.Now()
		clock := func() time.Time { return now.Add(time.Since(began)) }
		w, more := window{now: clock}, true
		err := p.awaitAnswer(ctx, clock)
		if err == nil {
			w.skew, w.to = p.store.skew, now.Add(p.store.skew)
			leadIn, failed := p.leadIn(ctx, w.to, clock)
			if w.from = w.to.Add(-leadIn); failed != nil {
				w.from = w.to.Add(-horizon)
			}
			err = p.readWindow(ctx, &w, func(o observe.Observation) bool {
				more = yield(o)
				return more
			})
		}
		switch {
		case !more, errors.Is(err, errNoPast): // Run says so
		case err == nil:
			p.asked, p.announced = w.to.Add(-w.skew), true
		default:
			p.giveUp(ctx, err, clock(), yield)
		}
	}
}

// giveUp leaves Run to start from whatever has been read.
func (p *Reader) giveUp(ctx context.Context, err error, now time.Time, yield func(observe.Observation) bool) {
	if p.besideUntil = (time.Time{}); len(p.targets.all) > 0 {
		p.asked = p.targets.newest.Add(-p.store.skew)
	}
	why := fetch.Explain(err, chunkTimeout)
	if errors.Is(err, context.Canceled) {
		why = "the run ended first"
	}
	if ctx.Err() == nil || len(p.targets.all) > 0 {
		if !yield(observe.Observation{At: now, Warning: "the past could not be read from " + p.name + ": " + why}) {
			return
		}
	}
	yield(p.Contact(p.name, now, observe.Contact{State: observe.ContactDown, Error: why}))
}

// awaitAnswer returns once the store has answered a query, which also tells its time. A refusal of the query
// itself counts as an answer.
func (p *Reader) awaitAnswer(ctx context.Context, now func() time.Time) error {
	longest := patience
	if p.apart {
		longest = patienceApart
	}
	ctx, stop := context.WithTimeout(ctx, longest)
	defer stop()
	var failure error
	answered := false
	p.Repeat(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, p.Timeout)
		defer cancel()
		_, err := (&round{store: &p.store, now: now}).query(limited, "vector(1)")
		refused, _ := errors.AsType[fetch.RefusalError](err)
		switch {
		case err == nil, refused.Status == http.StatusBadRequest, refused.Status == http.StatusUnprocessableEntity, refused.Status == http.StatusNotImplemented:
			answered = true
			stop()
		case ctx.Err() == nil:
			failure = err
		}
		return err
	})
	if answered {
		return nil
	}
	return cmp.Or(failure, ctx.Err())
}

// Preview reads the present until ctx ends, for a screen to show while Recall is at work.
func (p *Reader) Preview(ctx context.Context, sink source.Sink) {
	if source.Sleep(ctx, previewAfter); ctx.Err() == nil {
		p.preview.Run(ctx, sink)
	}
}
