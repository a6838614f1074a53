package collectors

import (
	"context"
	"slices"
	"sync"

	"stormwatch/collectors/internal/source"
)

// Inspection is what one read of a source, or of one instance behind it, found.
type Inspection = source.Inspection

// Figure is one thing that an [Inspection] looked for.
type Figure = source.Figure

// Inspect reads each of c's sources once. Its error is a mistake in c.
func Inspect(ctx context.Context, c Config) ([]Inspection, error) {
	sources, err := c.sources()
	if err != nil {
		return nil, err
	}
	results := make([][]source.Inspection, len(sources))
	var group sync.WaitGroup
	for i, s := range sources {
		group.Go(func() { results[i] = s.Inspect(ctx) })
	}
	group.Wait()
	return slices.Concat(results...), nil
}
