package incident

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Incident is one storm, as far as the observations show it.
type Incident struct {
	// Number is its place among so many Storms.
	Number, Storms int
	Onset          time.Time
	// Every is the time between readings.
	Every time.Duration

	// Clients had a stream before the onset, and Lost of them lost it.
	Clients, Lost int
	// Instances is 0 when only a proxy or a probe was read, and it does not say.
	Instances int
	// Removed counts the instances that stopped at the onset, and that none replaced.
	Removed int
	// Visit is how long a client stays on average. It is 0 when nobody leaves.
	Visit time.Duration
	// Down is the time until the instances ran again.
	Down time.Duration
	// WhileDown is what the clients got in that time. It is nil when that was not seen.
	WhileDown *policy.WhileDown
	// AnsweredWhileDown is set if a counter shows refusals in that time, so that they had some status.
	AnsweredWhileDown bool
	// Limits has each instance's cap and warm-up, and Pacing the waits that the clients were asked for. What was
	// not seen is zero.
	Limits policy.Limits
	Pacing policy.Pacing
	// Queued is set if attempts waited for their answers.
	Queued bool

	Cohorts []Cohort
	// PolicySource names what showed how the clients retry, such as "the access log". It is empty if nothing did.
	PolicySource string

	Course Course

	totals
	// refused counts every attempt that got no stream, at the layer that saw the most.
	refused series
	// timedOut counts those of them that their client stopped waiting for.
	timedOut series
	// events are those of one probe, in order of time. Each stands for weight events.
	events []event
	weight float64
	// every is Every, end the last moment that belongs to the storm, and over when its clients stopped returning.
	every, end, over float64
	// surelyStranded is the low end of the clients that were still missing at the end.
	surelyStranded int
	// countsAccepted is set if accepted was counted, and not worked out from the open streams.
	countsAccepted, countsRefused bool
	// readServers is set if the totals are the servers' own, and atServers if refused is too.
	readServers, atServers bool
	// stopped is set if an instance went down at the onset.
	stopped bool
}

// ErrNoStreams is for a run that never counted its open streams.
var ErrNoStreams = errors.New("nothing counted the open streams. An access log has no line for a stream that is still open, " +
	"so it cannot show who came back: add --prometheus")

// Incident measures the storm with this number. With 0, it takes the one in which streams were missing the most.
// Storms that were over before a time, as in the lead-in of a window, do not count.
func (r *Recorder) Incident(number int, since time.Time) (*Incident, error) {
	first := 0
	for first < len(r.storms) && r.storms[first].recovered != 0 && r.storms[first].recovered < unix(since) {
		first++
	}
	storms := len(r.storms) - first
	switch {
	case len(r.instances) == 0:
		return nil, ErrNoStreams
	case storms == 0:
		return nil, errors.New("no storm was seen: choose a recording or a window that has one, with some calm before it")
	case number > storms:
		return nil, fmt.Errorf("there is no storm %d: the run has %s", number, model.CountOf(storms, "storm"))
	}
	var worst *Incident
	var worstLoss float64
	var failure error
	for n := 1; n <= storms; n++ {
		if number != 0 && n != number {
			continue
		}
		switch in, err := r.measure(first + n - 1); {
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("storm %d: %w", n, err))
		case worst == nil || in.loss() > worstLoss:
			worst, worstLoss, in.Number, in.Storms = in, in.loss(), n, storms
		}
	}
	if worst == nil {
		return nil, failure
	}
	return worst, nil
}

// loss is the stream-seconds that were missing. A stranded client counts for the longest that a storm is followed.
func (in *Incident) loss() float64 {
	return (float64(in.Clients)-mean(in.open.between(0, in.over)))*in.over + float64(in.Course.Stranded)*longestStorm
}

