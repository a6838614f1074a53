//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// pastStorm returns a Prometheus with 90 minutes of one server, scraped every 15 s from 09:00. It holds
// 1,000 streams, but for five scrapes from 10:10 on.
func pastStorm(t *testing.T) string {
	t.Helper()
	start, outage := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC), []int{100, 300, 500, 700, 900}
	var active, accepted strings.Builder
	for scrape := range 360 {
		at, open, total := float64(start.Unix())+15*float64(scrape)+0.4, 1000, 1000
		if i := scrape - 280; i >= len(outage) {
			total = 2000
		} else if i >= 0 {
			open, total = outage[i], 1000+outage[i]
		}
		fmt.Fprintf(&active, "stormwatch_streams_active{job=\"flags\",instance=\"a\"} %d %.3f\n", open, at)
		fmt.Fprintf(&accepted, "stormwatch_streams_accepted_total{job=\"flags\",instance=\"a\"} %d %.3f\n", total, at)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, active.String()+accepted.String()+"# EOF\n")
	w.Close()
	return string(testkit.LoadPrometheus(t, testkit.WriteFile(t, "storm.om.gz", packed.String())))
}

func replayedSnapshots(t *testing.T, args ...string) (snapshots []view.Snapshot) {
	t.Helper()
	stdout, stderr, code := run(t, append([]string{"replay", "--json"}, args...)...)
	if code != 0 {
		t.Fatalf("%v: exit code %d: %s", args, code, stderr)
	}
	for line := range strings.Lines(stdout) {
		snapshots = append(snapshots, view.Snapshot{})
		if err := json.Unmarshal([]byte(line), &snapshots[len(snapshots)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return snapshots
}

func TestAPastWindowIsReplayedAndReportedWithoutARecording(t *testing.T) {
	t.Parallel()
	prometheus, dir := pastStorm(t), t.TempDir()
	replay := func(args ...string) []view.Snapshot { return replayedSnapshots(t, args...) }
	kept := filepath.Join(dir, "kept.jsonl.gz")
	long := replay("--prometheus", prometheus, "--from", "2026-01-05 09:00", "--to", "+80m")
	short := replay("--prometheus", prometheus, "--from", "2026-01-05T11:03:07+01:00", "--to", "2026-01-05 10:20", "--record", kept)
	var levels []int64
	states := map[time.Time]view.State{}
	for _, s := range long {
		levels, states[s.Time] = append(levels, *s.Streams.Active), s.State
	}
	if levels = slices.Compact(levels); !slices.Equal(levels, []int64{1000, 100, 300, 500, 700, 900, 1000}) {
		t.Errorf("the streams went %v", levels)
	}
	for _, s := range short {
		if state, printed := states[s.Time]; printed && state != s.State {
			t.Errorf("at %s one window is %s and the other %s", s.Time, state, s.State)
		}
	}
	for _, snapshots := range [][]view.Snapshot{long, short, replay(kept)} {
		if last := snapshots[len(snapshots)-1]; last.Time.Format(time.TimeOnly) != "10:20:00" || last.Storm == nil || last.Storm.Number != 1 || last.Storm.Recovered == nil {
			t.Errorf("it ends at %s with the storm %+v", last.Time, last.Storm)
		}
	}

	midStorm := replay("--prometheus", prometheus, "--from", "2026-01-05 10:10:20", "--to", "+5s")[0]
	if midStorm.Time.Format(time.TimeOnly) != "10:10:20" || midStorm.Storm == nil || midStorm.AllClear {
		t.Errorf("a window that starts in the storm is %s at %s: %s", midStorm.State, midStorm.Time, midStorm.Reason)
	}

	config := testkit.WriteFile(t, "stormwatch.yaml", "prometheus: "+prometheus+"\nmetrics: [unused.invalid]\nsince: 5m\nrecord: live.jsonl.gz\n")
	window := []string{"--config", config, "--from", "2026-01-05 10:00", "--to", "+20m"}
	if stdout, stderr, code := run(t, append([]string{"report"}, window...)...); code != 0 || !strings.Contains(stdout, "## Storm 1") || !strings.Contains(stderr, "reading "+prometheus) {
		t.Errorf("report: exit code %d: %s\n%s", code, stderr, stdout)
	}

	if stdout, _, code := run(t, "report", "--prometheus", prometheus, "--from", "2026-01-05 10:18", "--to", "+5m"); code != 0 || strings.Contains(stdout, "## Storm 1") {
		t.Errorf("a storm that ended before the window is written up: exit code %d\n%s", code, stdout)
	}

	temporary := t.TempDir()
	screen := startOnTerminal(t, 100, 30, append([]string{"TMPDIR=" + temporary, "replay"}, window...)...)
	screen.await(`1,000 streams`, `10:0\d:\d\d`)
	screen.press("n")
	screen.await(`STORM|RECOVERING`)
	screen.press("q")
	screen.awaitExit(0)

	empty := filepath.Join(temporary, "empty.jsonl.gz")
	if _, stderr, code := run(t, "replay", "--prometheus", prometheus, "--from", "2026-01-04", "--to", "+1h", "--record", empty); code != 2 || !strings.Contains(stderr, "window") {
		t.Errorf("a window with no samples: exit code %d: %s", code, stderr)
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}
