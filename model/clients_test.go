package model_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// probed applies one page, whose clock is the script's, and ticks.
func (s *script) probed(page observe.ProbePage) *view.Snapshot {
	page.Epoch, page.Now = "e", s.offset()
	s.observe("probe", observe.Observation{Probe: &page})
	return s.tick()
}

func (s *script) offset() observe.Millis { return observe.ToMillis(s.now.Sub(sim.Start)) + 1000 }

// delivered is a tap's page of streaming clients with these event ids.
func delivered(ids string) (page observe.ProbePage) {
	page.Kind = observe.ProbeTap
	for i, id := range strings.Fields(ids) {
		page.Streams++
		page.Clients = append(page.Clients, observe.ClientReport{ID: strconv.Itoa(i), Transport: observe.Streaming, Version: strings.Trim(id, "-")})
	}
	return page
}

func TestEventIDsAreVersionsOnlyOnEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		want, server string
		// Each step lasts five seconds.
		steps                          []string
		converged, behind, unversioned int
	}{
		"private feeds":                     {steps: []string{"41 1041"}, unversioned: 2},
		"private feeds that begin alike":    {steps: []string{"1 1 1 1", "2 1 1 1", "2 2 2 1"}, unversioned: 4},
		"private feeds that drift apart":    {steps: []string{"1 1 1 1 1", "2 2 2 3 1"}, unversioned: 5},
		"a counter for each stream":         {steps: []string{"49 49 49", "50 50 50", "51 51 51 1"}, unversioned: 4},
		"a broadcast":                       {steps: []string{"a a a", "b b b"}, converged: 3},
		"a broadcast that one missed":       {steps: []string{"7 7 7 7", "8 8 8 7"}, converged: 3, behind: 1},
		"broadcasts that one keeps missing": {steps: []string{"7 7 7 7", "8 8 8 7", "9 9 9 7"}, converged: 3, behind: 1},
		"a newcomer with no id yet":         {steps: []string{"7 7", "7 7 -"}, converged: 2, unversioned: 1},
		"the user says so":                  {want: "1041", steps: []string{"41 1041"}, converged: 1, behind: 1},
		"the server holds one of them":      {server: "8", steps: []string{"7 7 8"}, converged: 1, behind: 2},
		"the server's version is another":   {server: "8", steps: []string{"41 1041"}, unversioned: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			s.Apply(observe.Observation{At: s.now, Settings: &observe.Settings{Want: c.want}})
			for _, step := range c.steps {
				for range 5 {
					if c.server != "" {
						s.read("server", observe.Reading{Version: c.server})
					}
					if got := s.probed(delivered(step)); c.behind == 0 && !got.AllClear {
						t.Errorf("at %q: %s", step, got.Reason)
					}
				}
			}
			got := s.Snapshot().Clients
			equal(t, "converged, behind, unversioned and unknown",
				[4]int{got.Converged, got.Behind, got.Unversioned, got.Unknown}, [4]int{c.converged, c.behind, c.unversioned, 0})
		})
	}
}

func TestAnAnswerInSeveralPagesIsOneList(t *testing.T) {
	s, whole := newScript(t), delivered("1 1 1 1")
	s.probed(whole)
	first, last := whole, whole
	first.Clients, first.Full, first.More = whole.Clients[:2], true, true
	last.Clients = whole.Clients[2:3]
	got := s.probed(first)
	equal(t, "unknown in the middle", got.Clients.Unknown, 0)
	equal(t, "all clear in the middle", got.AllClear, false)
	equal(t, "unknown at the end", s.probed(last).Clients.Unknown, 1)
}

// A released tap goes on to call such a client gone.
func TestAClientThatHungUpHasLeftUntilItReturns(t *testing.T) {
	s := newScript(t)
	s.probed(delivered("1 1"))
	page := delivered("1 1")
	page.Clients[1].Transport = observe.Waiting
	page.Events = []observe.ClientEvent{{Kind: observe.EventEnd, Client: "1", At: s.offset(), Outcome: observe.Left}}
	s.probed(page)
	page.Clients[1].Transport, page.Events = observe.Gone, nil
	got := s.probed(page)
	equal(t, "total, left and gone", [3]int{got.Clients.Total, got.Clients.Left, got.Clients.Gone}, [3]int{1, 1, 0})
	equal(t, "rows", s.Clients(view.ClientQuery{Reach: 5}).Matched, 1)
	equal(t, "all clear", got.AllClear, true)

	page.Clients[1].Transport = observe.Waiting
	page.Events = []observe.ClientEvent{{Kind: observe.EventAttempt, Client: "1", At: s.offset(), Outcome: observe.Shed, Status: 503}}
	got = s.probed(page)
	equal(t, "total, left and waiting", [3]int{got.Clients.Total, got.Clients.Left, got.Clients.Waiting}, [3]int{2, 0, 1})
}

