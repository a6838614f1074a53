package verdict

import (
	"slices"

	"stormwatch/model/view"
)

// A refusal counts wherever it happened: a tap or a load balancer sheds streams that the server never sees.
// Layers also see the same refusals, so a drill takes the highest of their figures and never the sum.

// shedBetween counts the refusals from one snapshot to another.
func shedBetween(before, after *view.Snapshot) (most int64) {
	for _, layer := range after.ShedByLayer {
		n := *layer.Total
		for _, earlier := range before.ShedByLayer {
			if earlier.Layer == layer.Layer {
				n -= *earlier.Total
			}
		}
		most = max(most, n)
	}
	return most
}

// shedRate is nil when no layer has one. A partial rate is a lower bound.
func shedRate(s *view.Snapshot) (highest *float64, partial bool) {
	for _, layer := range s.ShedByLayer {
		if rate := layer.PerSecond; rate != nil && (highest == nil || *rate > *highest) {
			highest = rate
		}
	}
	return highest, shedPartial(s)
}

func shedPartial(s *view.Snapshot) bool {
	return s.Shed.Partial || slices.ContainsFunc(s.ShedByLayer, func(layer view.Flow) bool { return layer.Partial || layer.PerSecond == nil })
}

// shedOrigin is that of the count of refusals, which is partial if any layer's is.
func shedOrigin(s *view.Snapshot) view.Origin {
	return view.Origin{Layer: s.Shed.Layer, Partial: shedPartial(s)}
}
