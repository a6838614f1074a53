package plan

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"stormwatch/internal/judge/plan/incident"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model/observe"
)

const (
	sampleEvery = 100 * time.Millisecond
	// A run is followed for this long at most.
	horizon = 12 * time.Hour
	// It has stalled after this long with no gain, in which each client that is away has tried stallRequests times.
	stallTime     = 5 * time.Minute
	stallRequests = 10
	// A series that grows past this many points is thinned by half.
	seriesPoints = 2048
	// Among visitors, a few newcomers are always on their way in. A storm is over when no more than this share are.
	alwaysArriving = 0.005
)

// Outcome is how one simulation went, from the start of the event.
type Outcome struct {
	// Recovers is set when every client came back, and Recover is then when the last one did. Where visitors come
	// and go, it is when 95% had.
	Recovers bool     `json:"recovers"`
	Recover  *Seconds `json:"recover_seconds"`
	// Settled is Recover for the clients that did not give up. It is nil if some were still trying at the end.
	Settled *Seconds `json:"settled_seconds"`
	// Attempts counts those for a stream, until it recovered or was seen not to.
	Attempts     int64 `json:"attempts"`
	PeakArrivals int64 `json:"peak_arrivals_per_second"`
	// Stranded counts the clients that gave up, and Retrying those still trying at the end.
	Stranded int `json:"stranded"`
	Retrying int `json:"retrying"`
	// SimulatedClients is below the number asked for when the figures are scaled up from a smaller run.
	SimulatedClients int `json:"simulated_clients"`
	// Rough is set when that run was too small for its buckets to be in proportion.
	Rough bool `json:"rough,omitempty"`
	// Unfinished is set when the run reached its bound while it was still gaining, and so might have recovered later.
	Unfinished bool `json:"unfinished,omitempty"`

	// length is how long it was followed, and streams and arrivals lie evenly over that.
	length time.Duration
	// requests counts polls and HEADs beside the attempts. It is what the run cost.
	requests          int64
	streams, arrivals []float64
	// lastStreams were open at the end.
	lastStreams float64
	// unserved counts the attempts that reached no instance.
	unserved int64
	seed     uint64
	// exhausted is set if it ended for want of requests.
	exhausted bool
}

// streamsAt is how many were open at a time.
func (o *Outcome) streamsAt(at time.Duration) float64 {
	if at >= o.length || len(o.streams) == 0 {
		return o.lastStreams
	}
	return o.streams[int(float64(len(o.streams))*float64(at)/float64(o.length))]
}

// secondsOut is how long each of so many clients had no stream, on average.
func (o *Outcome) secondsOut(clients int) (seconds float64) {
	for _, open := range o.streams {
		seconds += (1 - open/float64(clients)) * o.length.Seconds() / float64(len(o.streams))
	}
	return seconds
}

// settled is for sorting: what never settles comes last.
func (o *Outcome) settled() float64 {
	if o.Settled == nil {
		return math.Inf(1)
	}
	return float64(*o.Settled)
}

// time is for sorting: what never recovers comes last.
func (o *Outcome) time() float64 {
	if !o.Recovers {
		return math.Inf(1)
	}
	return float64(*o.Recover)
}

// cost weighs time against load: ten times the attempts are as bad as 40% more time.
func (o *Outcome) cost() float64 { return max(o.time(), 0.1) * math.Pow(float64(o.Attempts+1), 0.15) }

// improvesOn reports whether it is 3% quicker, or saves a quarter of the attempts for half as long again at most.
func (o *Outcome) improvesOn(today Outcome) bool {
	return o.Recovers && (o.time() <= 0.97*today.time() || (4*o.Attempts <= 3*today.Attempts && o.time() <= 1.5*today.time()))
}

// trial is one simulation under way.
type trial struct {
	ctx   context.Context
	world *simulator.World
	// maxRequests ends it unfinished.
	maxRequests int64
	followFor   time.Duration
	outcome     Outcome
	// mostBack has the totals of the moment at which 95% were back, and mostBackAt its time. Only visitors have one.
	mostBack   *simulator.Totals
	mostBackAt time.Duration

	// window holds the total of attempts at each of the last second's samples.
	window        [time.Second / sampleEvery]int64
	samples, step int
}

