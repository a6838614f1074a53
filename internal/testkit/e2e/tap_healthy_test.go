//nolint:thelper // these are tests, which together runs
package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

func TestHealthyClientsAreGreen(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){"visitors leave before a drop": visitorsLeaveBeforeADrop, "private feeds": privateFeeds})
}

func TestHealthyClientsStayGreenOverTime(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	together(t, map[string]func(*testing.T){"visitors": visitorsComeAndGo, "bounded ages": boundedAges, "slow returners": slowReturners})
}

func visitorsLeaveBeforeADrop(t *testing.T) {
	s := startTapped(t, heartbeats)
	leave := s.connect(10, after(500*time.Millisecond))
	leave[0]()
	leave[1]()
	s.await("two to have left", func(s *view.Snapshot) bool { return s.Clients.Left == 2 })
	s.act(dropEveryStream)
	testkit.Eventually(t, "eight to return", func() bool { return s.requests.Load() == 18 })
	s.staysGreen(2*time.Second, 50)
	s.await("eight clients", func(s *view.Snapshot) bool { return s.AllClear && s.Clients.Total == 8 && s.Clients.Streaming == 8 })
}

func privateFeeds(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		send(w, "id: %s\ndata: yours\n\n", map[string]string{"0": "41", "1": "1041"}[r.FormValue("user")])
		heartbeats(w, r)
	})
	s.connect(2, after(time.Second))
	s.await("no shared version", func(s *view.Snapshot) bool { return s.Clients.Unversioned == 2 && s.Clients.Reference == nil })
	s.staysGreen(7*time.Second, 100)
}

func visitorsComeAndGo(t *testing.T) {
	s := startTapped(t, heartbeats)
	for seat := range 300 {
		s.clients.Go(func() {
			r := rand.New(rand.NewPCG(1, uint64(seat)))
			for visit := 0; t.Context().Err() == nil; visit++ {
				ctx, leave := context.WithTimeout(t.Context(), time.Duration((1+99*r.ExpFloat64())*float64(time.Second)))
				s.request(ctx, "/stream", fmt.Sprint(seat, "-", visit))
				leave()
			}
		})
	}
	s.await("the visitors", func(s *view.Snapshot) bool { return s.Clients.Streaming >= 290 })
	s.staysGreen(50*time.Second, 95)
	s.await("visitors to have left", func(s *view.Snapshot) bool { return s.Clients.Left > 50 && s.Clients.Gone == 0 })
}

func boundedAges(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second+rand.N(110*time.Second))
		defer cancel()
		heartbeats(w, r.WithContext(ctx))
	})
	s.connect(200, func() time.Duration { return rand.N(3 * time.Second) })
	testkit.Eventually(t, "ten to have been between streams", func() bool { return s.requests.Load() >= 210 })
	s.staysGreen(30*time.Second, 90)
}

func slowReturners(t *testing.T) {
	s := startTapped(t, heartbeats)
	s.connect(2, after(14*time.Second))
	s.act(dropEveryStream)
	s.await("a hint", func(s *view.Snapshot) bool { return findingIn(s.Undecided, "stranded") != nil && !s.AllClear })
	s.staysGreen(2*time.Second, 100)
}
