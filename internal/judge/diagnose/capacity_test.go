package diagnose_test

import (
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

// pool is a set of servers seen through their metrics alone.
type pool struct {
	*casebook
	now     time.Time
	servers map[string]*server
}

type server struct {
	active, limit                int64
	accepted, shed, polls, reads float64
	health                       int
}

func newPool(t *testing.T, servers map[string]*server) *pool {
	t.Helper()
	p := &pool{newCasebook(t), sim.Start, servers}
	p.run(10, nil)
	return p
}

func (p *pool) run(seconds int, each func()) {
	for range seconds {
		if p.now = p.now.Add(time.Second); each != nil {
			each()
		}
		for name, s := range p.servers {
			r := &observe.Reading{
				Active: new(s.active), Accepted: observe.Counters{"": s.accepted}, Shed: observe.Counters{"": s.shed},
				Polls: observe.Counters{"": s.polls}, OriginReads: observe.Counters{"": s.reads},
			}
			if s.limit > 0 {
				r.Cap = new(s.limit)
			}
			p.apply(observe.Observation{At: p.now, Source: name, Reading: r})
			if s.health != 0 {
				p.apply(observe.Observation{At: p.now, Source: name, Health: &observe.Health{Status: s.health}})
			}
			p.apply(observe.Observation{At: p.now, Source: name, Contact: &observe.Contact{State: observe.ContactUp}})
		}
		p.apply(observe.Observation{At: p.now, Tick: true})
	}
}

// move has streams leave one server and arrive at another.
func (p *pool) move(n int64, from, to *server) {
	from.active, to.active, to.accepted = from.active-n, to.active+n, to.accepted+float64(n)
}

func TestCapExceededButNotByLoweringIt(t *testing.T) {
	a := &server{active: 900, limit: 1000}
	p := newPool(t, map[string]*server{"a": a})
	a.limit = 500
	p.run(3, nil)
	p.expect("")
	a.limit, a.active = 1000, 1040
	p.run(1, nil)
	p.expect("cap-exceeded")
}

func TestCapTooLow(t *testing.T) {
	for limit, want := range map[int64]string{1000: "cap-too-low", 0: "cap-too-low?"} {
		a := &server{active: 1000, limit: limit}
		p := newPool(t, map[string]*server{"a": a})
		p.run(30, nil)
		p.expect("")
		p.run(70, func() { a.shed += 40 })
		p.expect(want)
		p.run(15, nil)
		p.expect("")
	}
}

func TestHealthCheckShedOnlyWhenFull(t *testing.T) {
	a := &server{active: 500, limit: 1000, health: 503}
	p := newPool(t, map[string]*server{"a": a})
	p.expect("")
	a.active = 1000
	p.run(3, nil)
	p.expect("health-check-shed")
}

func TestResyncStampede(t *testing.T) {
	a := &server{active: 1000}
	p := newPool(t, map[string]*server{"a": a})
	p.run(2, func() { a.polls, a.reads = a.polls+500, a.reads+500 })
	p.expect("resync-stampede")
	p.run(20, nil)
	p.run(2, func() { a.polls, a.reads = a.polls+500, a.reads+1 })
	p.expect("")
}

func TestStrandedFromMetricsAlone(t *testing.T) {
	a := &server{active: 300}
	p := newPool(t, map[string]*server{"a": a})
	a.active = 200
	p.run(20, nil)
	p.expect("stranded?")
	p.run(28, nil)
	if got, want := p.evidence("stranded"), "100 of 300 clients have not reconnected for 47s"; got != want {
		t.Errorf("evidence = %q, want %q", got, want)
	}
	p.run(1, func() { a.active, a.accepted = 300, 100 })
	p.expect("")
}

func TestImbalanceAfterRecovery(t *testing.T) {
	a, b, c := &server{active: 300}, &server{active: 300}, &server{active: 300}
	p := newPool(t, map[string]*server{"a": a, "b": b, "c": c})
	p.move(150, c, a)
	p.move(150, c, b)
	p.run(10, nil)
	p.expect("imbalance")
	p.run(30, func() { p.move(5, a, c); p.move(5, b, c) })
	p.expect("")
}

func TestScaleFlapIsToldFromADeploy(t *testing.T) {
	for replaced, want := range map[bool]string{false: "scale-flap", true: ""} {
		a, added := &server{active: 600}, &server{}
		p := newPool(t, map[string]*server{"a": a})
		a.active = 300
		p.run(2, nil)
		p.servers["added"] = added
		p.run(1, nil)
		added.active, added.accepted = 300, 300
		p.run(60, nil)
		heir := a
		if replaced {
			heir = &server{}
			p.servers["heir"] = heir
			p.run(5, nil)
		}
		delete(p.servers, "added")
		p.apply(observe.Observation{At: p.now, Source: "added", Contact: &observe.Contact{State: observe.ContactRemoved}})
		p.move(300, added, heir)
		p.run(10, nil)
		p.expect(want)
	}
}

func TestResumeLoop(t *testing.T) {
	book := newCasebook(t)
	for second := range observe.Millis(3) {
		page := &observe.ProbePage{Kind: observe.ProbeFleet, Epoch: "e", Now: 1000 * (second + 1)}
		for _, id := range []string{"a", "b"} {
			page.Clients = append(page.Clients, observe.ClientReport{ID: id, Transport: observe.Waiting})
			page.Events = append(page.Events, observe.ClientEvent{Kind: observe.EventAttempt, Client: id, At: page.Now, Outcome: observe.Expired, Cursor: "3"})
		}
		book.expect("")
		book.apply(observe.Observation{At: sim.Start.Add(page.Now.Duration()), Source: "fleet", Probe: page})
		book.apply(observe.Observation{At: sim.Start.Add(page.Now.Duration()), Tick: true})
	}
	book.expect("resume-loop")
}
