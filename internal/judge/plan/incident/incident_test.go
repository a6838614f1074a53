package incident

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

var onset = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func after(seconds float64) time.Time { return onset.Add(duration(seconds)) }

// outage is one pod with 200 clients, read every 15 s and down for 20 s, behind a proxy that logs in whole seconds.
// Each client retries every 3 s, but quitters stop at their first 502. The log has no line for the new streams, as
// they are still open.
func outage(quitters int) *Recorder {
	const clients, down = 200, 20
	r := NewRecorder()
	page := &observe.ProbePage{Kind: observe.ProbeLog}
	for i := range clients {
		id, at := fmt.Sprint(i), observe.Millis(onset.UnixMilli())
		page.Events = append(page.Events, observe.ClientEvent{Kind: observe.EventEnd, Client: id, At: at, Outcome: observe.Ended})
		for t := observe.Millis(3); t < down && (t == 3 || i >= quitters); t += 3 {
			page.Events = append(page.Events, observe.ClientEvent{Kind: observe.EventAttempt, Client: id, At: at + 1000*t, Outcome: observe.Shed, Status: 502})
		}
	}
	r.Observe(observe.Observation{At: after(down), Source: "log", Probe: page})
	for t := -292.0; t < 300; t += 15 {
		open, started, snapshot := int64(clients), after(-1000), &view.Snapshot{Time: after(t)}
		if t > 0 {
			open, started, snapshot.Storm = int64(clients-quitters), after(down), &view.Storm{Number: 1, Onset: after(8)}
		}
		reading := &observe.Reading{Every: 15_000, Active: &open, Accepted: observe.Counters{"": float64(open)}, Started: started}
		if t > 0 && t < down {
			reading = &observe.Reading{Down: "refused"}
		}
		r.Observe(observe.Observation{At: after(t), Source: "pod", Reading: reading})
		r.Tick(snapshot)
	}
	return r
}

