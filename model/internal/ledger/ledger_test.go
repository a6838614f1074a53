package ledger_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model/internal/ledger"
)

// One stream in 300 closes in a second, in every test that has a baseline.
const leaving = 1.0 / 300

// tier is some servers that are read every 15 s.
type tier struct {
	ledger.Book
	pages []*ledger.Server
	open  []float64
	now   float64
}

func newTier(open ...float64) *tier {
	t := &tier{open: open, now: 1000}
	for _, n := range open {
		page := t.Add()
		page.Post(ledger.Entry{At: t.now, Open: n, Counted: true, Adopted: true})
		t.pages = append(t.pages, page)
	}
	t.Close(leaving)
	return t
}

// round has each server close so many streams, and open as many as would ordinarily close.
func (t *tier) round(closed ...float64) ledger.Round {
	t.now += 15
	for i, page := range t.pages {
		opened := t.open[i] * leaving * 15
		t.open[i] += opened - closed[i]
		page.Post(ledger.Entry{At: t.now, Open: t.open[i], Opened: opened, Counted: true})
	}
	return t.Close(leaving)
}

func near(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if math.Abs(got-want) > within {
		t.Errorf("%s = %.1f, want %.1f", what, got, want)
	}
}

func TestTheBookBalancesWhateverHappens(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		var book ledger.Book
		pages, readable := map[int]*ledger.Server{}, map[int]float64{}
		var open, now float64
		for range rapid.IntRange(1, 60).Draw(r, "steps") {
			now++
			i := rapid.IntRange(0, 3).Draw(r, "server")
			if pages[i] == nil {
				pages[i] = book.Add()
			}
			switch rapid.SampledFrom([]string{"read", "read", "restart", "lose", "die", "remove", "close"}).Draw(r, "step") {
			case "read", "restart":
				readable[i] = float64(rapid.IntRange(0, 500).Draw(r, "open"))
				pages[i].Post(ledger.Entry{At: now, Open: readable[i], Restarted: rapid.Bool().Draw(r, "restarted")})
			case "lose":
				pages[i].LoseSight()
				delete(readable, i)
			case "die":
				pages[i].Die()
				delete(readable, i)
			case "remove":
				pages[i].Remove()
				delete(readable, i)
				delete(pages, i)
			default:
				open = book.Close(leaving).Open
			}
			got, want := book.Peek(leaving), readable[0]+readable[1]+readable[2]+readable[3]
			if got.Open != want || open+got.Gained != want || min(got.Cut, got.Unread, got.Found, got.Dead, got.Delisted) < 0 {
				r.Fatalf("%.0f are open, after %.0f, and the round is %+v", want, open, got)
			}
		}
	})
}

func TestARestartClosesAllThatTheServerHeld(t *testing.T) {
	tier := newTier(100, 100)
	tier.pages[0].Post(ledger.Entry{At: 1015, Open: 90, Opened: 90, Counted: true, Restarted: true})
	tier.pages[1].Post(ledger.Entry{At: 1015, Open: 100, Opened: 5, Counted: true})
	r := tier.Close(leaving)
	near(t, "cut", r.Cut, 100, 0)
	near(t, "closed", r.Closed, 105, 0)
}

func TestClosesBeyondTheOtherServersAreCut(t *testing.T) {
	near(t, "on one of three", newTier(1000, 1000, 1000).round(50, 50, 350).Cut, 300, 15)
	near(t, "on all three", newTier(1000, 1000, 1000).round(350, 350, 350).Cut, 0, 0)
	near(t, "on the only one", newTier(1000).round(350).Cut, 0, 0)
}

func TestASlowDrainIsBookedBackToItsStart(t *testing.T) {
	tier := newTier(100, 100)
	for i := range 10 {
		if r := tier.round(tier.open[0]*leaving*15+6, tier.open[1]*leaving*15); r.Cut > 0 {
			near(t, "cut", r.Cut, 6*float64(i+1), 2)
			near(t, "seconds", r.CutFor, 15*float64(i+1), 0)
			return
		}
	}
	t.Error("nothing was cut")
}

func TestOneMissedReadingLeavesNoTrace(t *testing.T) {
	tier := newTier(100, 100)
	tier.pages[0].LoseSight()
	tier.pages[1].Post(ledger.Entry{At: 1015, Open: 100})
	if r := tier.Peek(leaving); tier.Complete(15) || r.Unread != 100 || r.Open != 100 {
		t.Errorf("complete %t, %+v", tier.Complete(15), r)
	}
	tier.pages[0].Post(ledger.Entry{At: 1030, Open: 100})
	if r := tier.Peek(leaving); !tier.Complete(15) || r.Unread+r.Found+r.Gained != 0 {
		t.Errorf("complete %t, %+v", tier.Complete(15), r)
	}
}

func TestAServerThatIsFillingUpIsNotBeingCut(t *testing.T) {
	tier := newTier(1000, 1000, 1000)
	for i := range 8 {
		tier.now += 15
		for j, page := range tier.pages {
			opened, closed := 50.0, 50.0
			if j == 0 { // It holds the newest visitors, who leave three times as fast.
				opened, closed = 160, 150
			}
			tier.open[j] += opened - closed
			page.Post(ledger.Entry{At: tier.now, Open: tier.open[j], Opened: opened, Counted: true})
		}
		if r := tier.Close(leaving); r.Cut != 0 {
			t.Fatalf("round %d: %.0f were cut", i, r.Cut)
		}
	}
}

func TestAServerThatAdmitsNobodyMayCloseNoMoreThanTheOthers(t *testing.T) {
	for opened, wantCut := range map[float64]bool{0: true, 10: false} {
		tier := newTier(1000, 1000, 1000)
		var cut float64
		for range 8 {
			tier.now += 15
			for j, page := range tier.pages {
				closed := tier.open[j] * leaving * 15
				admitted := closed
				if j == 0 {
					admitted, closed = opened, 1.4*closed
				}
				tier.open[j] += admitted - closed
				page.Post(ledger.Entry{At: tier.now, Open: tier.open[j], Opened: admitted, Counted: true})
			}
			cut += tier.Close(leaving).Cut
		}
		if (cut > 0) != wantCut {
			t.Errorf("with %.0f admitted in each round, %.0f were cut", opened, cut)
		}
	}
}

func TestOnlyTheEndOfADrainEmptiesAServer(t *testing.T) {
	tier := newTier(1000, 1000, 1000)
	if first, last := tier.round(550, 0, 0), tier.round(525, 0, 0); first.Emptied || !last.Emptied {
		t.Errorf("halfway %t, and at the end %t", first.Emptied, last.Emptied)
	}
	if tier.round(0, 50, 50).Emptied {
		t.Error("a round later")
	}
}

func TestAServerThatLeavesDiscoveryIsDeadOnlyAfterMoreThanOneMissedReading(t *testing.T) {
	for _, longSilent := range []bool{false, true} {
		tier := newTier(100, 100)
		if tier.pages[0].LoseSight(); longSilent {
			tier.Close(leaving)
		}
		tier.pages[0].Remove()
		if r := tier.Close(leaving); r.Dead+r.Delisted != 100 || (r.Dead == 100) != longSilent || r.Unread != 0 {
			t.Errorf("silent for long %t: %+v", longSilent, r)
		}
	}
}
