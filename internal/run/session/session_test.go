package session

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"stormwatch/internal/run/replay"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestEverySubscriberAndTheRecordingAgreeOnTheCallersClock(t *testing.T) {
	began := time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)
	now, path := began, filepath.Join(t.TempDir(), "run.jsonl.gz")
	s, err := New(Options{RecordTo: path, Clock: func() time.Time { return now }})
	if err != nil {
		t.Fatal(err)
	}
	into := func(lines *[]string) func(*view.Snapshot) {
		return func(s *view.Snapshot) {
			line, _ := json.Marshal(s)
			*lines = append(*lines, string(line))
		}
	}
	var first, second, replayed []string
	s.OnSnapshot(into(&first))
	s.OnSnapshot(into(&second))
	prompt, slow := s.Subscribe(), s.Subscribe()
	s.Start(nil)
	for active := range int64(60) {
		now = now.Add(time.Second)
		s.Observe(observe.Observation{Source: "a", Reading: &observe.Reading{Active: &active}})
		s.Observe(observe.Observation{Source: "a", Contact: &observe.Contact{State: observe.ContactUp, Every: 1000}})
		s.Tick()
		if got := <-prompt.Snapshots(); !got.Time.Equal(now) || *got.Streams.Active != active {
			t.Fatalf("at %s with %d streams, the feed has %s and %d", now, active, got.Time, *got.Streams.Active)
		}
	}
	now = now.Add(time.Second)
	if last, err := s.Stop(); err != nil || !last.Time.Equal(now) {
		t.Fatalf("stopped at %s: %v", last.Time, err)
	}
	if got := (<-slow.Snapshots()).Time.Sub(began); got != time.Minute {
		t.Errorf("a reader that took nothing finds the snapshot of %s, want the newest before the last", got)
	}

	cut, err := replay.Each(t.Context(), path, func(s *view.Snapshot) error {
		into(&replayed)(s)
		return nil
	})
	if cut || err != nil || len(first) != 61 || !slices.Equal(first, second) || !slices.Equal(first, replayed) {
		t.Errorf("%d, %d and %d replayed snapshots differ (cut %v, %v)", len(first), len(second), len(replayed), cut, err)
	}
}
