package tap

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/model/observe"
)

// scene drives a roster on a fake clock.
type scene struct {
	*roster
	t        *testing.T
	portDown bool
}

func inScene(t *testing.T, play func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { play(&scene{roster: newRoster(DefaultConfig().ClientID), t: t}) })
}

func (s *scene) attempt(id string, event observe.ClientEvent) *client {
	v, _ := s.identify(&http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{"X-Client-Id": {id}}})
	return s.attempted(&attempt{requester: v, start: time.Now()}, event, "", &relay{})
}

func (s *scene) connect(id string) *client {
	return s.attempt(id, observe.ClientEvent{Outcome: observe.Accepted})
}

func (s *scene) end(c *client, how observe.Outcome) {
	s.ended(c, c.latest, observe.ClientEvent{Outcome: how}, "")
}

func (s *scene) lose(id string) { s.end(s.connect(id), observe.Reset) }

func (s *scene) pass(d time.Duration) {
	for range d / sweepInterval {
		time.Sleep(sweepInterval)
		s.sweep(time.Now(), s.portDown)
	}
}

func (s *scene) transport(id string) observe.Transport {
	for _, c := range s.journal.Read("", "").Clients {
		if c.ID == id {
			return c.Transport
		}
	}
	return "forgotten"
}

func TestAClientIsGoneAfterItsSilenceAndBackWhenItReturns(t *testing.T) {
	shed := func(s *scene, times int, retryAfter observe.Millis) {
		for range times {
			s.attempt("a", observe.ClientEvent{Outcome: observe.Shed, RetryAfter: retryAfter})
		}
	}
	for name, c := range map[string]struct {
		before    func(*scene)
		goneAfter time.Duration
	}{
		"a drop":              {func(s *scene) { s.lose("a") }, 45},
		"a Retry-After":       {func(s *scene) { shed(s, 1, 60_000) }, 65},
		"four refusals":       {func(s *scene) { shed(s, 4, 0) }, 45},
		"rapid refusals":      {func(s *scene) { shed(s, 100, 0) }, 45},
		"a long backoff":      {func(s *scene) { shed(s, 1, 0); s.pass(20 * time.Second); shed(s, 1, 0) }, 80},
		"a very long backoff": {func(s *scene) { shed(s, 1, 0); s.pass(40 * time.Second); shed(s, 1, 0) }, 150},
		"a very long wait":    {func(s *scene) { shed(s, 1, 300_000) }, 305},
		"a slow cohort":       {func(s *scene) { s.lose("b"); s.pass(44 * time.Second); s.connect("b"); s.lose("a") }, 55},
		"an old slow return":  {func(s *scene) { s.lose("b"); s.pass(44 * time.Second); s.connect("b"); s.pass(time.Hour); s.lose("a") }, 45},
		"a closed port": {func(s *scene) {
			s.lose("a")
			s.portDown = true
			s.pass(30 * time.Second)
			s.portDown = false
			s.pass(sweepInterval)
		}, 60},
	} {
		inScene(t, func(s *scene) {
			c.before(s)
			s.pass(c.goneAfter * time.Second) //nolint:durationcheck // the table is in seconds
			want(s.t, name, s.transport("a"), observe.Waiting)
			s.pass(sweepInterval)
			want(s.t, name, s.transport("a"), observe.Gone)
			s.pass(time.Hour)
			want(s.t, name, s.transport("a"), observe.Gone)
			s.connect("a")
			want(s.t, name, s.transport("a"), observe.Streaming)
		})
	}
}

func TestAClientThatHungUpHasLeftAndIsThenForgotten(t *testing.T) {
	inScene(t, func(s *scene) {
		s.end(s.connect("a"), observe.Left)
		s.pass(leftMemory)
		want(s.t, "after a minute", s.transport("a"), observe.Waiting)
		want(s.t, "left", s.journal.Read("", "").Clients[0].Left, true)
		s.pass(time.Second)
		want(s.t, "later", s.transport("a"), "forgotten")
	})
}

func TestSharedIDsAreAmbiguousAndAHandoverIsNot(t *testing.T) {
	inScene(t, func(s *scene) {
		old := s.connect("a")
		s.connect("a")
		s.pass(handover)
		s.end(old, observe.Left)
		s.pass(time.Minute)
		want(s.t, "after a handover", s.journal.Read("", "").Ambiguous, "")

		first, second := s.connect(""), s.connect("")
		s.pass(2 * handover)
		s.end(first, observe.Reset)
		s.end(second, observe.Reset)
		s.pass(maxGoneAfter)
		page := s.journal.Read("", "")
		want(s.t, page.Ambiguous, strings.HasPrefix(page.Ambiguous, "several clients at 10.0.0.1 send no header:X-Client-Id"), true)

		s.pass(ambiguousFor)
		page = s.journal.Read(page.Epoch, page.Cursor)
		if page.Ambiguous != "" || len(page.Clients) != 1 || page.Clients[0].ID != "a" {
			s.t.Errorf("once ids are unique again: %+v", page)
		}
	})
}

func TestDuplicatesAreToldFromSharedIDs(t *testing.T) {
	inScene(t, func(s *scene) {
		s.lose("a")
		for _, streams := range []int{2, 4, 8} {
			var c *client
			for range streams {
				c = s.connect("a")
			}
			s.pass(time.Minute)
			page := s.journal.Read("", "")
			want(s.t, "ambiguous", page.Ambiguous, "")
			want(s.t, "streams", page.Clients[0].Streams, streams)
			for range streams {
				s.end(c, observe.Reset)
			}
		}

		s.lose("b")
		s.connect("b")
		s.pass(time.Minute)
		s.connect("b")
		s.pass(2 * handover)
		want(s.t, "a second stream long after the loss", strings.Contains(s.journal.Read("", "").Ambiguous, "(b)"), true)
	})
}

func TestAClientWithAPendingAttemptIsNeverGone(t *testing.T) {
	inScene(t, func(s *scene) {
		s.lose("a")
		v, _ := s.identify(&http.Request{Header: http.Header{"X-Client-Id": {"a"}}})
		a := &attempt{requester: v, start: time.Now()}
		s.pend(a)
		s.pass(time.Hour)
		page := s.journal.Read("", "")
		want(s.t, "transport", page.Clients[0].Transport, observe.Waiting)
		want(s.t, "age", page.Now-page.Clients[0].PendingSince, observe.ToMillis(time.Hour))
		want(s.t, "pending", *page.Pending, 1)
		s.attempted(a, observe.ClientEvent{Outcome: observe.Failed, Abandoned: true}, "", nil)
		page = s.journal.Read("", "")
		want(s.t, "pending and abandoned", [2]int64{*page.Pending, *page.Abandoned}, [2]int64{0, 1})
	})
}

func TestEndlessNewIDsAndAgentsAreBounded(t *testing.T) {
	inScene(t, func(s *scene) {
		s.connect("steady")
		for i := range maxAway + 500 {
			name := strconv.Itoa(i)
			v, _ := s.identify(&http.Request{Header: http.Header{"X-Client-Id": {name}, "User-Agent": {name}}})
			s.attempted(&attempt{requester: v, start: time.Now()}, observe.ClientEvent{Outcome: observe.Shed}, "", nil)
		}
		want(s.t, "clients", len(s.clients), maxAway+1)
		want(s.t, "cohorts", len(s.cohorts), maxCohorts+1)
		want(s.t, "the oldest", s.transport("499"), "forgotten")
		want(s.t, "one with a stream", s.transport("steady"), observe.Streaming)
	})
}
