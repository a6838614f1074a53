package diagnose_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

var (
	closed = observe.ClientEvent{Outcome: observe.Closed}
	hungUp = observe.ClientEvent{Outcome: observe.Left}
)

// says requires a raised finding with some words in it.
func (c *casebook) says(id string, words ...string) {
	c.t.Helper()
	for _, f := range c.findings {
		if f.ID != id {
			continue
		}
		for _, word := range words {
			if !strings.Contains(f.Evidence+" "+f.Fix, word) {
				c.t.Errorf("%+v lacks %q", f, word)
			}
		}
		return
	}
	c.t.Fatalf("after %s, no %s in %+v, undecided %+v", c.fold.Snapshot().Time.Sub(sim.Start), id, c.findings, c.hints)
}

func (c *casebook) never(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		if c.ever[id] {
			c.t.Errorf("raised %s; at the end: %+v", id, c.findings)
		}
	}
}

func TestATakeoverIsNamedHoweverFewIDsAreShared(t *testing.T) {
	for _, kind := range []observe.ProbeKind{observe.ProbeTap, observe.ProbeLog, pastLog} {
		for _, c := range []struct {
			shared int
			// The old stream is closed evict after the new attempt began, which is before or after that is accepted.
			redial, evict ms
		}{{10, 1000, 1}, {10, 1000, 8}, {1, 1000, 1}, {100, 1000, 1}, {3, 5000, 200}} {
			if kind != observe.ProbeTap && c.shared == 100 {
				continue // until the second streams are logged, these are only streams that all end at one age
			}
			t.Run(fmt.Sprint(kind, c), func(t *testing.T) {
				s := newStage(t, kind, 1)
				s.steady(c.shared)
				for user := range c.shared {
					at := s.upTo(1000)
					for ; at < 40_000; at += c.redial + c.evict {
						s.stream(user, at, at+c.redial+2*c.evict, closed)
					}
					s.stream(user, at, forever, closed)
				}
				s.playUntil(25_000)
				s.playUntil(40_000, func() { s.says("id-takeover", fmt.Sprint(c.shared, " client id")) })
				if s.playUntil(80_000); s.everRaised() != "id-takeover" || len(s.findings) > 0 {
					t.Errorf("raised %s, and in the end %+v", s.everRaised(), s.findings)
				}
			})
		}
	}
}

func TestNeitherAHandoverNorAnInstantRedialIsATakeover(t *testing.T) {
	s := newStage(t, observe.ProbeTap, 1)
	for user := range 20 {
		for at := s.upTo(1000); at < 30_000; at += 1000 {
			s.stream(user, at, at+1000, closed)
			s.stream(100+user, 5*at, 5*at+5050, hungUp)
		}
	}
	s.playUntil(30_000)
	s.says("flapping")
	s.never("id-takeover")
}

func TestClientsThatHangUpOnATimerAreNamed(t *testing.T) {
	for name, c := range map[string]struct {
		kind  observe.ProbeKind
		end   observe.ClientEvent
		clock bool
		words string
	}{
		"a timeout on the request": {observe.ProbeTap, hungUp, false, "30 of 100 clients hang up about every 8"},
		"a timer by the clock":     {observe.ProbeTap, hungUp, true, "the client ends the stream"},
		"a read timeout":           {observe.ProbeTap, observe.ClientEvent{Outcome: observe.Left, Idle: 7990}, false, "read timeout, or raise"},
		"in a past log":            {pastLog, observe.ClientEvent{Outcome: observe.Ended}, false, "which side"},
		"in a log":                 {observe.ProbeLog, hungUp, false, "the client ends the stream"},
		"in a log without sides":   {observe.ProbeLog, observe.ClientEvent{Outcome: observe.Ended}, false, "which side"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, c.kind, 1)
			s.steady(30)
			for user := range 30 {
				at := s.upTo(8000)
				for end := at + 8000; at < 80_000; at = end + s.upTo(1000) {
					if end < at && c.clock {
						end += 8000
					} else if !c.clock {
						end = at + 8000
					}
					s.stream(user, at, end, c.end)
				}
				s.stream(user, at, forever, c.end)
			}
			s.playUntil(50_000)
			s.playUntil(80_000, func() { s.says("periodic-drop", c.words) })
			if s.playUntil(130_000); s.everRaised() != "periodic-drop" || len(s.findings) > 0 {
				t.Errorf("raised %s, and in the end %+v", s.everRaised(), s.findings)
			}
		})
	}
}

func TestVisitorsWhoMoveFromPageToPageKeepNoTime(t *testing.T) {
	for seed := range uint64(6) {
		s, end, shortest := newStage(t, observe.ProbeTap, seed), hungUp, ms(2000)
		if seed%2 == 1 {
			s, end, shortest = newStage(t, pastLog, seed), observe.ClientEvent{Outcome: observe.Ended}, 5
		}
		for user := range 200 {
			for at := s.upTo(1000); at < 300_000; at += s.upTo(1000) {
				stay := shortest + ms(s.ExpFloat64()*10_000)
				s.stream(user, at, at+stay, end)
				at += stay
			}
		}
		s.playUntil(300_000)
		s.never("periodic-drop", "id-takeover")
	}
}

