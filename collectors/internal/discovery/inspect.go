package discovery

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"
)

const inspectAtOnce = 32

// List looks up every address once, and returns the members and the look-ups that failed.
func (d *Directory) List(ctx context.Context) (members []*Member, failed []source.Inspection) {
	seen := map[*Member]bool{}
	for _, a := range d.Addresses {
		limited, cancel := context.WithTimeout(ctx, d.Timeout)
		endpoints, err := a.discover(limited)
		cancel()
		if err == nil && len(endpoints) == 0 {
			err = a.errEmpty()
		}
		if err != nil {
			failed = append(failed, source.Inspection{Source: a.String(), Error: fetch.Explain(err, d.Timeout)})
		}
		for _, e := range endpoints {
			if m := d.register(a, e); !seen[m] {
				members, seen[m] = append(members, m), true
			}
		}
	}
	return members, failed
}

// Each calls read for all members, a few at a time.
func Each[T any](members []*Member, read func(*Member) T) []T {
	results := make([]T, len(members))
	var group errgroup.Group
	group.SetLimit(inspectAtOnce)
	for i, m := range members {
		group.Go(func() error {
			results[i] = read(m)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return results
}

// Inspect reads each member once.
func (p *Pool) Inspect(ctx context.Context) []source.Inspection {
	defer p.Close()
	members, failed := p.List(ctx)
	return append(slices.Concat(Each(members, func(m *Member) []source.Inspection {
		ctx, cancel := context.WithTimeout(ctx, p.Timeout)
		defer cancel()
		r := p.Open(m)
		defer closeReader(r)
		inspections, err := r.Inspect(ctx)
		if err != nil {
			inspections = []source.Inspection{{Error: fetch.Explain(err, p.Timeout)}}
		}
		return source.Behind(m.Name, inspections)
	})...), failed...)
}