func (r *Recorder) measure(index int) (*Incident, error) {
	s := r.storms[index]
	instances, every := r.layer(s)
	kind, source := r.busiestProbe(s, every)
	onset := onsetOf(s.onset, every, instances, source.events)
	from, to := onset-lookBack, min(s.end()+2*every, r.ticks[len(r.ticks)-1].at)
	if index > 0 {
		from = max(from, min(cmp.Or(r.storms[index-1].recovered, onset), onset-2*every))
	}
	if index+1 < len(r.storms) {
		to = min(to, r.storms[index+1].onset-every)
	}
	in := &Incident{
		Onset: time.UnixMilli(int64(onset * 1000)).UTC(), Every: duration(every),
		weight: float64(source.oneIn), every: every, end: to - onset,
	}
	for _, e := range source.events {
		if e.at >= from && e.at <= to {
			e.at -= onset
			in.events = append(in.events, e)
		}
	}
	// In a log with whole seconds, a stream's end and the refusal that follows it can have one time, in either order.
	place := func(e *event) int {
		if isRefused(e) {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(in.events, func(a, b event) int { return cmp.Or(cmp.Compare(a.at, b.at), place(&a)-place(&b)) })
	if kind == observe.ProbeLog {
		in.events = withShedsByRetry(in.events)
	}
	if in.end < 2*every {
		return nil, fmt.Errorf("it was seen for only %s: take a longer window", observe.ToMillis(duration(max(in.end, 0))))
	}
	if err := in.measureServers(instances, onset, from); err != nil {
		return nil, err
	}
	ticks := shifted(r.ticks, onset)
	in.follow(ticks)
	if !source.ambiguous {
		in.measureClients(kind)
	}
	if in.Cohorts == nil {
		in.Cohorts = groupsBefore(ticks, every, in.Clients)
	}
	return in, nil
}

func shifted(ticks []tick, onset float64) []tick {
	ticks = slices.Clone(ticks)
	for i := range ticks {
		ticks[i].at -= onset
	}
	return ticks
}

// layer returns the instances of the layer nearest to the servers that was read before a storm, and their interval.
func (r *Recorder) layer(s storm) (instances []*instance, every float64) {
	lowest := fleetLayer
	for _, in := range r.instances {
		if len(in.samples) > 0 && in.samples[0].at < s.onset {
			lowest = min(lowest, in.layer)
		}
	}
	var intervals []float64
	for _, in := range r.instances {
		if n := len(in.samples); in.layer == lowest && n > 0 {
			instances = append(instances, in)
			intervals = append(intervals, cmp.Or(in.every, (in.samples[n-1].at-in.samples[0].at)/float64(max(n-1, 1))))
		}
	}
	const shortest = 0.1
	return instances, max(median(intervals), shortest)
}

// busiestProbe returns the one that saw the most of a storm. With none, it has no events.
func (r *Recorder) busiestProbe(s storm, every float64) (kind observe.ProbeKind, busiest *probe) {
	busiest, most := &probe{oneIn: 1}, uint64(0)
	for _, k := range slices.Sorted(maps.Keys(r.probes)) {
		p, seen := r.probes[k], uint64(0)
		for _, e := range p.events {
			if e.at >= s.onset-3*every && e.at <= s.end() {
				seen += p.oneIn
			}
		}
		if seen > most {
			kind, busiest, most = k, p, seen
		}
	}
	return kind, busiest
}

// onsetOf places the onset more finely than the fold, which sees it at a reading. Clients show the very moment.
// Without them, it lies between the last reading that was normal and the first that was not.
func onsetOf(about, every float64, instances []*instance, events []event) float64 {
	const burst, fewest = 2.0, 5
	reach := 2*every + burst
	var ends []float64
	for _, e := range events {
		if e.kind == observe.EventEnd && math.Abs(e.at-about) <= reach+every {
			ends = append(ends, e.at)
		}
	}
	slices.Sort(ends)
	var densest []float64
	for i, at := range ends {
		if n, _ := slices.BinarySearch(ends[i:], at+burst); n > len(densest) {
			densest = ends[i : i+n]
		}
	}
	if len(densest) >= fewest && 4*len(densest) >= len(ends) {
		return quantile(densest, 0.1)
	}
	var normal []float64
	abnormal := math.Inf(1)
	for _, in := range instances {
		for i := 1; i < len(in.samples); i++ {
			before, s := in.samples[i-1], in.samples[i]
			ended := before.open + s.accepted - before.accepted - s.open
			if math.Abs(s.at-about) <= reach && !before.down && (s.down || s.restarted || ended > before.open/5+3) {
				normal, abnormal = append(normal, before.at), min(abnormal, s.at)
				break
			}
		}
	}
	if normal = slices.DeleteFunc(normal, func(at float64) bool { return at >= abnormal }); len(normal) == 0 {
		return about
	}
	return (slices.Max(normal) + abnormal) / 2
}