func TestABackoffThatCollapsesIsToldFromJitter(t *testing.T) {
	doubling := func(jitter policy.Jitter) func(*stage, int, ms) ms {
		return func(s *stage, n int, previous ms) ms {
			backoff := policy.Backoff{Base: 100 * time.Millisecond, Multiplier: 2, Ceiling: 10 * time.Second, Jitter: jitter}
			return 1 + observe.ToMillis(backoff.Delay(n, previous.Duration(), s.Float64()))
		}
	}
	overflowsTo := func(delay ms) func(*stage, int, ms) ms {
		return func(s *stage, n int, previous ms) ms {
			if n >= 7 {
				return delay + s.upTo(20)
			}
			return doubling(policy.JitterFull)(s, n, previous)
		}
	}
	for name, c := range map[string]struct {
		delay  func(*stage, int, ms) ms
		broken bool
	}{
		"to 0.1 s": {overflowsTo(100), true}, "to nothing": {overflowsTo(0), true},
		"full jitter": {doubling(policy.JitterFull), false}, "decorrelated jitter": {doubling(policy.JitterDecorrelated), false},
	} {
		t.Run(name, func(t *testing.T) {
			s, outage := newStage(t, observe.ProbeTap, 1), map[bool]ms{true: 25_000, false: 900_000}[c.broken]
			for user := range 40 {
				s.stream(user, s.upTo(1000), 5000, closed)
				at, wait := ms(5000), ms(0)
				for n := 0; at < outage; n++ {
					wait = c.delay(s, n, wait)
					at += wait
					s.refuse(user, at, observe.Shed, 503)
				}
			}
			s.playUntil(outage, func() {
				if !c.broken && strings.Contains(s.evidence("no-backoff"), "backed off to") {
					t.Fatal(s.evidence("no-backoff"))
				}
			})
			if c.broken {
				s.says("no-backoff", "40 clients backed off to", "overflows")
			}
		})
	}
}

func TestClientsThatKeepFailingWhileOthersAreServedAreNamed(t *testing.T) {
	for _, c := range []struct {
		outcome observe.Outcome
		status  int
		words   string
	}{{observe.Rejected, 500, "got 500"}, {observe.Shed, 502, "got 502"}, {observe.Shed, 503, "got 503"}, {observe.Failed, 0, "got no answer"}, {observe.Failed, 101, "before they had subscribed"}} {
		s := newStage(t, map[bool]observe.ProbeKind{true: pastLog, false: observe.ProbeTap}[c.status == 500], 1)
		s.steady(10)
		for user := range 10 {
			at := s.upTo(1000)
			for ; at < 30_000; at += 1000 {
				s.refuse(user, at, c.outcome, c.status)
			}
			s.stream(user, at, forever, closed)
		}
		s.playUntil(25_000)
		s.says("refused-loop", "10 of 100 clients", c.words, "while other clients are served")
		if s.playUntil(35_000); s.evidence("refused-loop") != "" {
			t.Errorf("once they are in: %+v", s.findings)
		}
	}
}

func TestRefusedSessionsInALogAreALoopAndARestartIsNot(t *testing.T) {
	for apart, want := range map[ms]string{2000: "refused-loop", 60_000: ""} {
		s := newStage(t, pastLog, 1)
		for user := range 20 {
			for at := s.upTo(1000); at < 6*apart; at += apart {
				s.stream(user, at, at+20, observe.ClientEvent{Outcome: observe.Ended}) // an upgrade that reached the right server
				for _, request := range []ms{30, 35, 40} {
					s.add(at+request, user, observe.ClientEvent{
						Kind: observe.EventAttempt, At: at + request, Outcome: observe.Rejected, Status: 400, Reason: observe.ReasonSessionRefused,
					})
				}
			}
		}
		if s.playUntil(6 * apart); want == "" {
			s.never("refused-loop")
			continue
		}
		s.says(want, "20 of 20 clients keep getting 400", "sticky sessions")
		s.never("flapping")
	}
}

func TestClientsThatWaitTheirTurnAreInNoLoop(t *testing.T) {
	s := newStage(t, observe.ProbeTap, 1)
	for user := range 200 {
		at := s.upTo(1000)
		for ; at < 30_000+ms(user)*300; at += s.upTo(4000) { // nobody gets in for 30 s, and then a few a second
			s.refuse(user, at, observe.Shed, 503)
		}
		s.stream(user, at, forever, closed)
	}
	s.playUntil(100_000)
	s.never("refused-loop")
}

