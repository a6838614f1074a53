package monitor

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"stormwatch/model/observe"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func TestThePastIsTickedAlikeWhereverItsWindowBegins(t *testing.T) {
	for _, every := range []time.Duration{300 * time.Millisecond, time.Second, 7300 * time.Millisecond, time.Minute} {
		var past []observe.Observation
		for i := range 2000 {
			past = append(past, sample("a", noon.Add(time.Duration(i)*every+370*time.Millisecond), int64(i))...)
		}
		until := past[len(past)-1].At.Add(time.Millisecond)
		ticksFrom := func(first int) (ticks []time.Time) {
			shown, analyzer := map[int64]bool{}, NewAnalyzer()
			for o, err := range WithTicks(streamOf(past[2*first:]), until, until) {
				if err != nil {
					t.Fatal(err)
				}
				if analyzer.Apply(o); o.Tick {
					ticks = append(ticks, o.At)
					if active := analyzer.Snapshot().Streams.Active; active != nil {
						shown[*active] = true
					}
				}
			}
			if len(shown) != 2000-first || !ticks[len(ticks)-1].Equal(until) {
				t.Errorf("every %s: %d of %d scrapes were shown, until %s", every, len(shown), 2000-first, ticks[len(ticks)-1])
			}
			return ticks
		}
		if long, short := ticksFrom(1000), ticksFrom(1987); !slices.Equal(long[len(long)-len(short):], short) {
			t.Errorf("every %s: the ticks of a short window are not those of a long one", every)
		}
	}
}

func TestALargeFleetsLeadInIsTickedLessOften(t *testing.T) {
	var past []observe.Observation
	for second := 0; second < 120; second += 30 {
		for i := range manyInstances {
			past = append(past, sample(fmt.Sprint(i), noon.Add(time.Duration(second)*time.Second), 1)...)
		}
	}
	shownFrom, ticks := noon.Add(time.Minute), map[bool]int{}
	for o, err := range WithTicks(streamOf(past), shownFrom, noon.Add(2*time.Minute)) {
		if err != nil {
			t.Fatal(err)
		}
		if o.Tick {
			ticks[o.At.Before(shownFrom)]++
		}
	}
	if ticks[true] != 12 || ticks[false] != 61 {
		t.Errorf("%d ticks before the window, and %d in it", ticks[true], ticks[false])
	}
}

func streamOf(observations []observe.Observation) Stream {
	return func(yield func(observe.Observation, error) bool) {
		for _, o := range observations {
			if !yield(o, nil) {
				return
			}
		}
	}
}
