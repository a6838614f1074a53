package fault

import (
	"slices"

	"stormwatch/model/observe"
)

// capChange replaces the cap. Streams that are open above it stay.
type capChange struct{ inert }

func (r *Registry) limit() int {
	for _, f := range slices.Backward(r.faults) {
		if f.Kind == observe.ActionCap {
			return min(f.MaxStreams, NoLimit)
		}
	}
	return r.options.Limit()
}
