package fault

import (
	"time"

	"stormwatch/model/observe"
)

// drain closes streams one by one, evenly over its lifetime.
type drain struct{ noEffect }

func (drain) begin(f *fault, streams []*Stream) int {
	// The last close lifts the fault, so that its expiry cannot overtake a late timer.
	f.expiry.Stop()
	left := len(streams)
	for i, s := range streams {
		f.after(turn(i, len(streams), f.Lifetime()), func() {
			s.cut(observe.DropClose)
			if left--; left == 0 {
				f.lift()
			}
		})
	}
	if left == 0 {
		f.lift()
	}
	return len(streams)
}

// turn is when the i-th of n streams closes in a window.
func turn(i, n int, window time.Duration) time.Duration {
	return time.Duration(float64(window) * float64(i) / float64(n))
}