// simulate plays the question at its own size, for about maxRequests at most.
func (q *Question) simulate(ctx context.Context, maxRequests int64) Outcome {
	t := &trial{ctx: ctx, maxRequests: maxRequests, followFor: cmp.Or(q.followFor, math.MaxInt64), step: 1, world: simulator.New(simulator.Config{
		Server: q.server(), Instances: q.Instances, NetworkDelay: q.NetworkDelay, Seed: q.Seed,
		WhileDown: q.WhileDown, Cohorts: q.simulatedCohorts(),
	})}
	q.play(t)
	settled, stalled := t.settle(q)
	totals := t.world.Totals()
	o := t.outcome
	o.seed = q.Seed
	counted, took := totals, totals.LastOpened
	if settled && t.mostBack != nil {
		counted, took = *t.mostBack, t.mostBackAt
	}
	o.Attempts, o.unserved, o.Stranded, o.lastStreams = counted.Attempts, counted.Unserved, totals.Stranded, float64(totals.Streams)
	o.SimulatedClients, o.length, o.requests = q.Clients, t.world.Now(), totals.Requests
	if settled {
		o.Settled = new(toSeconds(took))
	} else {
		o.Retrying = q.Clients - totals.Streams - totals.Gone
	}
	if o.Recovers = settled && o.Stranded == 0; o.Recovers {
		o.Recover = o.Settled
	}
	o.Unfinished = !settled && !stalled
	o.exhausted = o.Unfinished && totals.Requests > maxRequests
	return o
}

// play takes the steps that [Question.steps] writes.
func (q *Question) play(t *trial) {
	instances := t.world.Instances()
	switch q.Event {
	case ZoneLoss:
		for i := 0; i < len(instances); i += q.Zones {
			instances[i].Stop()
		}
		return
	case Drop:
		_, _ = t.world.Act(observe.Action{Kind: observe.ActionDrop, Fraction: &q.Dropped}) // a world takes any drop
		return
	}
	batch := len(instances)
	if q.Event == Deploy {
		batch = 1
	}
	for group := range slices.Chunk(instances, batch) {
		if q.Drain > 0 {
			group[0].Drain(q.Drain)
			t.run(q.Drain)
		}
		for _, in := range group {
			in.Stop()
		}
		t.run(q.Down)
		for _, in := range group {
			in.Restart()
		}
	}
}

func (t *trial) over() bool {
	return t.ctx.Err() != nil || t.world.Totals().Requests > t.maxRequests || t.world.Now() >= t.followFor
}

func (t *trial) run(d time.Duration) {
	for end := t.world.Now() + d; t.world.Now() < end && !t.over(); {
		next := time.Duration(t.samples+1) * sampleEvery
		if t.world.Run(t.ctx, min(end, next)-t.world.Now()); t.world.Now() >= next {
			t.sample()
		}
	}
}

func (t *trial) sample() {
	totals, o := t.world.Totals(), &t.outcome
	oldest := &t.window[t.samples%len(t.window)]
	arrivals := totals.Attempts - *oldest
	*oldest, o.PeakArrivals = totals.Attempts, max(o.PeakArrivals, arrivals)
	if t.samples%t.step == 0 {
		if len(o.streams) == seriesPoints {
			o.streams, o.arrivals, t.step = halve(o.streams, math.Min), halve(o.arrivals, math.Max), 2*t.step
		}
		o.streams, o.arrivals = append(o.streams, math.Inf(1)), append(o.arrivals, 0)
	}
	last := len(o.streams) - 1
	o.streams[last], o.arrivals[last] = min(o.streams[last], float64(totals.Streams)), max(o.arrivals[last], float64(arrivals))
	t.samples++
}

func halve(series []float64, keep func(a, b float64) float64) []float64 {
	for i := range len(series) / 2 {
		series[i] = keep(series[2*i], series[2*i+1])
	}
	return series[:len(series)/2]
}

// settle runs until nobody is trying any more, or trying gains nothing. A queue that shrinks is a gain.
func (t *trial) settle(q *Question) (settled, stalled bool) {
	visitors, step := q.hasVisitors(), time.Second
	if visitors { // whose attempts never end, so that the moment matters
		step = sampleEvery
	}
	began := t.world.Now()
	atGain, gained, backlog := t.world.Totals(), began, t.world.Backlog()
	for now := began; now-began < horizon && !t.over(); now = t.world.Now() {
		totals := t.world.Totals()
		away := q.Clients - totals.Streams - totals.Gone
		if visitors && t.mostBack == nil && float64(away) <= (1-incident.MostAreBack)*max(q.displaced()-float64(totals.Gone), 0) {
			t.mostBack, t.mostBackAt = &totals, now
		}
		switch {
		case away == 0, t.mostBack != nil && float64(away) <= alwaysArriving*float64(q.Clients):
			return true, false
		case totals.Streams > atGain.Streams || totals.Gone > atGain.Gone:
			atGain, gained, backlog = totals, now, 0
		case backlog == 0 && now-gained >= stallTime/2:
			backlog = t.world.Backlog() + 1
		case now-gained < stallTime || totals.Requests-atGain.Requests < int64(stallRequests*away):
		case t.world.Backlog()+1 < backlog:
			atGain, gained, backlog = totals, now, 0
		default:
			return false, true
		}
		t.run(step)
	}
	return false, false
}
