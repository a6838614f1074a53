package plan

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"stormwatch/internal/judge/plan/incident"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/server"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model/observe"
)

const (
	// A candidate is tried on a small system's clients at most, and a small system with fitSeeds seeds.
	fitSeeds = 3
	// A candidate that needs something which was not seen has to be this much nearer to what was.
	costOfUnseen = 0.03
)

// questionOf is the system as it was measured. Its rate of admissions is left to [fitAdmissions].
func questionOf(in *incident.Incident) (q Question, _ error) {
	defaults := server.DefaultConfig()
	q = Question{
		Clients: in.Clients, Instances: min(max(in.Instances, 1), simulator.MaxInstances), Zones: 3,
		Limits: in.Limits, Pacing: in.Pacing, Event: Restart, Down: in.Down, fitted: true,
	}
	q.Limits.Warmup.Rate = cmp.Or(q.Limits.Warmup.Rate, defaults.Warmup.Rate)
	q.Pacing.ShedWith, q.Pacing.RetryAfter = cmp.Or(q.Pacing.ShedWith, defaults.ShedWith), cmp.Or(q.Pacing.RetryAfter, defaults.RetryAfter)
	if in.WhileDown != nil {
		q.WhileDown = *in.WhileDown
	} else if in.AnsweredWhileDown {
		q.WhileDown = http.StatusServiceUnavailable
	}
	switch {
	case in.Total():
	case in.Removed > 0 && in.Removed < in.Instances:
		const mostZones = 26
		q.Event, q.Zones = ZoneLoss, min((in.Instances+in.Removed-1)/in.Removed, mostZones)
	default:
		q.Event, q.Dropped = Drop, observe.Share(incident.Round(float64(in.Lost)/float64(in.Clients)))
	}
	for _, seen := range in.Cohorts {
		c := Cohort{Name: seen.Name, Weight: seen.Share, Visit: in.Visit}
		err := c.useProfile(cmp.Or(seen.Profile, policy.DefaultProfile))
		for _, s := range seen.Settings {
			err = cmp.Or(err, c.set(s.Key, s.Value))
		}
		if err != nil {
			return q, err
		}
		q.Cohorts = append(q.Cohorts, c)
	}
	return q, nil
}

// candidate is one guess at how the instances let the clients back in.
type candidate struct {
	down time.Duration
	// rate is what all instances admit in a second, or 0 for no limit. With queues, the others wait and are not shed.
	rate   float64
	queues bool
	// burst is how many seconds of the rate are admitted at once. 0 is the server's default.
	burst float64
	// distance is how far its simulation is from the incident.
	distance float64
}

func (c candidate) applyTo(q Question) Question {
	switch q.Down = c.down; {
	case c.rate == 0:
	case c.queues:
		q.Limits.HandshakeTime = time.Duration(incident.Round(float64(time.Second) * float64(q.Instances) / c.rate))
	default:
		const threeFigures = 1000 // two would be too coarse, as the time to recover goes with the rate
		each := c.rate / float64(q.Instances)
		unit := math.Pow(10, math.Ceil(math.Log10(each)))
		q.Limits.AcceptRate = math.Round(each/unit*threeFigures) / (threeFigures / unit)
		if burst := int(math.Round(c.burst * each)); burst > 1 {
			q.Limits.AcceptBurst = burst
		}
	}
	return q
}

// fitAdmissions finds the time down and the limit on admissions with which the simulation is nearest to the incident.
// Neither can simply be read off: a limit admits less than its rate when attempts come in waves, and a proxy can go
// on refusing after its servers are back.
func fitAdmissions(ctx context.Context, in *incident.Incident, q Question) Question {
	var starts []candidate
	for _, down := range in.Downs() {
		starts = append(starts, candidatesAfter(in, &q, down)...)
	}
	best := nearest(ctx, in, q, starts)
	vary := func(change func(*candidate, float64), values ...float64) {
		nearby := []candidate{best}
		for _, value := range values {
			nearby = append(nearby, best)
			change(&nearby[len(nearby)-1], value)
		}
		best = nearest(ctx, in, q, nearby)
	}
	scaleRate := func(c *candidate, factor float64) { c.rate *= factor }
	if best.rate > 0 {
		vary(scaleRate, 0.5, 0.7, 0.85, 1.15, 1.4, 2)
		if !best.queues {
			vary(func(c *candidate, burst float64) { c.burst = burst }, 0, 0.5, 1, 2, 5, 15, 30)
		}
		vary(scaleRate, 0.9, 0.95, 1.05, 1.1)
	}
	return best.applyTo(q)
}

