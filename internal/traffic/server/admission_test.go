package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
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
	page := httptest.NewRecorder()
	in.Metrics().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for name, want := range map[string]float64{"stream_attempts_total": 2, "streams_abandoned_total": 1, "streams_pending": 0} {
		if got := streamtest.Metric(page.Body.String(), "stormwatch_"+name); got != want {
			t.Errorf("%s = %v, want %v", name, got, want)
		}
	}
	if waited := time.Since(began); waited < 600*time.Millisecond {
		t.Errorf("the second was answered after %v, before both handshakes were done", waited)
	}
}
