// Package production plays seeded histories of a streaming tier, as Prometheus would record them. It counts
// by itself who wants a stream and who has one, and shares no code with the fold.
package production

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"stormwatch/model/observe"
)

// Start is when every history begins.
var Start = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)

// Tier is a few servers behind a proxy, with their visitors. Its exported fields may change at any time.
type Tier struct {
	// Streams is the demand at a Demand of 1, and Visit the mean stay in seconds.
	Streams, Visit, Demand float64
	// Hurried makes the streams follow a change of demand at once, and not as visits begin and end.
	Hurried bool
	// Delay is the mean wait before a retry, in seconds. GiveUp is the share that a loss ends for good.
	Delay, GiveUp float64
	// AcceptRate is how many streams a server admits in a second; 0 is any number.
	AcceptRate float64
	// Overloaded makes handshakes outlast their clients, and Flapping ends each stream after a second.
	Overloaded, Flapping bool
	// Opens is how many streams a client opens for one that it lost.
	Opens float64

	// Scrape is the interval in seconds, and LostScrapes the share that fail.
	Scrape      int
	LostScrapes float64
	// FromProxy reads the proxy in place of the servers. APIErrors adds a proxy whose 5xx are of any route.
	FromProxy bool
	APIErrors *float64

	// Waiting and Stranded count the clients that want a stream and have none.
	Waiting, Stranded float64
	Second            int
	Servers           []*Server

	rng    *rand.Rand
	apply  func(observe.Observation)
	proxy  counters
	named  int
	queued float64
}

type counters struct{ accepted, shed, attempts, hungUp, errors float64 }

// Server is one process.
type Server struct {
	name string
	// Open counts its streams, and lingering those among them whose client has left.
	Open, lingering float64
	counters
	started time.Time
	phase   int
	// drainsUntil and downUntil are seconds of the history. One that leaves does not come back.
	drainsUntil, downUntil int
	leaves                 bool
}

// New returns a tier in its steady state.
func New(seed uint64, streams, visit float64, servers, scrape int, apply func(observe.Observation)) *Tier {
	t := &Tier{Streams: streams, Visit: visit, Demand: 1, Delay: 2, Opens: 1, Scrape: scrape, rng: rand.New(rand.NewPCG(seed, 7)), apply: apply}
	for range servers {
		s := t.Add()
		s.Open, s.accepted, s.started = math.Round(streams/float64(servers)), math.Round(9*streams), Start.Add(-time.Hour)
	}
	t.proxy.accepted = math.Round(30 * streams)
	return t
}

// Now is the time that the history has reached.
func (t *Tier) Now() time.Time { return Start.Add(time.Duration(t.Second) * time.Second) }

// Connected counts the clients that have a stream.
func (t *Tier) Connected() (n float64) {
	for _, s := range t.Servers {
		n += s.Open - s.lingering
	}
	return n
}

// Out is the share of the clients that want a stream and have none.
func (t *Tier) Out() float64 {
	return (t.Waiting + t.Stranded) / max(1, t.Waiting+t.Stranded+t.Connected())
}

// Add starts an empty server.
func (t *Tier) Add() *Server {
	t.named++
	s := &Server{name: fmt.Sprint("pod-", t.named), started: t.Now(), phase: t.rng.IntN(t.Scrape)}
	t.Servers = append(t.Servers, s)
	return s
}

// Drain closes a server's streams over some seconds. Then it is down for some, or for good if it leaves.
func (t *Tier) Drain(s *Server, over, down int, leaves bool) {
	s.drainsUntil, s.downUntil, s.leaves = t.Second+over, t.Second+over+down, leaves
}

// Crash ends a server's streams at once, and keeps it down for some seconds.
func (t *Tier) Crash(s *Server, down int) {
	t.cut(s, s.Open)
	s.downUntil = t.Second + max(1, down)
}

// Drop cuts a share of every server's streams.
func (t *Tier) Drop(share float64) {
	for _, s := range t.Servers {
		t.cut(s, math.Round(share*s.Open))
	}
}