// candidatesAfter returns the kinds of limit that agree with what became of the attempts after a time down. A limit
// that sheds and one that queues can give the same curve, and call for quite other remedies.
func candidatesAfter(in *incident.Incident, q *Question, down time.Duration) (all []candidate) {
	rate, shed := in.AdmissionRate(down), in.ShedAfter(down)
	if rate > 0 && (shed || !in.Queued) {
		for _, burst := range []float64{0, 2, 15} {
			all = append(all, candidate{down: down, rate: rate, burst: burst})
		}
	}
	for _, rate := range []float64{in.FastestAdmission(), rate} {
		if in.Queued && rate > 0 {
			all = append(all, candidate{down: down, rate: rate, queues: true})
		}
	}
	if len(all) == 0 || (!in.Queued && (!shed || q.Limits.MaxStreams > 0)) {
		all = append(all, candidate{down: down})
	}
	return all
}

func nearest(ctx context.Context, in *incident.Incident, q Question, candidates []candidate) candidate {
	seeds := uint64(1)
	if q.Clients < smallSystem {
		seeds = fitSeeds
	}
	runs := sideBySide()
	for i := range candidates {
		runs.Go(func() error {
			c := &candidates[i]
			guess := c.applyTo(q)
			guess.followFor, c.distance = followFor(in), 0
			if c.down != in.Down {
				c.distance += costOfUnseen
			}
			if c.rate > 0 {
				c.distance += costOfUnseen
			}
			// Waves of clients meet only the bucket, so that any higher rate fits them too. It would make remedies look too good.
			if seen := in.AdmissionRate(c.down); !c.queues && c.rate > seen {
				c.distance += 4 * costOfUnseen * math.Log2(c.rate/seen)
			}
			for range seeds {
				c.distance += compare(in, guess.estimate(ctx, smallSystem)).distance() / float64(seeds)
				guess.Seed++
			}
			return nil
		})
	}
	_ = runs.Wait()
	return slices.MinFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) })
}

// followFor is as long as a simulation of the incident is worth following.
func followFor(in *incident.Incident) time.Duration {
	if !in.Course.Ended {
		return in.Course.Length
	}
	return 3*in.Course.Settled + time.Minute
}

// comparison is how far a simulation is from the incident. Each figure is a share of what was observed.
type comparison struct {
	// streams is the mean gap between the open streams, as a share of those that were lost.
	streams, settled, attempts, stranded float64
	// mostBack is of the time until nine in ten had returned, of those that did.
	mostBack float64
}

// comparableAttempts leaves out the simulated attempts that the sources could not have seen.
func comparableAttempts(in *incident.Incident, o Outcome) int64 {
	if in.Course.OnlyAtServers {
		return o.Attempts - o.unserved
	}
	return o.Attempts
}

// offBy is how far a simulated figure is from an observed one, less what the observation could not resolve.
func offBy(simulated, observed, resolution float64) float64 {
	return max(math.Abs(simulated-observed)-resolution, 0) / max(observed, resolution, 1)
}

func compare(in *incident.Incident, o Outcome) (c comparison) {
	const points, fewClients = 200, 0.02
	course, lost := in.Course, float64(in.Lost)
	length := course.Settled + in.Every
	if o.Settled != nil {
		length = min(max(length, o.Settled.duration()), course.Length)
	}
	for i := range points {
		at := length * time.Duration(i) / points
		// A reading says what was open at its own time. The streams may have been back at any time since the one before.
		early, late := in.Open(max(at-in.Every/2, 0)), in.Open(at+in.Every)
		c.streams += max(min(early, late)-o.streamsAt(at), o.streamsAt(at)-max(early, late), 0) / lost / points
	}
	switch {
	case course.Ended && o.Settled == nil:
		c.settled, c.mostBack = 1, 1
	case course.Ended && course.Stranded < in.Lost:
		c.settled = offBy(o.settled(), course.Settled.Seconds(), in.Every.Seconds())
		c.mostBack = offBy(mostBackAt(o.streamsAt, o.Settled.duration()), mostBackAt(in.Open, course.Settled), in.Every.Seconds())
	}
	if course.Attempts != nil {
		c.attempts = offBy(float64(comparableAttempts(in, o)), float64(*course.Attempts), fewClients*lost)
	}
	if course.Ended || course.Stranded > o.Stranded {
		c.stranded = offBy(float64(o.Stranded), float64(course.Stranded), fewClients*lost)
	}
	return c
}

// mostBackAt is the last second before a storm settled in which the streams lacked a tenth of what they regained.
func mostBackAt(open func(time.Duration) float64, settled time.Duration) (seconds float64) {
	const points, most = 200, 0.9
	at := func(i int) time.Duration { return settled * time.Duration(i) / points }
	fewest := math.Inf(1)
	for i := range points {
		fewest = min(fewest, open(at(i)))
	}
	for i := range points {
		if open(at(i)) < fewest+most*(open(settled)-fewest) {
			seconds = at(i).Seconds()
		}
	}
	return seconds
}

// distance weighs the open streams most: they are measured throughout, where the last client's return is mostly chance.
func (c comparison) distance() float64 {
	return 2*c.streams + min(c.attempts, 2)/2 + min(c.settled, 2)/4 + min(c.stranded, 2)/4
}
