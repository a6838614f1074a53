// Package incident measures a storm from its observations: how large the system was, how long it was down, how
// fast it admitted streams, and how each kind of client retried. Package plan turns that into a simulation.
//
// Times are seconds: since the Unix epoch in a [Recorder], and since the storm's onset everywhere else.
package incident

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// lookBack is the calm before a storm that is kept, and longestStorm the most that is kept of the storm.
	lookBack     = 15 * 60.0
	longestStorm = 3 * 3600.0
	// Past maxEvents, a probe's events are kept for half as many clients.
	maxEvents = 1_000_000
)

// layer is where figures come from. The lowest that was read is used, as layers see the same streams.
type layer int

const (
	serverLayer layer = iota
	proxyLayer
	tapLayer
	fleetLayer
)

// counts are an instance's figures at one moment. The counters never fall, also across a restart.
type counts struct{ open, pending, accepted, shed, abandoned float64 }

type sample struct {
	at float64
	counts
	// started is when the process began, and limit its cap. Each is 0 when unknown.
	started, limit  float64
	upstreams       int
	down, restarted bool
}

// instance is one server, proxy or probe that counts open streams.
type instance struct {
	layer   layer
	every   float64
	samples []sample
	// latest is the newest sample that it answered.
	latest                    sample
	accepted, shed, abandoned counter
}

// counter adds up series that restart from zero.
type counter struct {
	exported bool
	total    float64
	last     observe.Counters
}

// take reports whether a series fell far enough to have been reset.
func (c *counter) take(series observe.Counters, restarted bool) (reset bool) {
	if series == nil {
		return false
	}
	for name, value := range series {
		last := c.last[name]
		if fell := value < last/2; restarted || fell {
			last, reset = 0, reset || fell
		}
		c.total += max(value-last, 0)
	}
	c.exported, c.last = true, series
	return reset
}

// event is something that happened to one client.
type event struct {
	at     float64
	client uint64
	cohort *string
	kind   observe.EventKind
	// outcome, status and took describe the answer.
	outcome   observe.Outcome
	status    int
	took      float64
	abandoned bool
	// retryAfter and hint are the waits that the server asked for.
	retryAfter, hint float64
}

// probe is the events of every probe of one kind.
type probe struct {
	events []event
	// One client in oneIn is kept.
	oneIn     uint64
	cohorts   map[uint64]*string
	ambiguous bool
}

// tick is what the fold made of one moment.
type tick struct {
	at      float64
	missing *view.Range
	// margin is the most missing clients that the fold takes for none.
	margin int64
	gone   int
	groups []view.Group
}

// storm is one that the fold saw. recovered is 0 until it is over.
type storm struct {
	number           int
	onset, recovered float64
}

// Recorder keeps what a run observed around each of its storms.
type Recorder struct {
	// instances is in the order that they were first read, so that sums do not depend on a map's.
	instances []*instance
	named     map[[2]string]*instance
	probes    map[observe.ProbeKind]*probe
	names     map[string]*string
	// clocks has the time at which each probe's own clock began.
	clocks map[[2]string]float64
	ticks  []tick
	storms []storm
	// pruned is when what lies far from any storm was last dropped.
	pruned float64
}

// NewRecorder returns one that has seen nothing.
func NewRecorder() *Recorder {
	return &Recorder{
		named: map[[2]string]*instance{}, probes: map[observe.ProbeKind]*probe{}, names: map[string]*string{}, clocks: map[[2]string]float64{},
	}
}

func unix(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func duration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1000)) * time.Millisecond
}

// Observe takes one observation. It keeps none of a page's lists.
func (r *Recorder) Observe(o observe.Observation) {
	at := unix(o.At)
	switch {
	case o.Reading != nil:
		r.read([2]string{o.Source, o.Reading.Instance}, at, o.Reading)
	case o.Probe != nil:
		r.probed(o.Source, at, o.Probe)
	case o.Contact != nil && (o.Contact.State == observe.ContactDown || o.Contact.State == observe.ContactRemoved):
		r.read([2]string{o.Source}, at, &observe.Reading{Removed: true})
	}
}

// Tick takes the fold's snapshot, for its storms and its count of missing clients.
func (r *Recorder) Tick(s *view.Snapshot) {
	now := unix(s.Time)
	r.ticks = append(r.ticks, tick{at: now, missing: s.Streams.Missing, margin: s.Streams.Margin, gone: s.Clients.Gone, groups: s.Groups})
	if s.Storm != nil {
		latest := storm{number: s.Storm.Number, onset: unix(s.Storm.Onset)}
		if s.Storm.Recovered != nil {
			latest.recovered = latest.onset + s.Storm.Recovered.Seconds()
		}
		r.storms = append(slices.DeleteFunc(r.storms, func(known storm) bool { return known.number == latest.number }), latest)
	}
	if now-r.pruned > lookBack {
		r.prune(now)
	}
}