func TestAStreamThatTheLogLacksIsNoClientThatGaveUp(t *testing.T) {
	for _, quitters := range []int{0, 50, 200} {
		in, err := outage(quitters).Incident(0, time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		share := 0.0
		for _, c := range in.Cohorts {
			if slices.Contains(c.Settings, Setting{"retry_on", "none"}) {
				share += c.Share
			}
		}
		if in.Course.Stranded != quitters || math.Round(200*share) != float64(quitters) || !in.Onset.Equal(onset) || in.Down != 20*time.Second || *in.WhileDown != 502 {
			t.Errorf("with %d quitters: onset %v, down %v, course %+v, cohorts %+v", quitters, in.Onset, in.Down, in.Course, in.Cohorts)
		}
	}
}

func TestALoggedStreamThatEndsAtOnceWasShed(t *testing.T) {
	opened := func(client uint64, at float64) event {
		return event{client: client, at: at, kind: observe.EventAttempt, outcome: observe.Accepted, status: 200}
	}
	ended := func(client uint64, at float64) event { return event{client: client, at: at, kind: observe.EventEnd} }
	got := withShedsByRetry([]event{opened(1, 1), ended(1, 1), opened(2, 1), opened(3, 2), ended(3, 2), ended(2, 3), opened(1, 4), opened(2, 5)})
	shed, last := opened(1, 1), opened(3, 2)
	shed.outcome, shed.hint, last.outcome = observe.Shed, 3, observe.Shed
	if want := []event{shed, opened(2, 1), last, ended(2, 3), opened(1, 4), opened(2, 5)}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAStormThatWasOverBeforeTheWindowDoesNotCount(t *testing.T) {
	r := outage(0)
	r.Tick(&view.Snapshot{Time: after(300), Storm: &view.Storm{Number: 1, Onset: after(8), Recovered: new(observe.Millis(30_000))}})
	if _, err := r.Incident(0, after(20)); err != nil {
		t.Error(err)
	}
	if in, err := r.Incident(0, after(100)); err == nil {
		t.Errorf("got storm %d", in.Number)
	}
}

func TestTheScheduleOfEachLibraryIsFoundAgain(t *testing.T) {
	t.Parallel()
	for _, name := range policy.ProfileNames() {
		library, _ := policy.LookupProfile(name)
		library.MaxAttempts, library.GiveUpAfter, library.RetryOn.All = 0, 0, true
		library.StopsOnFirstFailure = false
		waits := waitsOf(library)
		c := Cohort{Profile: policy.BareProfile}
		in := &Incident{totals: totals{accepted: newSeries(0, 1, 1)}}
		in.measureRetries(&c, waits)
		fitted, _ := policy.LookupProfile(c.Profile)
		for _, s := range append(c.Settings, Setting{"retry_on", "any"}) {
			if err := fitted.Set(s.Key, s.Value); err != nil {
				t.Fatal(err)
			}
		}
		if drawsOnce := library.Base.Min < library.Base.Max; drawsOnce != (fitted.Base.Min < fitted.Base.Max) {
			t.Errorf("%s is fitted as %v", name, c.Settings)
		}
		if got, want := mean(lengths(waitsOf(fitted))), mean(lengths(waits)); math.Abs(got/want-1) > 0.1 {
			t.Errorf("%s waits %.2f s on average, and %v waits %.2f s", name, want, c.Settings, got)
		}
	}
}

// waitsOf is those of 200 clients that are refused ten times.
func waitsOf(p policy.Profile) (waits []*wait) {
	rng, refusal := policy.NewRNG(1, 0), &event{}
	for range 200 {
		state := policy.NewState(&rng, false)
		var previous *wait
		for n := range 10 {
			next := p.Next(&state, policy.Event{Kind: policy.Refused, Outcome: observe.Shed, Status: 503}, 0, &rng)
			previous = &wait{after: refusal, delay: n, length: next.At.Seconds(), previous: previous}
			waits = append(waits, previous)
		}
	}
	return waits
}

func TestAnyObservationsGiveAnErrorOrASaneIncident(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		r, stormAt := NewRecorder(), float64(random.IntN(100))
		for at := 0.0; at < 120; at += float64(random.IntN(8)) {
			r.Observe(anyObservation(random, at))
			s := &view.Snapshot{Time: after(at), Streams: view.Streams{Missing: &view.Range{Low: random.Int64N(2), Estimate: random.Int64N(900), High: 900}}}
			if at >= stormAt {
				s.Storm = &view.Storm{Number: 1 + int(at-stormAt)/60, Onset: after(stormAt + 60*math.Floor((at-stormAt)/60))}
			}
			r.Tick(s)
		}
		in, err := r.Incident(0, time.Time{})
		if err != nil {
			return
		}
		c, shares := in.Course, 0.0
		for _, cohort := range in.Cohorts {
			shares += cohort.Share
		}
		if in.Lost < 1 || in.Lost > in.Clients || c.Stranded < 0 || c.Retrying < 0 || c.Settled < 0 || c.Settled > c.Length+time.Second ||
			(c.Attempts != nil && *c.Attempts < 0) || !(shares > 0) || in.Down < 0 {
			t.Fatalf("%d of %d lost, down %v, course %+v, cohorts %+v", in.Lost, in.Clients, in.Down, c, in.Cohorts)
		}
		for _, down := range in.Downs() {
			if rate := in.AdmissionRate(down); !(rate >= 0) || math.IsInf(rate, 0) {
				t.Fatalf("a rate of %v", rate)
			}
		}
	})
}

func anyObservation(random *rand.Rand, at float64) observe.Observation {
	o := observe.Observation{At: after(at), Source: fmt.Sprint(random.IntN(2))}
	counter := func() observe.Counters {
		return []observe.Counters{nil, {}, {"": at}, {"": float64(random.IntN(500))}}[random.IntN(4)]
	}
	switch random.IntN(6) {
	case 0:
		o.Reading = &observe.Reading{Down: "refused"}
	case 1:
		o.Source, o.Probe = "probe", &observe.ProbePage{Kind: []observe.ProbeKind{observe.ProbeLog, observe.ProbeTap}[random.IntN(2)], Now: observe.Millis(o.At.UnixMilli())}
		for range random.IntN(200) {
			o.Probe.Events = append(o.Probe.Events, observe.ClientEvent{
				Kind: []observe.EventKind{observe.EventAttempt, observe.EventEnd, observe.EventPoll}[random.IntN(3)], Client: fmt.Sprint(random.IntN(40)),
				At: o.Probe.Now - observe.Millis(random.IntN(3000)), Outcome: []observe.Outcome{observe.Accepted, observe.Shed, observe.Failed}[random.IntN(3)],
				Status: []int{0, 200, 502, 999}[random.IntN(4)], Abandoned: random.IntN(4) == 0, RetryAfter: observe.Millis(random.IntN(2) * 1000),
			})
		}
	default:
		o.Reading = &observe.Reading{
			Active: new(random.Int64N(100)), Cap: new(random.Int64N(200)), Accepted: counter(), Shed: counter(), Every: observe.Millis(random.IntN(3) * 2000),
			Started: []time.Time{{}, onset, o.At, after(at + 50)}[random.IntN(4)], Proxy: random.IntN(20) == 0,
		}
	}
	return o
}
