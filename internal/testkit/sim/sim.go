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

	"stormwatch/model"
)

// Start is when every simulation begins.
var Start = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)

// Delay draws the wait after n failed attempts.
type Delay func(r *rand.Rand, n int) model.Millis

// Fixed always waits the same.
func Fixed(wait model.Millis) Delay { return func(*rand.Rand, int) model.Millis { return wait } }

// Jittered draws from the share low of a doubling window, up to all of it.
func Jittered(base model.Millis, low float64) Delay {
	return func(r *rand.Rand, n int) model.Millis {
		return model.Millis(float64(min(base<<min(n, 20), 30_000)) * (low + (1-low)*r.Float64()))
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
	IdleTimeout model.Millis
	// Probe is the kind that reports; empty for none. Attempts run up to Queueing late.
	Probe    model.ProbeKind
	Queueing model.Millis
	Interval model.Millis

	// Active, Accepted and Shed are the truth.
	Active, Accepted, Shed int64

	apply       func(model.Observation)
	rand        *rand.Rand
	clients     []*client
	now, outage model.Millis
	version     int
	events      []model.ClientEvent
	reported    bool
}

type client struct {
	*Cohort
	report, sent    model.ClientReport
	planned, due    model.Millis
	opened          model.Millis
	failures, holds int
}

// New returns a world whose clients connect during its first second.
func New(seed uint64, apply func(model.Observation), cohorts ...Cohort) *World {
	w := &World{Probe: model.ProbeFleet, Interval: 250, apply: apply, rand: rand.New(rand.NewPCG(seed, 1)), version: 1}
	for i := range cohorts {
		for n := range cohorts[i].Clients {
			report := model.ClientReport{ID: fmt.Sprintf("%s-%d", cohorts[i].Name, n), Cohort: cohorts[i].Name, Transport: model.Waiting}
			w.clients = append(w.clients, &client{Cohort: &cohorts[i], report: report, due: 1 + model.Millis(w.rand.IntN(1000))})
		}
	}
	return w
}

// Now is the simulated time.
func (w *World) Now() time.Time { return Start.Add(w.now.Duration()) }

// Run lets time pass, with a reading and a tick at each interval.
func (w *World) Run(d time.Duration) {
	if w.now == 0 {
		w.read()
	}
	for end := w.now + model.ToMillis(d); w.now < end; {
		w.now += w.Interval
		for due := w.due(); len(due) > 0; due = w.due() {
			for _, c := range due {
				if c.report.Transport == model.Streaming {
					w.cut(c, c.due)
				} else {
					w.attempt(c)
				}
			}
		}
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
func (w *World) Crash(share model.Share) (cut int) {
	want := share.Of(int(w.Active))
	for _, c := range w.clients {
		if c.report.Transport == model.Streaming && cut < want {
			w.cut(c, w.now+1)
			cut++
		}
	}
	return cut
}

// Drop cuts every stream, as an action.
func (w *World) Drop() {
	w.acted(model.Action{Kind: model.ActionDrop, Fraction: new(model.Share(1))}, w.Crash(1))
}

// Outage cuts every stream and answers 503 for a time.
func (w *World) Outage(d time.Duration) {
	w.outage = w.now + model.ToMillis(d)
	w.acted(model.Action{Kind: model.ActionOutage, Status: 503, For: model.Duration(d)}, w.Crash(1))
}

// Publish makes a new version.
func (w *World) Publish() {
	w.version++
	for _, c := range w.clients {
		if c.report.Transport == model.Streaming && !c.SkipsDeltas {
			c.holds = w.version
		}
	}
	w.acted(model.Action{Kind: model.ActionPublish}, int(w.Active))
}

func (w *World) acted(a model.Action, affected int) {
	w.apply(model.Observation{At: w.Now(), Acted: &model.Acted{Action: a, Target: "server", Affected: affected}})
}

func (w *World) cut(c *client, at model.Millis) {
	w.Active--
	lifetime := at - c.opened
	w.events = append(w.events, model.ClientEvent{
		Kind: model.EventEnd, Client: c.report.ID, At: at, Outcome: model.Reset, Cursor: strconv.Itoa(c.holds), Lifetime: lifetime,
	})
	if !c.NeverResets {
		c.failures = 0
	}
	w.wait(c, at, 0)
}

func (w *World) wait(c *client, from, asked model.Millis) {
	if asked == 0 || c.IgnoresRetryAfter {
		asked = c.Delay(w.rand, c.failures)
	}
	c.failures++
	c.planned, c.report.Transport = from+asked, model.Waiting
	c.due = c.planned + model.Millis(w.rand.Int64N(int64(w.Queueing)+1)) + 1
}

func (w *World) attempt(c *client) {
	e := model.ClientEvent{Kind: model.EventAttempt, Client: c.report.ID, At: c.due, Outcome: model.Accepted, Status: 200}
	if w.Probe == model.ProbeFleet {
		e.Planned = c.planned
	}
	if c.holds != 0 && !c.ForgetsCursor {
		e.Cursor = strconv.Itoa(c.holds)
	}
	c.report.Attempts++
	if e.At >= w.outage && (w.Cap == 0 || w.Active < int64(w.Cap)) {
		w.Active, w.Accepted = w.Active+1, w.Accepted+1
		c.report.Transport, c.holds, c.opened, c.due = model.Streaming, w.version, e.At, 0
		if w.IdleTimeout > 0 {
			c.due = e.At + w.IdleTimeout
		}
	} else {
		w.Shed++
		e.Outcome, e.Status = model.Shed, 503
		if w.RetryAfter != nil {
			e.RetryAfter = w.RetryAfter(w.rand, 0)
		}
		if w.wait(c, e.At, e.RetryAfter); c.StopsOnRefusal {
			c.report.Transport, c.due = model.Gone, 0
		}
	}
	w.events = append(w.events, e)
}

func (w *World) read() {
	at, up := w.Now(), &model.Contact{State: model.ContactUp, Every: w.Interval}
	reading := &model.Reading{
		Active: new(w.Active), Version: strconv.Itoa(w.version), Started: Start.Add(-time.Hour),
		Accepted: model.Counters{"accepted": float64(w.Accepted)}, Shed: model.Counters{"shed": float64(w.Shed)},
	}
	if w.Cap > 0 {
		reading.Cap = new(int64(w.Cap))
	}
	w.apply(model.Observation{At: at, Source: "server", Reading: reading})
	w.apply(model.Observation{At: at, Source: "server", Contact: up})
	if w.Probe != "" {
		w.apply(model.Observation{At: at, Source: "probe", Probe: w.page()})
		w.apply(model.Observation{At: at, Source: "probe", Contact: up})
	}
	w.events = nil
	w.apply(model.Observation{At: at, Tick: true})
}

func (w *World) page() *model.ProbePage {
	page := &model.ProbePage{
		Kind: w.Probe, Epoch: "sim", Now: w.now, Full: !w.reported, Events: w.events,
		Streams: w.Active, Accepted: w.Accepted, Shed: w.Shed,
	}
	w.reported = true
	for _, c := range w.clients {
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
