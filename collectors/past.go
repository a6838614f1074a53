package collectors

import (
	"context"
	"errors"
	"iter"
	"time"

	"stormwatch/collectors/internal/promapi"
	"stormwatch/model/observe"
)

// maxPast is the longest window that [Past] reads.
const maxPast = 7 * 24 * time.Hour

// Past returns what c's Prometheus holds between two times, oldest first, as a live run would have observed
// it. It reads in chunks, so its memory does not grow with the window. An error ends it.
func Past(ctx context.Context, c Config, from, to time.Time) iter.Seq2[observe.Observation, error] {
	return func(yield func(observe.Observation, error) bool) {
		reader, err := c.pastReader(from, to)
		if err != nil {
			yield(observe.Observation{}, err)
			return
		}
		reader.Past(ctx, from, to)(yield)
	}
}

func (c Config) pastReader(from, to time.Time) (*promapi.Reader, error) {
	switch {
	case !to.After(from):
		return nil, errors.New("the window ends before it starts: --to must be after --from")
	case to.Sub(from) > maxPast:
		return nil, errors.New("a past window may be 7 days at most")
	case c.Prometheus == "":
		return nil, errors.New("a past window is read from Prometheus: give --prometheus")
	}
	c.Metrics, c.Probes, c.Health, c.ClientStatus, c.HashPath = nil, nil, nil, nil, "" // they have only a present
	sources, err := c.sources()
	if err != nil {
		return nil, err
	}
	return sources[len(sources)-1].(*promapi.Reader), nil
}
