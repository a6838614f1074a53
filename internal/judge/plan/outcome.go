package plan

import (
	"context"
	"math"
	"slices"
	"time"

	"stormwatch/internal/traffic/simulator"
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
)

// Outcome is how one simulation went, from the start of the event.
type Outcome struct {
	// Recovers is set when every client came back, and Recover is then when the last one did.
	Recovers bool     `json:"recovers"`
	Recover  *Seconds `json:"recover_seconds"`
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
	outcome     Outcome

	// window holds the total of attempts at each of the last second's samples.
	window        [time.Second / sampleEvery]int64
	samples, step int
}

// simulate plays the question at its own size, for about maxRequests at most.
func (q *Question) simulate(ctx context.Context, maxRequests int64) Outcome {
	t := &trial{ctx: ctx, maxRequests: maxRequests, step: 1, world: simulator.New(simulator.Config{
		Server: q.server(), Instances: q.Instances, NetworkDelay: q.NetworkDelay, Seed: q.Seed,
		Cohorts: []simulator.Cohort{{Name: "sdk", Clients: q.Clients, Profile: q.Profile}},
	})}
	q.play(t)
	stalled := t.settle(q.Clients)
	totals := t.world.Totals()
	o := t.outcome
	o.Attempts, o.Stranded, o.Retrying = totals.Attempts, totals.Gone, q.Clients-totals.Streams-totals.Gone
	o.SimulatedClients, o.length, o.requests = q.Clients, t.world.Now(), totals.Requests
	if o.Recovers = totals.Streams == q.Clients; o.Recovers {
		o.Recover = new(toSeconds(totals.LastOpened))
	}
	o.Unfinished = o.Retrying > 0 && !stalled
	return o
}

// play takes the steps that [Question.steps] writes.
func (q *Question) play(t *trial) {
	instances := t.world.Instances()
	if q.Event == ZoneLoss {
		for i := 0; i < len(instances); i += q.Zones {
			instances[i].Stop()
		}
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

func (t *trial) over() bool { return t.ctx.Err() != nil || t.world.Totals().Requests > t.maxRequests }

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
func (t *trial) settle(clients int) (stalled bool) {
	began := t.world.Now()
	atGain, gained, backlog := t.world.Totals(), began, t.world.Backlog()
	for now := began; now-began < horizon && !t.over(); now = t.world.Now() {
		totals := t.world.Totals()
		away := clients - totals.Streams - totals.Gone
		switch {
		case away == 0:
			return false
		case totals.Streams > atGain.Streams || totals.Gone > atGain.Gone:
			atGain, gained, backlog = totals, now, 0
		case backlog == 0 && now-gained >= stallTime/2:
			backlog = t.world.Backlog() + 1
		case now-gained < stallTime || totals.Requests-atGain.Requests < int64(stallRequests*away):
		case t.world.Backlog()+1 < backlog:
			atGain, gained, backlog = totals, now, 0
		default:
			return true
		}
		t.run(time.Second)
	}
	return false
}
