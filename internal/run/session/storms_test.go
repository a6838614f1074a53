package session

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/run/recording"
	"stormwatch/internal/run/replay"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// unattended is a session on one server with 1,000 clients, read every five seconds of a virtual clock.
type unattended struct {
	*Session
	now      time.Time
	accepted float64
	// padding is the length of the incompressible text in each reading.
	padding int
	began   []string
}

func watchUnattended(t *testing.T, dir string, limit int64) *unattended {
	t.Helper()
	u := &unattended{now: time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)}
	var err error
	u.Session, err = New(Options{
		Settings: observe.Settings{Target: "edge"}, Clock: func() time.Time { return u.now },
		Storms: StormRecordings{Dir: dir, Limit: limit, Began: func(path string) { u.began = append(u.began, path) }},
	})
	if err != nil {
		t.Fatal(err)
	}
	u.Start(nil)
	return u
}

func (u *unattended) hold(active int64, length time.Duration) {
	for end := u.now.Add(length); u.now.Before(end); {
		if u.now = u.now.Add(time.Second); u.now.Unix()%5 == 0 {
			var hash strings.Builder
			for hash.Len() < u.padding {
				hash.WriteString(rand.Text())
			}
			u.Observe(observe.Observation{Source: "a", Reading: &observe.Reading{Active: &active, Accepted: observe.Counters{"n": u.accepted}, Every: 5000, Hash: hash.String()}})
			u.Observe(observe.Observation{Source: "a", Contact: &observe.Contact{State: observe.ContactUp, Every: 5000}})
		}
		u.Tick()
	}
}

func (u *unattended) storm(length time.Duration) {
	u.hold(100, length)
	u.accepted += 900
}

func (u *unattended) stop(t *testing.T) {
	t.Helper()
	if _, err := u.Stop(); err != nil {
		t.Fatal(err)
	}
}

func replayed(t *testing.T, path string) (first, last *view.Snapshot, cut bool) {
	t.Helper()
	cut, err := replay.Each(t.Context(), path, func(s *view.Snapshot) error {
		if last = s; first == nil {
			first = s
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return first, last, cut
}

func TestEachStormGetsARecordingWithTheMinutesBeforeIt(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "storms")
	u := watchUnattended(t, dir, 1<<30)
	var live []view.Storm
	u.hold(1000, 42*time.Minute)
	for range 2 {
		u.storm(30 * time.Second)
		u.hold(1000, 31*time.Minute)
		live = append(live, *u.Snapshot().Storm)
	}
	u.stop(t)
	if files, _ := filepath.Glob(dir + "/*"); len(files) != 2 || !slices.Equal(files, u.began) {
		t.Fatalf("the directory holds %v, and %v were announced", files, u.began)
	}
	for i, want := range live {
		first, last, cut := replayed(t, u.began[i])
		got := last.Storm
		if got == nil || got.Number != 1 || !got.Onset.Equal(want.Onset) || *got.Recovered != *want.Recovered || cut || last.Warning != "" || last.Target != "edge" {
			t.Fatalf("storm %+v replays as %+v (cut %v, warning %q)", want, got, cut, last.Warning)
		}
		before, after := got.Onset.Sub(first.Time), last.Time.Sub(got.Onset)-got.Recovered.Duration()
		if before < 9*time.Minute || before > 15*time.Minute || after < time.Minute || after > 2*time.Minute {
			t.Errorf("the recording has %s before the storm and %s after it", before, after)
		}
	}
}

func TestTheSizeLimitRemovesOnlyOurOwnOldestRecordings(t *testing.T) {
	t.Parallel()
	const limit = recording.MinDirectoryLimit
	dir := t.TempDir()
	earlier := watchUnattended(t, dir, limit)
	earlier.hold(1000, time.Minute)
	earlier.storm(10 * time.Second)
	earlier.stop(t)
	contents, err := os.ReadFile(earlier.began[0])
	if err != nil {
		t.Fatal(err)
	}
	foreign := map[string][]byte{"storm-20200101T000000Z.jsonl.gz": contents, "storm-notes.jsonl.gz": []byte("mine"), "big.log": make([]byte, 2*limit)}
	for name, data := range foreign {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}

	u := watchUnattended(t, dir, limit)
	u.padding = 4000
	u.hold(1000, time.Minute) // so its first storm has the name of the earlier one
	for range 8 {
		u.storm(30 * time.Second)
		u.hold(1000, 6*time.Minute)
	}
	u.padding = 80_000
	u.storm(3 * time.Minute)
	testkit.Eventually(t, "a warning of the storm that outgrew its share", func() bool { return strings.Contains(u.Tick().Warning, "half of --record-limit") })
	u.stop(t)

	var size int64
	var kept []string
	for _, path := range append(earlier.began, u.began...) {
		if info, err := os.Stat(path); err == nil {
			size, kept = size+info.Size(), append(kept, path)
		}
	}
	if size > limit || len(u.began) != 9 || len(kept) < 2 || !slices.Equal(kept, u.began[9-len(kept):]) {
		t.Errorf("%d bytes in %v, of %v", size, kept, u.began)
	}
	if _, last, cut := replayed(t, u.began[8]); !cut || last.Storm == nil {
		t.Errorf("the storm that outgrew its share: cut %v, %+v", cut, last.Storm)
	}
	for name, data := range foreign {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || len(got) != len(data) {
			t.Errorf("%s is not as it was: %v", name, err)
		}
	}
}

func TestMemoryIsFlatOverDaysOfStorms(t *testing.T) {
	testkit.Slow(t)
	u := watchUnattended(t, t.TempDir(), 2*recording.MinDirectoryLimit)
	heapAfter := func(days int) uint64 {
		for range days * 48 {
			u.hold(1000, 29*time.Minute)
			u.storm(time.Minute)
		}
		u.hold(1000, 10*time.Minute)
		u.recorders.Wait()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	early, late := heapAfter(1), heapAfter(1)
	u.stop(t)
	t.Logf("%d KB after a day and %d KB after two, with %d storms", early>>10, late>>10, len(u.began))
	if late > early+512<<10 || len(u.began) != 2*48 {
		t.Error("memory grew, or a storm was not recorded")
	}
}
