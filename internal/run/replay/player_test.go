package replay

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/ui"
)

// aMinute has a tick every 250ms, a drop at 10s, a mark at 30s and a crash that only the detector knows of at 45s.
func aMinute(put func(observe.Observation)) {
	world := sim.New(1, put, sim.Cohort{Name: "sdk", Clients: 50, Delay: sim.Fixed(1000)})
	world.Run(10 * time.Second)
	world.Drop()
	world.Run(20 * time.Second)
	put(observe.Observation{At: world.Now(), Mark: "deploy"})
	world.Run(15 * time.Second)
	world.Crash(1)
	world.Run(15 * time.Second)
}

// viewer is someone at a dashboard.
type viewer struct {
	*Player
	t    *testing.T
	seen *view.Snapshot
	quit func() error
}

func watch(t *testing.T, path string, use func(v *viewer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		player, err := Open(ctx, path)
		if err != nil {
			t.Fatal(err)
		}
		ended := make(chan error, 1)
		go func() {
			_, err := player.Run(ctx)
			ended <- err
		}()
		use(&viewer{Player: player, t: t, quit: func() error {
			cancel()
			return <-ended
		}})
	})
}

// sees checks that the screen and the position both come to rest at a time.
func (v *viewer) sees(after string, want time.Duration) {
	v.t.Helper()
	synctest.Wait()
	select {
	case v.seen = <-v.Snapshots():
	default:
	}
	if shown, position := v.seen.Time.Sub(sim.Start), v.Position().At; shown != want || position != want {
		v.t.Fatalf("after %s: showing %s, position %s, want %s", after, shown, position, want)
	}
}

const ms = time.Millisecond

func TestPlayerKeepsThePace(t *testing.T) {
	watch(t, record(t, aMinute), func(v *viewer) {
		time.Sleep(4900 * ms)
		v.sees("playing", 5000*ms)
		v.TogglePause()
		time.Sleep(time.Hour)
		v.sees("a pause", 5000*ms)
		v.Step()
		v.Step()
		v.sees("two steps", 5500*ms)
		v.Faster()
		v.Faster()
		v.Faster()
		v.Slower()
		time.Sleep(time.Second)
		v.TogglePause()
		time.Sleep(1990 * ms)
		v.sees("two seconds at 4x", 13500*ms)
		time.Sleep(time.Minute)
		v.sees("the end", time.Minute)
		if got, want := v.Position(), (ui.Position{At: time.Minute, Length: time.Minute, Speed: 4, Paused: true}); got != want || v.seen.Warning != "" {
			t.Errorf("at the end: %+v, warning %q", got, v.seen.Warning)
		}
		v.TogglePause()
		v.sees("playing again", 250*ms)
	})
}

func TestPlayerSeeksToWhatPlayingShows(t *testing.T) {
	path := record(t, aMinute)
	played := map[time.Time]string{}
	if _, err := Each(t.Context(), path, func(s *view.Snapshot) error {
		played[s.Time] = everything(s)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	watch(t, path, func(v *viewer) {
		synctest.Wait()
		v.TogglePause()
		for _, seek := range []struct{ by, to time.Duration }{
			{-time.Hour, 0}, {40000 * ms, 40000 * ms}, {-29500 * ms, 10500 * ms}, {-ms, 10250 * ms}, {ms, 10500 * ms}, {time.Hour, time.Minute}, {-49500 * ms, 10500 * ms},
		} {
			v.Seek(seek.by)
			if v.sees("seeking by "+seek.by.String(), seek.to); everything(v.seen) != played[v.seen.Time] {
				t.Errorf("the snapshot at %s differs from the one played", seek.to)
			}
		}
		client, _ := v.Client("sdk-0")
		if page := v.Clients(view.ClientQuery{Filter: "waiting"}); page.Matched != 50 || client.Transport != observe.Waiting {
			t.Errorf("just after the drop, the table has %d waiting and sdk-0 is %s", page.Matched, client.Transport)
		}
	})
}

func TestPlayerJumpsToStormsAndMarks(t *testing.T) {
	watch(t, record(t, aMinute), func(v *viewer) {
		v.TogglePause()
		for _, jump := range []struct {
			forward bool
			to      time.Duration
		}{{true, 10250 * ms}, {true, 30250 * ms}, {true, 45250 * ms}, {true, 45250 * ms}, {false, 30250 * ms}, {false, 10250 * ms}, {false, 0}} {
			v.Jump(jump.forward)
			v.sees("a jump", jump.to)
		}
		v.Jump(true)
		v.Jump(true)
		v.sees("two quick jumps", 30250*ms)
		v.TogglePause()
		time.Sleep(time.Second)
		v.Jump(false)
		v.sees("a jump back while playing", 10250*ms)
	})
}

func TestPlayerSaysWhyARecordingEndsEarly(t *testing.T) {
	const start = `{"format":"stormwatch-recording","version":1}` + "\n" + `{"at":"2026-01-05T14:00:00Z","tick":true}` + "\n"
	for rest, want := range map[string]string{`{"at":"20`: "cut short", "garbage\n": "cannot be read past"} {
		path := t.TempDir() + "/run.jsonl"
		if err := os.WriteFile(path, []byte(start+rest), 0o600); err != nil {
			t.Fatal(err)
		}
		watch(t, path, func(v *viewer) {
			v.sees("playing", 0)
			if err := v.quit(); !strings.Contains(v.seen.Warning, want) || (err == nil) != (want == "cut short") {
				t.Errorf("warning %q, error %v", v.seen.Warning, err)
			}
		})
	}
}

func TestPlayerOutlivesItsFile(t *testing.T) {
	path := record(t, aMinute)
	watch(t, path, func(v *viewer) {
		time.Sleep(900 * ms)
		if err := os.Remove(path); err != nil {
			t.Skip(err) // Windows keeps an open file
		}
		v.Seek(-time.Second)
		if v.sees("going back", time.Second); !strings.Contains(v.seen.Warning, "cannot go back") {
			t.Errorf("warning %q", v.seen.Warning)
		}
	})
}
