package sockets

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// visit is a client of a simulated port. Its times are in seconds.
type visit struct {
	socket cookie
	// from is when it connects, or connects again, and until when it leaves.
	from, until float64
	stream      bool
}

// busyPort has 240 streams of visitors who stay 5 minutes, and an API whose keep-alive connections stay 20 seconds.
type busyPort struct {
	random   *rand.Rand
	sockets  cookie
	listener cookie
	visits   []*visit
	// apiRate is the API's new connections in a second.
	apiRate float64
}

func (p *busyPort) arrive(now, rate, stay float64, stream bool) {
	for at := p.random.ExpFloat64() / rate; at < 1; at += p.random.ExpFloat64() / rate {
		p.sockets++
		p.visits = append(p.visits, &visit{p.sockets, now - 1 + at, now - 1 + at + stay*p.random.ExpFloat64(), stream})
	}
}

// crash cuts every connection between two reads. A share of the streams never returns.
func (p *busyPort) crash(now, stranded float64) {
	p.listener++
	for _, v := range p.visits {
		p.sockets++
		if v.socket, v.from = p.sockets, now+10*p.random.Float64(); !v.stream || p.random.Float64() < stranded {
			v.from = v.until
		}
	}
}

// read returns the sockets, and how many clients want a stream and have none.
func (p *busyPort) read(now float64) (t table, missing int64) {
	p.arrive(now, 0.8, 300, true)
	p.arrive(now, p.apiRate, 20, false)
	p.visits = slices.DeleteFunc(p.visits, func(v *visit) bool { return v.until <= now })
	t.listeners = []listener{{id: p.listener}}
	for _, v := range p.visits {
		if v.from <= now {
			t.connections = append(t.connections, connection{id: v.socket, accepted: true})
		} else if v.stream {
			missing++
		}
	}
	return t, missing
}

// watchBusyPort folds ten calm minutes and then five more, which event begins. It calls see for each of those seconds.
func watchBusyPort(seed uint64, apiRate float64, event func(p *busyPort, now float64), see func(s *view.Snapshot, missing int64)) {
	const warm, calm, end = 1500, 2100, 2400
	p := &busyPort{random: rand.New(rand.NewPCG(seed, 1)), listener: 1 << 40, apiRate: apiRate}
	fold, counts := model.NewFold(), tally{}
	for second := range end {
		if second == calm {
			event(p, calm)
		}
		sockets, missing := p.read(float64(second))
		if second < warm {
			continue
		}
		at := time.Unix(1_800_000_000+int64(second), 0)
		fold.Apply(observe.Observation{At: at, Source: "port", Reading: counts.take(sockets, at)})
		fold.Apply(observe.Observation{At: at, Source: "port", Contact: &observe.Contact{State: observe.ContactUp, Every: 1000}})
		if fold.Apply(observe.Observation{At: at, Tick: true}); second >= calm {
			see(fold.Snapshot(), missing)
		}
	}
}

// score counts seconds. In those that are held, the range has the truth.
type score struct{ seconds, held, green, falseGreen, alarmed float64 }

func (c *score) add(s *view.Snapshot, missing int64) {
	const manyMissing = 36 // 15% of the streams
	count := func(n *float64, happened bool) {
		if happened {
			*n++
		}
	}
	m := s.Streams.Missing
	c.seconds++
	count(&c.held, m != nil && m.Low <= missing && missing <= m.High)
	count(&c.green, s.AllClear)
	count(&c.falseGreen, s.AllClear && missing >= manyMissing)
	count(&c.alarmed, s.State != view.StateSteady)
}

func TestTheRangeHoldsTheTruthThoughAnAPISharesThePort(t *testing.T) {
	const busy, noAPI = 3, 0.001
	isAPI := func(v *visit) bool { return !v.stream }
	for name, c := range map[string]struct {
		apiRate float64
		event   func(p *busyPort, now float64)
		// green is the least share of the time that must be green, and alarms is set when it must leave the steady state.
		green  float64
		alarms bool
	}{
		"nothing happens":                 {busy, func(*busyPort, float64) {}, 0.8, false},
		"the API's traffic stops":         {busy, func(p *busyPort, _ float64) { p.apiRate = noAPI }, 0.8, false},
		"its pool is closed":              {busy, func(p *busyPort, _ float64) { p.visits = slices.DeleteFunc(p.visits, isAPI) }, 0, false},
		"its surge hides missing clients": {busy, func(p *busyPort, now float64) { p.crash(now, 0.4); p.apiRate = 7 }, 0, true},
		"with no API, all return":         {noAPI, func(p *busyPort, now float64) { p.crash(now, 0) }, 0.6, true},
		"with no API, many are stranded":  {noAPI, func(p *busyPort, now float64) { p.crash(now, 0.4) }, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var got score
			for seed := range uint64(3) {
				watchBusyPort(seed, c.apiRate, c.event, got.add)
			}
			if got.falseGreen > 0 || got.held < 0.9*got.seconds || got.green < c.green*got.seconds || (got.alarmed > 0) != c.alarms {
				t.Errorf("got %+v", got)
			}
		})
	}
}