func (r *Recorder) read(key [2]string, at float64, reading *observe.Reading) {
	in := r.named[key]
	if reading.Down != "" || reading.Removed {
		if in != nil {
			in.samples = append(in.samples, sample{at: at, down: true})
		}
		return
	}
	if reading.Active == nil {
		return
	}
	if in == nil {
		in = &instance{}
		r.named[key], r.instances = in, append(r.instances, in)
	}
	if in.every = cmp.Or(reading.Every.Seconds(), in.every); reading.Proxy {
		in.layer = proxyLayer
	}
	in.take(at, reading)
}

func (in *instance) take(at float64, reading *observe.Reading) {
	const wobble = 2 // some servers work out their start time anew for each reading
	s := sample{at: at, counts: counts{open: float64(*reading.Active)}, upstreams: len(reading.Upstreams)}
	if !reading.Started.IsZero() {
		s.started = unix(reading.Started)
		s.restarted = in.latest.at > 0 && s.started > in.latest.at-wobble && s.started > in.latest.started+wobble
	}
	if reading.Cap != nil {
		s.limit = float64(*reading.Cap)
	}
	if reading.Pending != nil {
		s.pending = float64(*reading.Pending)
	}
	s.restarted = in.accepted.take(reading.Accepted, s.restarted) || s.restarted
	in.shed.take(reading.Shed, s.restarted)
	in.abandoned.take(reading.Abandoned, s.restarted)
	s.accepted, s.shed, s.abandoned = in.accepted.total, in.shed.total, in.abandoned.total
	in.samples, in.latest = append(in.samples, s), s
}

func (r *Recorder) probed(source string, at float64, page *observe.ProbePage) {
	// A log's times are those of the wall clock. Any other probe has a clock of its own.
	zero := 0.0
	if page.Kind != observe.ProbeLog {
		// It is placed once, or the round trips of two pages could put a client's events out of order.
		clock := [2]string{source, page.Epoch}
		r.clocks[clock] = cmp.Or(r.clocks[clock], at-page.Now.Seconds())
		zero = r.clocks[clock]
		r.count(source, at, page)
	}
	p := r.probes[page.Kind]
	if p == nil {
		p = &probe{oneIn: 1, cohorts: map[uint64]*string{}}
		r.probes[page.Kind] = p
	}
	p.ambiguous = page.Ambiguous != ""
	for _, c := range page.Clients {
		if client := hash(source, c.ID); client%p.oneIn == 0 {
			p.cohorts[client] = r.name(c.Cohort)
		}
	}
	for _, e := range page.Events {
		switch client := hash(source, e.Client); {
		case e.Kind == observe.EventForget:
			delete(p.cohorts, client)
		case client%p.oneIn == 0 && e.Kind != observe.EventLogin && e.Outcome != observe.Local:
			p.events = append(p.events, event{
				at: zero + e.At.Seconds(), client: client, cohort: cmp.Or(p.cohorts[client], r.name("")), kind: e.Kind,
				outcome: e.Outcome, status: e.Status, took: e.Took.Seconds(), abandoned: e.Abandoned,
				retryAfter: e.RetryAfter.Seconds(), hint: e.RetryHint.Seconds(),
			})
		}
	}
	if len(p.events) > maxEvents {
		p.oneIn *= 2
		p.events = slices.DeleteFunc(p.events, func(e event) bool { return e.client%p.oneIn != 0 })
	}
}

// count takes a tap's or a fleet's own totals as those of one instance.
func (r *Recorder) count(source string, at float64, page *observe.ProbePage) {
	key := [2]string{source}
	r.read(key, at, &observe.Reading{
		Active: &page.Streams, Pending: page.Pending,
		Accepted: observe.Counters{page.Epoch: float64(page.Accepted)}, Shed: observe.Counters{page.Epoch: float64(page.Shed)},
	})
	if r.named[key].layer = fleetLayer; page.Kind == observe.ProbeTap {
		r.named[key].layer = tapLayer
	}
}

// name keeps one copy of each cohort's name.
func (r *Recorder) name(cohort string) *string {
	if r.names[cohort] == nil {
		r.names[cohort] = &cohort
	}
	return r.names[cohort]
}

// hash is the same in every run, so that one recording gives one plan. Its low bits choose the sample.
func hash(source, client string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(source + "\x00" + client))
	sum := h.Sum64()
	return sum ^ sum>>32
}

// prune drops what is too old to matter to a storm yet to come, and lies near none that has been.
func (r *Recorder) prune(now float64) {
	r.pruned = now
	far := func(at float64) bool {
		near := func(s storm) bool { return at >= s.onset-lookBack && at <= s.end()+lookBack }
		return at < now-2*lookBack && !slices.ContainsFunc(r.storms, near)
	}
	r.ticks = slices.DeleteFunc(r.ticks, func(t tick) bool { return far(t.at) })
	for _, in := range r.instances {
		in.samples = slices.DeleteFunc(in.samples, func(s sample) bool { return far(s.at) })
	}
	for _, p := range r.probes {
		p.events = slices.DeleteFunc(p.events, func(e event) bool { return far(e.at) })
	}
}

// end is the latest time that belongs to the storm. The last few clients can come well after the fold calls it over.
func (s storm) end() float64 {
	if s.recovered == 0 {
		return s.onset + longestStorm
	}
	return min(s.recovered+max(60, (s.recovered-s.onset)/2), s.onset+longestStorm)
}