func TestATapsFaultIsShownAndLoggedOnceWhoeverSentIt(t *testing.T) {
	for _, own := range []bool{false, true} {
		s, page := newScript(t), delivered("1")
		action := observe.Action{Kind: observe.ActionBlackhole}
		page.Faults = []observe.FaultReport{{Number: 1, Action: action, From: s.offset(), Until: s.offset() + 30_000}}
		sent := s.now
		if s.probed(page); own {
			s.Apply(observe.Observation{At: sent, Acted: &observe.Acted{Action: action}})
		}
		s.probed(page)
		got := s.probed(page)
		equal(t, "faults and lines in the log", [2]int{len(got.Faults), len(got.Log)}, [2]int{1, 1})
		equal(t, "all clear", got.AllClear, false)
	}
}

func TestSilenceInALogMeansNothing(t *testing.T) {
	s, page := newScript(t), observe.ProbePage{Kind: observe.ProbeLog}
	for i := range 50 {
		id := strconv.Itoa(i)
		page.Clients = append(page.Clients, observe.ClientReport{ID: id, Cohort: "okhttp"})
		page.Events = append(page.Events,
			observe.ClientEvent{Kind: observe.EventEnd, Client: id, At: s.offset(), Outcome: observe.Reset, Lifetime: 60_000},
			observe.ClientEvent{Kind: observe.EventAttempt, Client: id, At: s.offset(), Outcome: observe.Shed, Status: 503})
	}
	s.probed(page)
	for range 200 {
		s.probed(observe.ProbePage{Kind: observe.ProbeLog})
	}
	equal(t, "tally", s.Snapshot().Clients.Tally, view.Tally{Logged: 50})
	cohort := s.Evidence().Cohorts[0]
	equal(t, "gone or unheard", cohort.GaveUp.Clients+cohort.Unheard.Clients, 0)
	equal(t, "first delays", cohort.Waves[0].FirstDelay.N, 50)
}

func TestABackoffBeginsWhenTheAttemptHasTimedOut(t *testing.T) {
	s, page := newScript(t), delivered("-")
	page.Clients[0].Transport = observe.Waiting
	s.now = s.now.Add(time.Minute)
	at := observe.Millis(1000)
	for _, wait := range []observe.Millis{100, 200, 400, 800} {
		page.Events = append(page.Events, observe.ClientEvent{Kind: observe.EventAttempt, Client: "0", At: at, Took: 5000, Outcome: observe.Failed})
		at += 5000 + wait
	}
	s.probed(page)
	wave := s.Evidence().Cohorts[0].Waves[0]
	equal(t, "third wait", wave.ThirdGap.Percentile(50), 400)
	equal(t, "clients whose wait did not grow", wave.NoGrowth, 0)
}

func TestLoginsAreCountedApartFromArrivals(t *testing.T) {
	s, page := newScript(t), delivered("1")
	page.Kind = observe.ProbeFleet
	for range 5 {
		page.Events = []observe.ClientEvent{
			{Kind: observe.EventLogin, Client: "0", At: s.offset(), Outcome: observe.Accepted},
			{Kind: observe.EventLogin, Client: "0", At: s.offset(), Outcome: observe.Shed, Status: 503},
		}
		s.probed(page)
	}
	got := s.Snapshot()
	equal(t, "logins", fmt.Sprint(*got.Clients.Logins), "{10 5 2 1}")
	equal(t, "all clear", got.AllClear, true)
}

// BenchmarkTickWithOwnEventIDs has a released agent's reports, which do not say what their versions are.
func BenchmarkTickWithOwnEventIDs(b *testing.B) {
	for _, kind := range []observe.ProbeKind{observe.ProbeTap, observe.ProbeFleet} {
		b.Run(string(kind), func(b *testing.B) {
			page := &observe.ProbePage{Kind: kind, Epoch: "e", Now: 1, Full: true, Streams: 100_000}
			for i := range page.Streams {
				page.Clients = append(page.Clients, observe.ClientReport{ID: fmt.Sprint("user-", i), Transport: observe.Streaming, Version: fmt.Sprint(i)})
			}
			f, at := model.NewFold(), sim.Start
			f.Apply(observe.Observation{At: at, Source: "probe", Probe: page})
			for b.Loop() {
				at = at.Add(250 * time.Millisecond)
				f.Apply(observe.Observation{At: at, Source: "probe", Contact: &observe.Contact{State: observe.ContactUp}})
				f.Apply(observe.Observation{At: at, Tick: true})
				f.Evidence()
			}
			if got := f.Snapshot().Clients; got.Unversioned != got.Total {
				b.Fatalf("%+v", got.Tally)
			}
		})
	}
}
