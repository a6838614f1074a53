package session

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/collectors"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// pod is read every five seconds. Its open streams are a function of the time.
type pod struct {
	name string
	open func() int64
}

func (p pod) Run(ctx context.Context, sink collectors.Sink) {
	for {
		sink.Observe(observe.Observation{Source: p.name, Reading: &observe.Reading{Active: new(p.open()), Accepted: observe.Counters{"n": 1000}, Every: 5000}})
		sink.Observe(observe.Observation{Source: p.name, Contact: &observe.Contact{State: observe.ContactUp, Every: 5000}})
		select {
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// watchFor runs a watch with --record-dir, and returns its last snapshot.
func watchFor(t *testing.T, dir, target string, length time.Duration, pods ...collectors.Collector) (*Session, *view.Snapshot) {
	t.Helper()
	s, err := New(Options{
		Settings: observe.Settings{Target: target, Watching: true}, Interval: time.Second,
		Storms: StormRecordings{Dir: dir, Limit: 1 << 30, Resume: true, Began: func(string) {}},
	})
	if err != nil {
		t.Fatal(err)
	}
	s.Start(pods)
	time.Sleep(length)
	last, err := s.Stop()
	if err != nil {
		t.Fatal(err)
	}
	return s, last
}

// losing is a pod that holds 1,000 streams, and 600 from some time after now.
func losing(after time.Duration) pod {
	onset := time.Now().Add(after)
	return pod{"a", func() int64 {
		if time.Now().Before(onset) {
			return 1000
		}
		return 600
	}}
}

func stateAndCount(s *view.Snapshot) string {
	if s.Storm == nil || s.Storm.Recovered != nil {
		return fmt.Sprintf("%s with %d, all clear %t", s.State, *s.Streams.Active, s.AllClear)
	}
	return fmt.Sprintf("%s with %d of %d", s.State, *s.Streams.Active, *s.Streams.Expected)
}

func TestARestartResumesAnOpenStorm(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir, a := t.TempDir(), losing(20*time.Minute)
		_, first := watchFor(t, dir, "a", time.Hour, a)
		for range 2 {
			time.Sleep(time.Minute)
			_, last := watchFor(t, dir, "a", 20*time.Minute, a)
			if got := stateAndCount(last); got != "stuck with 600 of 1000" || !last.Storm.Onset.Equal(first.Storm.Onset) {
				t.Fatalf("%s, in %+v; before the restart %+v", got, last.Storm, first.Storm)
			}
		}
		if _, other := watchFor(t, dir, "b", time.Minute, a); other.Storm != nil || !strings.Contains(other.Warning, "other servers") {
			t.Errorf("a watch of something else has the storm %+v and the warning %q", other.Storm, other.Warning)
		}
	})
}

func TestALossWhileNoWatchRanIsNotGreen(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir, a := t.TempDir(), losing(21*time.Minute)
		watchFor(t, dir, "a", 20*time.Minute, a)
		time.Sleep(2 * time.Minute)
		if _, last := watchFor(t, dir, "a", 5*time.Minute, a); last.AllClear || *last.Streams.Expected != 1000 {
			t.Error(stateAndCount(last), last.Reason)
		}
	})
}

func TestARestartOfAHealthyWatchIsNoStorm(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir, full := t.TempDir(), func() int64 { return 1000 }
		watchFor(t, dir, "a", 20*time.Minute, pod{"a", full}, pod{"b", full})
		time.Sleep(10 * time.Minute)
		_, last := watchFor(t, dir, "a", 5*time.Minute, pod{"a", full}, pod{"b", full})
		if got := stateAndCount(last); got != "steady with 2000, all clear true" || last.Storm != nil {
			t.Errorf("%s: %s; %+v", got, last.Reason, last.Storm)
		}
		// A pod is replaced while no watch runs.
		_, last = watchFor(t, dir, "a", 5*time.Minute, pod{"a", full}, pod{"c", full})
		if got := stateAndCount(last); got != "steady with 2000, all clear true" || len(last.Sources) != 2 {
			t.Errorf("%s: %s; %+v", got, last.Reason, last.Sources)
		}
	})
}

func TestAWatchHasNoPastOnlyAtFirst(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir, a := t.TempDir(), losing(time.Hour)
		for i, want := range []view.Past{view.PastNone, "", ""} {
			if _, last := watchFor(t, dir, "a", 3*time.Minute, a); last.Past != want || strings.Contains(last.Reason, "no past") != (want != "") {
				t.Errorf("watch %d has the past %q: %s", i+1, last.Past, last.Reason)
			}
		}
	})
}

func TestADirectoryThatCannotBeWrittenShows(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "storms")
		s, _ := watchFor(t, dir, "a", time.Minute, losing(time.Hour))
		if records, ok := s.Recording(); !records || !ok {
			t.Errorf("records %t, ok %t", records, ok)
		}
		time.AfterFunc(time.Second, func() {
			if err := os.RemoveAll(dir); err != nil || os.WriteFile(dir, nil, 0o600) != nil {
				t.Error("the directory could not be replaced by a file")
			}
		})
		s, last := watchFor(t, dir, "a", 2*time.Minute, losing(time.Minute))
		if _, ok := s.Recording(); ok || !strings.Contains(last.Warning, "not recorded") {
			t.Errorf("ok %t, with the warning %q", ok, last.Warning)
		}
	})
}
