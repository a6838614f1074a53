package diagnose_test

import (
	"math/rand/v2"
	"testing"

	"stormwatch/internal/judge/diagnose"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestAHeartbeatRaceIsToldFromBoundedAges(t *testing.T) {
	race := func(limit observe.Millis, sharedTimer bool) func(*rand.Rand) (lifetime, idle observe.Millis) {
		return func(r *rand.Rand) (age, _ observe.Millis) {
			if sharedTimer {
				age = observe.Millis(r.Int64N(int64(limit)))
			}
			for {
				pause := limit * observe.Millis(3900+r.IntN(150)) / 4000
				if pause > limit {
					return age + limit, limit
				}
				age += pause
			}
		}
	}
	// The server sleeps for a heartbeat, and then finds that the stream is old enough.
	checkedAtHeartbeats := func(every observe.Millis) func(*rand.Rand) (lifetime, idle observe.Millis) {
		return func(r *rand.Rand) (_, _ observe.Millis) {
			beats := boundedAge(r, 0)/every + 1
			return beats*every + beats/2, every + observe.Millis(r.IntN(3))
		}
	}
	for name, c := range map[string]struct {
		end  func(*rand.Rand) (lifetime, idle observe.Millis)
		race bool
	}{
		"a limit of 1 s":          {race(1000, false), true},
		"a limit of 4 s":          {race(4000, false), true},
		"a limit of 60 s":         {race(60_000, false), true},
		"one timer for all":       {race(4000, true), true},
		"ages checked every 1 s":  {checkedAtHeartbeats(1000), false},
		"ages checked every 15 s": {checkedAtHeartbeats(15_000), false},
		"ages on their own timer": {func(r *rand.Rand) (_, _ observe.Millis) {
			age := boundedAge(r, 0)
			return age, age % 15_000
		}, false},
	} {
		for seed := range uint64(50) {
			r, now := rand.New(rand.NewPCG(seed, 5)), sim.Start
			var cohort view.CohortEvidence
			for range 48 {
				lifetime, idle := c.end(r)
				now = now.Add((lifetime / 20).Duration())
				cohort.Endings = append(cohort.Endings, view.Ending{At: now, Lifetime: lifetime, Idle: idle})
			}
			findings, _ := diagnose.Judge(&view.Snapshot{Time: now}, view.Evidence{Cohorts: []view.CohortEvidence{cohort}})
			if (len(findings) == 1 && findings[0].ID == "periodic-drop") != c.race {
				t.Fatalf("%s, seed %d: %+v", name, seed, findings)
			}
		}
	}
}

// A fixed limit on age is close to a multiple of many a short age, and streams of any age supply the first multiples.
func TestOneCommonAgeAmongRandomOnesIsNoRace(t *testing.T) {
	t.Parallel()
	for _, limits := range [][]observe.Millis{nil, {60_000}, {25_000, 60_000}} {
		for seed := range uint64(1000) {
			r, now := rand.New(rand.NewPCG(seed, 6)), sim.Start
			var cohort view.CohortEvidence
			random, mean := r.IntN(200), 2000+r.Float64()*28_000
			for i := range random + 48 {
				lifetime := observe.Millis(r.ExpFloat64() * mean)
				if i >= random && limits != nil {
					lifetime = limits[r.IntN(len(limits))] + observe.Millis(r.IntN(20))
				}
				now = now.Add(observe.Millis(r.IntN(1000)).Duration())
				cohort.Endings = append(cohort.Endings, view.Ending{At: now, Lifetime: lifetime})
				if i%4 != 3 || i < random+30 {
					continue
				}
				if findings, _ := diagnose.Judge(&view.Snapshot{Time: now}, view.Evidence{Cohorts: []view.CohortEvidence{cohort}}); len(findings) > 0 {
					t.Fatalf("limits %v, seed %d: %s", limits, seed, findings[0].Evidence)
				}
			}
		}
	}
}
