package server

import (
	"context"
	"net/http"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/traffic/fault"
)

func TestTheAcceptRateShedsTheRest(t *testing.T) {
	in := start(t, "accept_rate=0.001")
	if answers := burst(t, in.stream, 20); len(answers[200]) != 1 || len(answers[503]) != 19 {
		t.Fatalf("%d accepted and %d shed", len(answers[200]), len(answers[503]))
	}
	in.wantMetric(`streams_shed_total{reason="rate"}`, 19)
}

func TestAHandshakeIsSpentOnAClientThatLeft(t *testing.T) {
	t.Parallel()
	in, began := start(t, "handshake_time=300ms", "max_streams=10"), time.Now()
	free := func() int {
		slots, _ := in.streams.Slots(fault.Arrival{})
		return slots
	}
	ctx, leave := context.WithCancel(t.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, in.stream, nil)
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			<-ctx.Done()
			response.Body.Close()
		}
	}()
	testkit.Eventually(t, "the first to hold a slot", func() bool { return free() == 9 })
	leave()
	in.open()
	if waited := time.Since(began); waited < 600*time.Millisecond {
		t.Errorf("the second was answered after %v, before both handshakes were done", waited)
	}
}
