package diagnose_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

type ms = observe.Millis

// stage holds the whole lives of some clients, and plays them to a casebook as a tap or a log would report them.
type stage struct {
	*casebook
	*rand.Rand
	kind observe.ProbeKind
	// live is set for a log that shows a stream only when it ends.
	live  bool
	steps []step
	now   ms
	// clients and totals are as of now.
	clients map[string]*observe.ClientReport
	totals  observe.ProbePage
}

// step is an event, or without one a change to a report, and the time that the probe learns of it.
type step struct {
	known  ms
	event  observe.ClientEvent
	change func(*observe.ClientReport)
}

func newStage(t *testing.T, kind observe.ProbeKind, seed uint64) *stage {
	t.Helper()
	s := &stage{casebook: newCasebook(t), Rand: rand.New(rand.NewPCG(seed, 9)), kind: kind, clients: map[string]*observe.ClientReport{}}
	if s.live = kind == observe.ProbeLog; kind == pastLog {
		s.kind = observe.ProbeLog
	}
	return s
}

const pastLog observe.ProbeKind = "past log"

const forever ms = 1 << 40

func (s *stage) upTo(limit ms) ms { return 1 + ms(s.Int64N(int64(limit))) }

func (s *stage) add(known ms, user int, e observe.ClientEvent) {
	e.Client = strconv.Itoa(user)
	s.steps = append(s.steps, step{known: known, event: e})
}

// stream is accepted 3 ms after it is asked for.
func (s *stage) stream(user int, from, until ms, end observe.ClientEvent) {
	known := from + 3
	if s.live {
		known = until
	}
	s.add(known, user, observe.ClientEvent{Kind: observe.EventAttempt, At: from, Outcome: observe.Accepted, Status: 200})
	end.Kind, end.At, end.Lifetime = observe.EventEnd, until, until-from
	s.add(until, user, end)
}

func (s *stage) refuse(user int, at ms, outcome observe.Outcome, status int) {
	s.add(at, user, observe.ClientEvent{Kind: observe.EventAttempt, At: at, Outcome: outcome, Status: status})
}

func (s *stage) pend(user int, at ms, subscribing bool) {
	s.steps = append(s.steps, step{at + 1000, observe.ClientEvent{Client: strconv.Itoa(user)}, func(c *observe.ClientReport) {
		c.PendingSince, c.Subscribing = at, subscribing
	}})
}

// steady gives the rest of 100 users a stream that never ends.
func (s *stage) steady(from int) {
	for user := from; user < 100; user++ {
		s.stream(user, s.upTo(1000), forever, observe.ClientEvent{})
	}
}

// playUntil reports twice a second, and calls each after every tick.
func (s *stage) playUntil(end ms, each ...func()) {
	slices.SortStableFunc(s.steps, func(a, b step) int { return cmp.Compare(a.known, b.known) })
	for s.now < end {
		s.now += 500
		at := sim.Start.Add(s.now.Duration() - ms(500).Duration())
		s.apply(observe.Observation{At: at, Source: "probe", Probe: s.page()})
		s.apply(observe.Observation{At: at, Source: "probe", Contact: &observe.Contact{State: observe.ContactUp, Every: 500}})
		s.apply(observe.Observation{At: at, Tick: true})
		for _, check := range each {
			check()
		}
	}
}

func (s *stage) page() *observe.ProbePage {
	page := &observe.ProbePage{Kind: s.kind, Epoch: "stage", Now: s.now}
	page.LateAccepts = s.live
	var changed []string
	for ; len(s.steps) > 0 && s.steps[0].known <= s.now; s.steps = s.steps[1:] {
		e := s.steps[0].event
		if s.clients[e.Client] == nil {
			s.clients[e.Client] = &observe.ClientReport{ID: e.Client}
		}
		if changed = append(changed, e.Client); s.steps[0].change != nil {
			s.steps[0].change(s.clients[e.Client])
			continue
		}
		s.count(s.clients[e.Client], e)
		page.Events = append(page.Events, e)
	}
	slices.Sort(changed)
	for _, id := range slices.Compact(changed) {
		report := *s.clients[id]
		if s.kind == observe.ProbeTap {
			report.Transport = map[bool]observe.Transport{true: observe.Streaming, false: observe.Waiting}[report.Streams > 0]
		}
		report.Streams = 0
		page.Clients = append(page.Clients, report)
	}
	page.Streams, page.Accepted, page.Shed, page.Left = s.totals.Streams, s.totals.Accepted, s.totals.Shed, s.totals.Left
	if s.kind == observe.ProbeLog {
		page.Streams, page.Ended = 0, new(page.Accepted-page.Streams)
	}
	return page
}

func (s *stage) count(c *observe.ClientReport, e observe.ClientEvent) {
	c.PendingSince, c.Left = 0, e.Outcome == observe.Left && c.Streams == 1
	switch {
	case e.Kind == observe.EventEnd:
		c.Streams, s.totals.Streams = c.Streams-1, s.totals.Streams-1
		if left := cmp.Or(s.totals.Left, new(int64)); e.Outcome == observe.Left {
			s.totals.Left = new(*left + 1)
		}
		return
	case e.Outcome == observe.Accepted:
		c.Streams, s.totals.Streams, s.totals.Accepted = c.Streams+1, s.totals.Streams+1, s.totals.Accepted+1
	case e.Outcome == observe.Shed:
		s.totals.Shed++
	}
	c.Attempts++
}
