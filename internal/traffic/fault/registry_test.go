package fault

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

func act(t *testing.T, r *Registry, body string) int {
	t.Helper()
	var action observe.Action
	if err := errors.Join(json.Unmarshal([]byte(body), &action), action.Validate()); err != nil {
		t.Fatal(err)
	}
	affected, err := r.Act(action)
	if err != nil {
		t.Fatal(err)
	}
	return affected
}

// open returns the streams that were admitted, of n clients named by their number.
func open(r *Registry, cohort string, n int) (streams []*Stream) {
	for i := range n {
		if s, _ := r.Admit(httptest.NewRequest(http.MethodGet, "/", nil), Arrival{Client: cohort + strconv.Itoa(i), Cohort: cohort}); s != nil {
			s.Open()
			streams = append(streams, s)
		}
	}
	return streams
}

func wantOpen(t *testing.T, r *Registry, after time.Duration, want int) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	if got, _ := r.Load(); got != want {
		t.Fatalf("%d streams are open, want %d", got, want)
	}
}

func TestADropTakesExactlyItsShareOfItsCohort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(policy.Limits{})
		open(r, "sdk", 100)
		others := open(r, "web", 10)
		for _, step := range []struct {
			fraction string
			want     int
		}{{"0.07", 7}, {"0.001", 1}, {`"50%"`, 46}, {"1", 46}, {"1", 0}} {
			if got := act(t, r, `{"kind": "drop", "cohort": "sdk", "fraction": `+step.fraction+`}`); got != step.want {
				t.Errorf("a drop of %s hit %d, want %d", step.fraction, got, step.want)
			}
		}
		wantOpen(t, r, 0, len(others))
	})
}

func TestAPartialOutageStaysWithItsClientsUntilItLifts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(policy.Limits{})
		streams := open(r, "sdk", 40)
		act(t, r, `{"kind": "outage", "fraction": 0.25, "status": 503, "for": "5s"}`)
		wantOpen(t, r, 0, 30)
		for range 3 {
			for _, s := range streams {
				if _, refusal := r.Slots(s.arrival); (refusal != nil) != (s.Cut() != "") {
					t.Fatalf("%s: cut %q, refusal %v", s.arrival.Client, s.Cut(), refusal)
				}
			}
		}
		open(r, "stranger", 100)
		wantOpen(t, r, 5*time.Second, 105)
		open(r, "sdk", 40)
		wantOpen(t, r, 0, 145)
	})
}

func TestEveryFaultLiftsItself(t *testing.T) {
	for _, fields := range []string{
		`"kind": "outage"`, `"kind": "blackhole"`, `"kind": "accept-close"`,
		`"kind": "idle-timeout", "after": "1s"`, `"kind": "cap", "max_streams": 1`,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := NewRegistry(policy.Limits{})
			unharmed := func() (n int) {
				streams := open(r, "sdk", 3)
				time.Sleep(2 * time.Second)
				for _, s := range streams {
					if s.Cut() == "" && !s.Held() {
						n++
					}
					s.Release()
				}
				return n
			}
			act(t, r, "{"+fields+"}")
			time.Sleep(27 * time.Second)
			during := unharmed()
			time.Sleep(2 * time.Second)
			if after := unharmed(); during > 1 || after != 3 || len(r.faults) != 0 {
				t.Errorf("%s: %d of 3 unharmed at 27 s, and %d at 31 s", fields, during, after)
			}
		})
	}
}

func TestOverlappingBlackholesHoldUntilTheLastLifts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(policy.Limits{})
		s, began := open(r, "sdk", 1)[0], time.Now()
		act(t, r, `{"kind": "blackhole", "for": "9s"}`)
		act(t, r, `{"kind": "blackhole", "for": "2s"}`)
		if !s.Pass() || time.Since(began) != 9*time.Second {
			t.Errorf("held for %s", time.Since(began))
		}
	})
}

func TestAnIdleTimeoutCountsFromTheLastByte(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(policy.Limits{})
		busy := open(r, "sdk", 2)[0]
		act(t, r, `{"kind": "idle-timeout", "after": "3s"}`)
		wantOpen(t, r, 2*time.Second, 2)
		busy.Touch()
		wantOpen(t, r, time.Second, 1)
		wantOpen(t, r, 1999*time.Millisecond, 1)
		wantOpen(t, r, time.Millisecond, 0)
	})
}

func TestADrainIsEvenAndHealStopsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(policy.Limits{})
		open(r, "sdk", 100)
		act(t, r, `{"kind": "drain", "over": "10s"}`)
		wantOpen(t, r, 950*time.Millisecond, 90)
		wantOpen(t, r, 4*time.Second, 50)
		act(t, r, `{"kind": "heal"}`)
		wantOpen(t, r, time.Minute, 50)
		act(t, r, `{"kind": "drain", "over": "10s"}`)
		wantOpen(t, r, 10*time.Second, 0)
		if len(r.faults) != 0 {
			t.Error("a finished drain is still in force")
		}
	})
}

func TestALowerCapCutsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRegistry(policy.Limits{})
		open(r, "sdk", 5)
		act(t, r, `{"kind": "cap", "max_streams": 2}`)
		open(r, "late", 5)
		wantOpen(t, r, time.Second, 5)
	})
}

func TestAnActionOfAnotherTargetIsUnsupported(t *testing.T) {
	if _, err := NewRegistry(policy.Limits{}).Act(observe.Action{Kind: observe.ActionProfile}); !errors.Is(err, observe.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
