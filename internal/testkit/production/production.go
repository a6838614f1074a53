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

// Traffic is how visitors behave. Its zero value has them come at random, and stay for a time that is as random.
type Traffic struct {
	// HeavyTail makes most visits short and a few very long.
	HeavyTail bool `yaml:"heavy_tail"`
	// Bursts is how far the rate of arrivals swings, as a share. Visitors then come in batches too.
	Bursts float64 `yaml:"bursts"`
	// MaxLife is the seconds after which a server ends a stream, whose client then opens another; 0 is never.
	MaxLife int `yaml:"max_life"`
}

// Tier is a few servers behind a proxy, with their visitors. Its exported fields may change at any time, but
// Traffic only before the first step.
type Tier struct {
	// Streams is the demand at a Demand of 1, and Visit the mean stay in seconds.
	Streams, Visit, Demand float64
	Traffic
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

	View View
	// Scrape is the interval in seconds, and LostScrapes the share that fail. Each target has a phase of its own.
	Scrape      int
	LostScrapes float64
	// Delists makes discovery drop a server that is leaving as soon as its drain begins.
	Delists bool
	// API is the requests a second, for each stream, that pass the proxy beside the streams. APIFails makes them 502s.
	API      float64
	APIFails bool

	Second  int
	Servers []*Server

	rng               *rand.Rand
	apply             func(observe.Observation)
	waiting, stranded crowd
	proxy, api        counters
	named             int
	queued, burst     float64
}

type counters struct{ accepted, shed, attempts, hungUp float64 }

// Server is one process.
type Server struct {
	name    string
	streams crowd
	ages    ages
	// lingering counts the streams whose client had already left when they were admitted.
	lingering float64
	counters
	started time.Time
	phase   int
	// drainsUntil and downUntil are seconds of the history. One that leaves does not come back.
	drainsUntil, downUntil int
	leaves, delisted       bool
}

// New returns a tier that starts in its steady state.
func New(seed uint64, streams, visit float64, servers, scrape int, apply func(observe.Observation)) *Tier {
	t := &Tier{Streams: streams, Visit: visit, Demand: 1, Delay: 2, Opens: 1, Scrape: scrape, View: Pods, rng: rand.New(rand.NewPCG(seed, 7)), apply: apply}
	for range servers {
		s := t.Add()
		s.accepted, s.started = math.Round(9*streams), Start.Add(-time.Hour)
	}
	t.proxy.accepted = math.Round(30 * streams)
	return t
}

// fill gives the first servers their streams, of every age.
func (t *Tier) fill() {
	shares, _ := t.kinds()
	for _, s := range t.Servers {
		for i, share := range shares {
			s.streams[i] = math.Round(t.Streams * share / float64(len(t.Servers)))
		}
		for second := range t.MaxLife {
			s.ages.add(second+1, s.streams.total()/float64(t.MaxLife))
		}
	}
}

// Now is the time that the history has reached.
func (t *Tier) Now() time.Time { return Start.Add(time.Duration(t.Second) * time.Second) }

// Connected counts the clients that have a stream.
func (t *Tier) Connected() (n float64) {
	for _, s := range t.Servers {
		n += s.streams.total()
	}
	return n
}

// Waiting counts the clients that will try again.
func (t *Tier) Waiting() float64 { return t.waiting.total() }

// Stranded counts the clients that want a stream and have given up.
func (t *Tier) Stranded() float64 { return t.stranded.total() }

// Missing counts the clients that want a stream and have none.
func (t *Tier) Missing() float64 { return t.Waiting() + t.Stranded() }

// Out is the share of the clients that are missing.
func (t *Tier) Out() float64 { return t.Missing() / max(1, t.Missing()+t.Connected()) }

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
	t.cut(s, s.streams.total())
	s.lingering, s.downUntil = 0, t.Second+max(1, down)
}

// Drop cuts a share of every server's streams.
func (t *Tier) Drop(share float64) {
	for _, s := range t.Servers {
		t.cut(s, math.Round(share*s.streams.total()))
	}
}

func (t *Tier) cut(s *Server, n float64) {
	s.ages.thin(n, s.streams.total())
	cut := t.takeExactly(&s.streams, n)
	t.stranded.add(t.take(&cut, t.GiveUp), 1)
	t.waiting.add(cut, t.Opens)
}

// Step plays one second, with its scrapes and a tick.
func (t *Tier) Step() {
	if t.Second == 0 {
		t.fill()
	}
	t.Second++
	var serving []*Server
	var renewing crowd
	for _, s := range t.Servers {
		switch renewing.add(t.expire(s), 1); {
		case t.Second <= s.drainsUntil:
			t.cut(s, math.Ceil(s.streams.total()/float64(s.drainsUntil-t.Second+1)))
		case t.Second == s.downUntil && !s.leaves:
			s.counters, s.started = counters{}, t.Now()
			fallthrough
		case t.Second > s.downUntil && !s.leaves:
			serving = append(serving, s)
		}
	}
	renewing.add(t.visits(), 1)
	t.admit(serving, renewing)
	if t.Flapping {
		for _, s := range serving {
			n := s.streams.total()
			s.accepted, t.proxy.accepted, t.proxy.attempts = s.accepted+n, t.proxy.accepted+n, t.proxy.attempts+n
		}
	}
	if requests := t.poisson(t.API * t.Streams * t.Demand); t.APIFails {
		t.api.shed += requests
	} else {
		t.api.accepted += requests
	}
	t.scrape()
	t.apply(observe.Observation{At: t.Now(), Tick: true})
}

// admit shares out the attempts: those of some clients who have just come, and of those whose wait is over.
func (t *Tier) admit(serving []*Server, trying crowd) {
	trying.add(t.take(&t.waiting, 1/t.Delay), 1)
	t.proxy.attempts, t.queued = t.proxy.attempts+trying.total(), 0
	if len(serving) == 0 {
		t.proxy.shed += trying.total()
	}
	for i, s := range serving {
		share := t.take(&trying, 1/float64(len(serving)-i))
		attempts := share.total()
		s.lingering -= math.Ceil(s.lingering / 3)
		if t.Overloaded { // A third are answered, all of them too late.
			late := math.Round(attempts / 3)
			s.accepted, s.lingering = s.accepted+late, s.lingering+late
			t.queued, t.proxy.hungUp = t.queued+3*attempts, t.proxy.hungUp+attempts
			t.waiting.add(share, 1)
			continue
		}
		admitted := attempts
		if t.AcceptRate > 0 {
			admitted = min(attempts, math.Floor(t.AcceptRate+t.rng.Float64()))
		}
		s.streams.add(t.takeExactly(&share, admitted), 1)
		t.opened(s, admitted)
		t.waiting.add(share, 1)
		s.accepted, s.shed = s.accepted+admitted, s.shed+attempts-admitted
		t.proxy.accepted, t.proxy.shed = t.proxy.accepted+admitted, t.proxy.shed+attempts-admitted
	}
	t.waiting.add(trying, 1)
}
