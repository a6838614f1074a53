// Package sim plays storms in simulated time, and reports them as a server and a probe would. It knows
// the true figures, for tests to compare the fold's with.
package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// Start is when every simulation begins.
var Start = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)

// Delay draws the wait after n failed attempts.
type Delay func(r *rand.Rand, n int) observe.Millis

// Fixed always waits the same.
func Fixed(wait observe.Millis) Delay { return func(*rand.Rand, int) observe.Millis { return wait } }

// Jittered draws from the share low of a doubling window, up to all of it.
func Jittered(base observe.Millis, low float64) Delay {
	backoff := policy.Backoff{Base: base.Duration(), Multiplier: 2, Ceiling: 30 * time.Second, Jitter: policy.JitterFull}
	return func(r *rand.Rand, n int) observe.Millis {
		return observe.Millis(backoff.Delay(n, 0, low+(1-low)*r.Float64()).Milliseconds())
	}
}

// Cohort is a set of clients and their habits. With no flag set they behave well.
type Cohort struct {
	Name    string
	Clients int
	Delay   Delay

	IgnoresRetryAfter, StopsOnRefusal, ForgetsCursor, NeverResets, SkipsDeltas bool
}

// World is one server and its clients. Its exported fields may change between calls of Run.
type World struct {
	Cap        int
	RetryAfter Delay
	// IdleTimeout ends every stream at this age.
	IdleTimeout observe.Millis
	// Age draws the age at which the server ends each stream cleanly.
	Age Delay
	// Stay is the mean length of a visit; 0 is for ever.
	Stay observe.Millis
	// PrivateFeeds gives each client event ids of its own, and the server no version.
	PrivateFeeds bool
	// Unscraped leaves the probe as the only source.
	Unscraped bool
	// Probe is the kind that reports; empty for none. Attempts run up to Queueing late.
	Probe    observe.ProbeKind
	Queueing observe.Millis
	Interval observe.Millis

	// Active, Accepted and Shed are the truth.
	Active, Accepted, Shed int64

	apply          func(observe.Observation)
	rand           *rand.Rand
	rng            policy.RNG
	clients        []*client
	now, outage    observe.Millis
	version        int
	events         []observe.ClientEvent
	reported       bool
	visitors, left int64
}

type client struct {
	*Cohort
	report, sent observe.ClientReport
	planned, due observe.Millis
	opened       observe.Millis
	holds        int
	profile      *policy.Profile
	retry        policy.State
	lastSeen     observe.Millis
	// newcomer is set for a visitor that came later, and closed once it has closed its page.
	newcomer, closed bool
}

// New returns a world whose clients connect during its first second.
func New(seed uint64, apply func(observe.Observation), cohorts ...Cohort) *World {
	w := &World{Probe: observe.ProbeFleet, Interval: 250, apply: apply, rand: rand.New(rand.NewPCG(seed, 1)), version: 1}
	for i := range cohorts {
		profile := w.profileOf(&cohorts[i])
		for n := range cohorts[i].Clients {
			report := observe.ClientReport{ID: fmt.Sprintf("%s-%d", cohorts[i].Name, n), Cohort: cohorts[i].Name, Transport: observe.Waiting}
			w.clients = append(w.clients, &client{Cohort: &cohorts[i], profile: profile, report: report, due: 1 + observe.Millis(w.rand.IntN(1000))})
		}
	}
	return w
}

func (w *World) profileOf(c *Cohort) *policy.Profile {
	p := &policy.Profile{
		Schedule: func(n int) time.Duration { return c.Delay(w.rand, n).Duration() },
		RetryOn:  policy.Statuses{All: !c.StopsOnRefusal}, HonoursRetryAfter: !c.IgnoresRetryAfter,
	}
	if c.NeverResets {
		p.ResetAfter = policy.Never
	}
	return p
}

// Now is the simulated time.
func (w *World) Now() time.Time { return Start.Add(w.now.Duration()) }

// Run lets time pass, with a reading and a tick at each interval.
func (w *World) Run(d time.Duration) {
	if w.now == 0 {
		w.read()
	}
	for end := w.now + observe.ToMillis(d); w.now < end; {
		w.now += w.Interval
		for due := w.due(); len(due) > 0; due = w.due() {
			for _, c := range due {
				if c.report.Transport == observe.Streaming {
					w.cut(c, c.due, w.Age != nil)
				} else {
					w.attempt(c)
				}
			}
		}
		w.visit()
		w.read()
	}
}

func (w *World) due() (due []*client) {
	for _, c := range w.clients {
		if c.due != 0 && c.due <= w.now {
			due = append(due, c)
		}
	}
	slices.SortStableFunc(due, func(a, b *client) int { return cmp.Compare(a.due, b.due) })
	return due
}

// Crash cuts a share of the streams, and tells nobody.
func (w *World) Crash(share observe.Share) (cut int) {
	want := share.Of(int(w.Active))
	for _, c := range w.clients {
		if c.report.Transport == observe.Streaming && cut < want {
			w.cut(c, w.now+1, false)
			cut++
		}
	}
	return cut
}

// Drop cuts every stream, as an action.
func (w *World) Drop() {
	w.acted(observe.Action{Kind: observe.ActionDrop, Fraction: new(observe.Share(1))}, w.Crash(1))
}

