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
	return s.attempted(v, time.Now(), event, "")
}

func (s *scene) connect(id string) *client {
	return s.attempt(id, observe.ClientEvent{Outcome: observe.Accepted})
}
func (s *scene) lose(id string) {
	s.ended(s.connect(id), observe.ClientEvent{Outcome: observe.Reset}, "")
}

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
		"a drop":             {func(s *scene) { s.lose("a") }, 10},
		"a Retry-After":      {func(s *scene) { shed(s, 1, 30_000) }, 34},
		"four refusals":      {func(s *scene) { shed(s, 4, 0) }, 32},
		"endless refusals":   {func(s *scene) { shed(s, 100, 0) }, 150},
		"a very long wait":   {func(s *scene) { shed(s, 1, 300_000) }, 302},
		"a slow cohort":      {func(s *scene) { s.lose("b"); s.pass(8 * time.Second); s.connect("b"); s.lose("a") }, 24},
		"an old slow return": {func(s *scene) { s.lose("b"); s.pass(8 * time.Second); s.connect("b"); s.pass(time.Hour); s.lose("a") }, 10},
		"a closed port": {func(s *scene) {
			s.lose("a")
			s.portDown = true
			s.pass(20 * time.Second)
			s.portDown = false
			s.pass(sweepInterval)
		}, 40},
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

func TestAClientThatHungUpIsGoneAndThenForgotten(t *testing.T) {
	inScene(t, func(s *scene) {
		s.ended(s.connect("a"), observe.ClientEvent{Outcome: observe.Left}, "")
		s.pass(70 * time.Second)
		want(s.t, "after a minute", s.transport("a"), observe.Gone)
		s.pass(time.Second)
		want(s.t, "later", s.transport("a"), "forgotten")
	})
}

func TestSharedIDsAreAmbiguousAndAHandoverIsNot(t *testing.T) {
	inScene(t, func(s *scene) {
		old := s.connect("a")
		s.connect("a")
		s.pass(handover)
		s.ended(old, observe.ClientEvent{Outcome: observe.Left}, "")
		s.pass(time.Minute)
		want(s.t, "after a handover", s.journal.Read("", "").Ambiguous, "")

		first, second := s.connect(""), s.connect("")
		s.pass(2 * handover)
		s.ended(first, observe.ClientEvent{Outcome: observe.Reset}, "")
		s.ended(second, observe.ClientEvent{Outcome: observe.Reset}, "")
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

func TestEndlessNewIDsAndAgentsAreBounded(t *testing.T) {
	inScene(t, func(s *scene) {
		s.connect("steady")
		for i := range maxAway + 500 {
			name := strconv.Itoa(i)
			v, _ := s.identify(&http.Request{Header: http.Header{"X-Client-Id": {name}, "User-Agent": {name}}})
			s.attempted(v, time.Now(), observe.ClientEvent{Outcome: observe.Shed}, "")
		}
		want(s.t, "clients", len(s.clients), maxAway+1)
		want(s.t, "cohorts", len(s.cohorts), maxCohorts+1)
		want(s.t, "the oldest", s.transport("499"), "forgotten")
		want(s.t, "one with a stream", s.transport("steady"), observe.Streaming)
	})
}
