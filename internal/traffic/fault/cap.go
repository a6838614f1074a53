package fault

import (
	"slices"

	"stormwatch/model/observe"
)

// capChange replaces the cap. Streams that are open above it stay.
type capChange struct{ noEffect }

func (c capChange) begin(f *fault, _ []*Stream) int {
	c.end(f)
	return 0
}

// end puts the newest cap that is still in force, or none, in place.
func (capChange) end(changed *fault) {
	r := changed.registry
	for _, f := range slices.Backward(r.faults) {
		if f.Kind == observe.ActionCap {
			r.admission.OverrideCap(f.MaxStreams)
			return
		}
	}
	r.admission.RestoreCap()
}
