package recording

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"stormwatch/model/observe"
)

func TestAQueueKeepsTheOrderAndHoldsBackOnlyACallerFarAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var recorded []int
		var queued atomic.Int32
		stalled := make(chan struct{})
		put := q.Observations(func(o observe.Observation) {
			<-stalled
			recorded = append(recorded, o.Probe.Lost)
		})
		q.Add(func() { <-stalled })
		synctest.Wait()
		go func() {
			for i := range 5 {
				put(observe.Observation{Probe: &observe.ProbePage{Lost: i, Clients: make([]observe.ClientReport, maxWaiting/2)}})
				queued.Add(1)
			}
		}()
		if synctest.Wait(); queued.Load() != 2 {
			t.Errorf("%d large pages were taken while nothing was recorded, want 2", queued.Load())
		}
		close(stalled)
		synctest.Wait()
		if q.Wait(); !slices.Equal(recorded, []int{0, 1, 2, 3, 4}) {
			t.Errorf("recorded %v", recorded)
		}
	})
}
