package monitor

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/collectors"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func sample(source string, at time.Time, active int64) []observe.Observation {
	return []observe.Observation{
		{At: at, Source: source, Reading: &observe.Reading{Active: &active}},
		{At: at, Source: source, Contact: &observe.Contact{State: observe.ContactUp, Every: 1000}},
	}
}

// steady holds 200 streams, and blames its source for the read that stopping cuts short.
type steady string

func (s steady) Run(ctx context.Context, sink collectors.Sink) {
	for {
		for _, o := range sample(string(s), sink.Now(), 200) {
			sink.Observe(o)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			sink.Observe(observe.Observation{Source: string(s), Contact: &observe.Contact{State: observe.ContactDown}})
			return
		}
	}
}

// archive takes five seconds to say that there were 300 streams until a minute ago.
type archive struct{ steady }

func (a archive) Backfill(_ context.Context, now time.Time) (past []observe.Observation) {
	time.Sleep(5 * time.Second)
	for ago := 600; ago > 0; ago-- {
		active := int64(200)
		if ago > 60 {
			active = 300
		}
		past = append(past, sample(string(a.steady), now.Add(-time.Duration(ago)*time.Second), active)...)
	}
	return past
}

func TestStoppingIsNoFailureOfASource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stop := New(Options{Interval: time.Second}).Start([]collectors.Collector{steady("a")})
		time.Sleep(3500 * time.Millisecond)
		if last := stop(); !last.AllClear {
			t.Errorf("last snapshot is %s: %s", last.State, last.Reason)
		}
	})
}

func TestBackfillHoldsNothingUpAndReplaysAlike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replay := NewAnalyzer()
		m := New(Options{Settings: observe.Settings{Target: "prod"}, Interval: time.Second, Record: replay.Apply})
		stop := m.Start([]collectors.Collector{archive{"prometheus"}, steady("direct")})
		time.Sleep(2 * time.Second)
		if s := m.Snapshot(); *s.Streams.Active != 200 || s.Past != view.PastReading || s.Streams.Missing != nil || s.AllClear {
			t.Errorf("while the past is fetched: %+v, all clear %v", s.Streams, s.AllClear)
		}
		time.Sleep(10 * time.Second)
		last := stop()
		if last.Storm == nil || *last.Storm.Baseline != 300 || len(last.Sources) != 2 || len(last.Doubts) != 0 {
			t.Errorf("afterwards: storm %+v, sources %+v, doubts %v", last.Storm, last.Sources, last.Doubts)
		}
		live, _ := json.Marshal(last)
		if replayed, _ := json.Marshal(replay.Snapshot()); string(live) != string(replayed) {
			t.Errorf("live:     %s\nreplayed: %s", live, replayed)
		}
	})
}

func TestClockSkipsSleepAndIgnoresBeingSetBack(t *testing.T) {
	began := time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)
	wall, running := began, time.Duration(0)
	c := clock{read: func() (time.Time, time.Duration) { return wall, running }}
	for _, step := range []struct{ wall, running, want time.Duration }{
		{0, 0, 0},
		{3 * time.Second, time.Second, time.Second},
		{8 * time.Hour, 2 * time.Second, 8 * time.Hour},
		{time.Hour, 3 * time.Second, 8*time.Hour + time.Second},
	} {
		wall, running = began.Add(step.wall), step.running
		if got := c.now().Sub(began); got != step.want {
			t.Errorf("with the wall clock at %s, the time is %s, want %s", step.wall, got, step.want)
		}
	}
}