// Outage cuts every stream and answers 503 for a time.
func (w *World) Outage(d time.Duration) {
	w.outage = w.now + observe.ToMillis(d)
	w.acted(observe.Action{Kind: observe.ActionOutage, Status: 503, For: observe.Duration(d)}, w.Crash(1))
}

// Publish makes a new version.
func (w *World) Publish() {
	w.version++
	for _, c := range w.clients {
		if c.report.Transport == observe.Streaming && !c.SkipsDeltas && !w.PrivateFeeds {
			c.holds = w.version
		}
	}
	w.acted(observe.Action{Kind: observe.ActionPublish}, int(w.Active))
}

func (w *World) acted(a observe.Action, affected int) {
	w.apply(observe.Observation{At: w.Now(), Acted: &observe.Acted{Action: a, Target: "server", Affected: affected}})
}

func (w *World) cut(c *client, at observe.Millis, cleanly bool) {
	w.Active--
	lifetime, how := at-c.opened, observe.Reset
	if cleanly {
		how = observe.Closed
	}
	w.events = append(w.events, observe.ClientEvent{
		Kind: observe.EventEnd, Client: c.report.ID, At: at, Outcome: how, Cursor: strconv.Itoa(c.holds), Lifetime: lifetime,
	})
	w.decide(c, policy.Event{Kind: policy.Ended, Outcome: how, Lifetime: lifetime.Duration()}, at)
}

func (w *World) decide(c *client, e policy.Event, at observe.Millis) {
	next := c.profile.Next(&c.retry, e, at.Duration(), &w.rng)
	if c.lastSeen = at; next.Step == policy.GiveUp {
		c.report.Transport, c.due = observe.Gone, 0
		return
	}
	c.planned, c.report.Transport = observe.ToMillis(next.At), observe.Waiting
	c.due = c.planned + observe.Millis(w.rand.Int64N(int64(w.Queueing)+1)) + 1
}

func (w *World) admits(at observe.Millis) bool {
	admission := policy.NewAdmission(policy.Limits{MaxStreams: w.Cap}, 0)
	_, refused := admission.Admit(int(w.Active), at.Duration())
	return refused == ""
}

func (w *World) attempt(c *client) {
	e := observe.ClientEvent{Kind: observe.EventAttempt, Client: c.report.ID, At: c.due, Outcome: observe.Accepted, Status: 200}
	if w.Probe == observe.ProbeFleet {
		e.Planned = c.planned
	}
	if c.holds != 0 && !c.ForgetsCursor {
		e.Cursor = strconv.Itoa(c.holds)
	}
	c.report.Attempts++
	if e.At >= w.outage && w.admits(e.At) {
		w.Active, w.Accepted = w.Active+1, w.Accepted+1
		c.report.Transport, c.opened, c.due = observe.Streaming, e.At, 0
		if !w.PrivateFeeds {
			c.holds = w.version
		}
		if w.Age != nil {
			c.due = e.At + w.Age(w.rand, 0)
		}
		if w.IdleTimeout > 0 {
			c.due = e.At + w.IdleTimeout
		}
	} else {
		w.Shed++
		e.Outcome, e.Status = observe.Shed, 503
		if w.RetryAfter != nil {
			e.RetryAfter = w.RetryAfter(w.rand, 0)
		}
		w.decide(c, policy.Event{Kind: policy.Refused, Outcome: e.Outcome, Status: e.Status, Wait: e.RetryAfter.Duration()}, e.At)
	}
	w.events = append(w.events, e)
}

func (w *World) read() {
	at, up := w.Now(), &observe.Contact{State: observe.ContactUp, Every: w.Interval}
	reading := &observe.Reading{
		Active: new(w.Active), Version: strconv.Itoa(w.version), Started: Start.Add(-time.Hour),
		Accepted: observe.Counters{"accepted": float64(w.Accepted)}, Shed: observe.Counters{"shed": float64(w.Shed)},
	}
	if w.PrivateFeeds {
		reading.Version = ""
	}
	if w.Cap > 0 {
		reading.Cap = new(int64(w.Cap))
	}
	if !w.Unscraped {
		w.apply(observe.Observation{At: at, Source: "server", Reading: reading})
		w.apply(observe.Observation{At: at, Source: "server", Contact: up})
	}
	if w.Probe != "" {
		w.apply(observe.Observation{At: at, Source: "probe", Probe: w.page()})
		w.apply(observe.Observation{At: at, Source: "probe", Contact: up})
	}
	w.events = nil
	w.apply(observe.Observation{At: at, Tick: true})
}

func (w *World) page() *observe.ProbePage {
	page := &observe.ProbePage{
		Kind: w.Probe, Epoch: "sim", Now: w.now, Full: !w.reported, Events: w.events,
		Streams: w.Active, Accepted: w.Accepted, Shed: w.Shed, Left: new(w.left),
	}
	w.reported = true
	for _, c := range w.clients {
		if c.newcomer && c.report.Attempts == 0 {
			continue
		}
		if w.feed(c); w.PrivateFeeds {
			c.report.VersionIs = observe.VersionEventID
		}
		if c.closed && !c.report.Left && w.now-c.lastSeen > goneAfter {
			c.report.Transport = observe.Gone
		}
		if c.holds != 0 {
			c.report.Version = strconv.Itoa(c.holds)
		}
		page.Ramping = page.Ramping || c.report.Attempts == 0
		if c.report != c.sent {
			page.Clients, c.sent = append(page.Clients, c.report), c.report
		}
	}
	return page
}