func (t *Tier) cut(s *Server, n float64) {
	n = min(n, s.Open-s.lingering)
	stranded := t.some(n, t.GiveUp)
	s.Open, t.Stranded, t.Waiting = s.Open-n, t.Stranded+stranded, t.Waiting+(n-stranded)*t.Opens
}

// some draws how many of n do something that each does with a probability.
func (t *Tier) some(n, probability float64) float64 {
	mean := n * min(1, probability)
	if probability >= 1 || mean <= 0 {
		return max(0, mean)
	}
	if mean > 30 {
		return min(n, max(0, math.Round(mean+math.Sqrt(mean*(1-probability))*t.rng.NormFloat64())))
	}
	drawn := 0.0
	for waited := t.rng.ExpFloat64(); waited < mean; waited += t.rng.ExpFloat64() {
		drawn++
	}
	return min(n, drawn)
}

// Step plays one second, with its scrapes and a tick.
func (t *Tier) Step() {
	t.Second++
	var serving []*Server
	for _, s := range t.Servers {
		switch {
		case t.Second <= s.drainsUntil:
			t.cut(s, math.Ceil(s.Open/float64(s.drainsUntil-t.Second+1)))
		case t.Second == s.downUntil && !s.leaves:
			s.counters, s.started = counters{}, t.Now()
			fallthrough
		case t.Second > s.downUntil && !s.leaves:
			serving = append(serving, s)
		}
	}
	t.admit(serving, t.visits())
	if t.Flapping {
		for _, s := range serving {
			s.accepted, t.proxy.accepted, t.proxy.attempts = s.accepted+s.Open, t.proxy.accepted+s.Open, t.proxy.attempts+s.Open
		}
	}
	t.scrape()
	t.apply(observe.Observation{At: t.Now(), Tick: true})
}

// visits ends some visits, and returns how many begin.
func (t *Tier) visits() (newcomers float64) {
	leave, come := 1/t.Visit, t.Streams*t.Demand/t.Visit
	if wanted := t.Connected() + t.Waiting + t.Stranded; t.Hurried {
		gap := (t.Streams*t.Demand - wanted) / 10
		leave, come = leave+max(0, -gap/2/max(wanted, 1)), max(0, come+gap/2)
	}
	for _, s := range t.Servers {
		left := t.some(s.Open-s.lingering, leave)
		s.Open, t.proxy.hungUp = s.Open-left, t.proxy.hungUp+left
	}
	t.Waiting, t.Stranded = t.Waiting-t.some(t.Waiting, leave), t.Stranded-t.some(t.Stranded, leave)
	return t.some(1e9, come/1e9)
}

func (t *Tier) admit(serving []*Server, newcomers float64) {
	attempts := t.some(t.Waiting, 1/t.Delay) + newcomers
	t.Waiting, t.proxy.attempts, t.queued = t.Waiting+newcomers, t.proxy.attempts+attempts, 0
	if len(serving) == 0 {
		t.proxy.shed += attempts
	}
	for i, s := range serving {
		share := t.some(attempts, 1/float64(len(serving)-i))
		attempts -= share
		gone := math.Ceil(s.lingering / 3)
		s.Open, s.lingering = s.Open-gone, s.lingering-gone
		if t.Overloaded { // a third are answered, all of them too late
			late := math.Round(share / 3)
			s.accepted, s.Open, s.lingering = s.accepted+late, s.Open+late, s.lingering+late
			t.queued, t.proxy.hungUp = t.queued+3*share, t.proxy.hungUp+share
			continue
		}
		admitted := share
		if t.AcceptRate > 0 {
			admitted = min(share, math.Floor(t.AcceptRate+t.rng.Float64()))
		}
		s.Open, s.accepted, s.shed, t.Waiting = s.Open+admitted, s.accepted+admitted, s.shed+share-admitted, t.Waiting-admitted
		t.proxy.accepted, t.proxy.shed = t.proxy.accepted+admitted, t.proxy.shed+share-admitted
	}
}
