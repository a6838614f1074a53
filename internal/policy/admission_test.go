package policy

import (
	"testing"
	"time"
)

func TestTheRateAdmitsItsBucketAndThenItsRate(t *testing.T) {
	for rate, bucket := range map[float64]int{300: 30, 5: 1, 0.5: 1} {
		a, admitted := NewAdmission(Limits{AcceptRate: rate}, time.Hour), 0
		offer := func(now time.Duration) {
			for range 100 {
				if _, refused := a.Admit(0, now); refused == "" {
					admitted++
				} else if refused != ReasonRate {
					t.Fatalf("refused for %s", refused)
				}
			}
		}
		if offer(2 * time.Hour); admitted != bucket {
			t.Errorf("at %v a second, a burst gets %d, want %d", rate, admitted, bucket)
		}
		for now := 10 * ms; now <= 10*time.Second; now += 10 * ms {
			offer(2*time.Hour + now)
		}
		if want := bucket + int(10*rate); admitted != want {
			t.Errorf("at %v a second, 10 s admit %d, want %d", rate, admitted, want)
		}
	}
}

func TestARefusalThatCostsTimeDelaysTheAdmissionsBehindIt(t *testing.T) {
	a := NewAdmission(Limits{MaxStreams: 1, HandshakeTime: 5 * ms, RefusalTime: 2 * ms}, 0)
	for n := range 10 {
		if ready, refused := a.Admit(1, 0); ready != 2*ms*time.Duration(n+1) || refused != ReasonCap {
			t.Errorf("refusal %d is ready at %v, refused %q", n, ready, refused)
		}
	}
	if ready, refused := a.Admit(0, ms); ready != 25*ms || refused != "" {
		t.Errorf("the admission is ready at %v, refused %q", ready, refused)
	}
}

func TestHandshakesQueueAndShedsDoNot(t *testing.T) {
	a := NewAdmission(Limits{MaxStreams: 2, HandshakeTime: 5 * ms}, 0)
	for i, c := range []struct {
		held       int
		now, ready time.Duration
		refused    Reason
	}{{0, 0, 5 * ms, ""}, {1, ms, 10 * ms, ""}, {2, ms, ms, ReasonCap}, {0, 2 * ms, 15 * ms, ""}, {1, 100 * ms, 105 * ms, ""}} {
		if ready, refused := a.Admit(c.held, c.now); ready != c.ready || refused != c.refused {
			t.Errorf("arrival %d is ready at %v, refused %q; want %v, %q", i, ready, refused, c.ready, c.refused)
		}
	}
}