func TestAttemptsThatWaitForEver(t *testing.T) {
	play := func(subscribing bool, giveUpAfter ms) *stage {
		s := newStage(t, observe.ProbeTap, 1)
		s.steady(20)
		for user := range 20 {
			if s.pend(user, 1000, subscribing); giveUpAfter > 0 {
				s.add(1000+giveUpAfter, user, observe.ClientEvent{Kind: observe.EventAttempt, At: 1000, Outcome: observe.Failed, Took: giveUpAfter, Abandoned: true})
			}
			s.stream(user, 47_000, forever, closed)
		}
		s.playUntil(46_000)
		return s
	}
	s := play(false, 0)
	s.playUntil(50_000, func() { s.says("no-connect-timeout", "20 of 100 clients", "no connect timeout") })
	s.never("never-subscribed")

	play(false, 30_000).never("no-connect-timeout")
	if s = play(false, 40_000); s.evidence("no-connect-timeout") != "" {
		t.Errorf("they did give up: %+v", s.findings)
	}

	s = play(true, 0)
	s.says("never-subscribed", "20 of 100 clients")
	s.playUntil(50_000)
	s.expect("")
	s.never("no-connect-timeout")
}

// race has a user's streams lose to an idle limit at each ping, with some chance, for 200 s.
func (s *stage) race(user int, limit ms, loses float64, idle func(*stage) ms, sideUnknown bool) {
	how := map[bool]observe.Outcome{true: observe.Ended, false: observe.Closed}[sideUnknown]
	for at := s.upTo(3000); ; at += s.upTo(3000) {
		end := at + limit
		for s.Float64() > loses {
			end += limit + s.upTo(3) - 2
		}
		if end > 200_000 {
			s.stream(user, at, forever, closed)
			return
		}
		s.stream(user, at, end, observe.ClientEvent{Outcome: how, Idle: idle(s)})
		at = end
	}
}

func TestAPingThatRacesAnIdleLimitStandsWhileItsCauseDoes(t *testing.T) {
	const limit = 5000
	for name, c := range map[string]struct {
		kind  observe.ProbeKind
		idle  func(*stage) ms
		loses float64
	}{
		"the server's pings":   {observe.ProbeTap, func(*stage) ms { return limit }, 0.3},
		"rarely":               {observe.ProbeTap, func(*stage) ms { return limit }, 0.1},
		"the client's pings":   {observe.ProbeTap, func(s *stage) ms { return s.upTo(1000) }, 0.3},
		"nginx tells no side":  {pastLog, func(*stage) ms { return 0 }, 0.3},
		"a log has no silence": {observe.ProbeLog, func(*stage) ms { return 0 }, 0.3},
	} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				s := newStage(t, c.kind, seed)
				for user := range 100 {
					s.race(user, limit, c.loses, c.idle, c.kind == pastLog)
				}
				s.playUntil(200_000, func() {
					if s.ever["periodic-drop"] || float64(s.now) > 3*limit/c.loses {
						s.says("periodic-drop")
					}
				})
				if s.playUntil(260_000); s.evidence("periodic-drop") != "" {
					t.Errorf("long after: %+v", s.findings)
				}
			})
		}
	}
}

func TestFindingsCountClientsAndNotTheirReturns(t *testing.T) {
	s := newStage(t, observe.ProbeTap, 1)
	for user := range 120 {
		for at := s.upTo(4000); at < 60_000; at += 4000 {
			s.stream(user, at, at+3000, closed)
		}
	}
	s.playUntil(50_000)
	s.says("lockstep", "120 clients")
}

func TestStormsByTheClockAreNamedWithTheirPeriod(t *testing.T) {
	for _, probe := range []observe.ProbeKind{observe.ProbeTap, observe.ProbeFleet, ""} {
		for _, period := range []time.Duration{15 * time.Second, 2 * time.Minute} {
			t.Run(fmt.Sprint(probe, period), func(t *testing.T) {
				book := newCasebook(t)
				w := sim.New(1, book.apply, sim.Cohort{Clients: 200, Delay: sim.Jittered(3000, 0)})
				w.Probe, w.Unscraped, w.Interval = probe, probe != "", 1000
				for w.Run(20 * time.Second); book.fold.Snapshot().Storm == nil || book.fold.Snapshot().Storm.Number < 4; w.Run(period) {
					if w.Crash(1); w.Now().Sub(sim.Start) > 10*period {
						t.Fatal("the storms were not seen")
					}
				}
				book.says("recurring-storm", "4 storms", "about every "+observe.ToMillis(period).String())
				w.Run(2 * period)
				book.expect("")
			})
		}
	}
}

func TestAStormInTheFirstSecondsIsNotLearnedAsNormal(t *testing.T) {
	for _, period := range []ms{7000, 10_000} {
		for first := ms(900); first < period; first += 500 {
			t.Run(fmt.Sprint(period, first), func(t *testing.T) {
				s := newStage(t, observe.ProbeTap, uint64(first))
				for user := range 200 {
					for at, end := 500+s.upTo(300), first; end < 70_000; at, end = end+s.upTo(3000), end+period {
						s.stream(user, at, end, closed)
					}
				}
				s.playUntil(60_000)
				s.says("recurring-storm", "about every "+period.String())
			})
		}
	}
}

func TestStormsThatWereAskedForDoNotRecur(t *testing.T) {
	book := newCasebook(t)
	atFleet(drop, drop, drop, drop, drop)(sim.New(1, book.apply, sim.Cohort{Clients: 100, Delay: fullJitter}))
	book.never("recurring-storm")
}
