//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// storedPods returns a Prometheus with two pods for each job, scraped every 30 s for four hours up to a little
// after now. A job's function gives the open streams of one pod, or -1 while Prometheus is down.
func storedPods(t *testing.T, now time.Time, jobs map[string]func(ago time.Duration) int) string {
	t.Helper()
	var families [3]strings.Builder
	for job, open := range jobs {
		for pod := range 2 {
			accepted, before := 0, 0
			for ago := 4*time.Hour - time.Duration(pod)*7*time.Second; ago > -5*time.Minute; ago -= 30 * time.Second {
				n := open(ago)
				if n < 0 {
					continue
				}
				accepted, before = accepted+max(0, n-before), n
				for i, sample := range []string{"up%s 1", "stormwatch_streams_active%s " + fmt.Sprint(n), "stormwatch_streams_accepted_total%s " + fmt.Sprint(accepted)} {
					fmt.Fprintln(&families[i], fmt.Sprintf(sample, fmt.Sprintf(`{job=%q,instance="%[1]s-%d"}`, job, pod)), now.Add(-ago).Unix())
				}
			}
		}
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, families[0].String()+families[1].String()+families[2].String()+"# EOF\n")
	w.Close()
	return string(testkit.LoadPrometheus(t, testkit.WriteFile(t, "pods.om.gz", packed.String())))
}

// strandedSince is a pod with 120 clients, of whom 45 never return from a drop.
func strandedSince(onset time.Duration) func(time.Duration) int {
	return func(ago time.Duration) int {
		switch {
		case ago > onset:
			return 120
		case ago > onset-time.Minute:
			return 0
		}
		return 75
	}
}

func stateAndCount(s view.Snapshot) string {
	if s.Storm == nil || s.Storm.Recovered != nil {
		return fmt.Sprintf("%s, all clear %t", s.State, s.AllClear)
	}
	return fmt.Sprintf("%s, %d of %d", s.State, *s.Streams.Active, *s.Streams.Expected)
}

// watchUntilThePastIsRead returns the first snapshot that has the past, and fails if an earlier one is green.
func watchUntilThePastIsRead(t *testing.T, args ...string) view.Snapshot {
	t.Helper()
	watch := start(t, append([]string{"watch", "--json", "--interval=250ms"}, args...)...)
	defer watch.Stop()
	var found view.Snapshot
	testkit.Eventually(t, "a snapshot with the past", func() bool {
		for _, s := range wholeSnapshots(t, watch.Stdout.String()) {
			if s.Past != view.PastReading && s.State != view.StateNoData {
				found = s
				return true
			}
			if s.AllClear {
				t.Fatalf("green before the past was read: %s", s.Reason)
			}
		}
		return false
	})
	return found
}

func TestALateStartKnowsWhatAnEarlyOneDoes(t *testing.T) {
	t.Parallel()
	now := time.Now().Truncate(time.Second)
	prometheus := storedPods(t, now, map[string]func(time.Duration) int{
		"recent": strandedSince(20 * time.Minute),
		"old":    strandedSince(3 * time.Hour),
		"calm":   func(time.Duration) int { return 120 },
	})
	for job, want := range map[string]string{"recent": "stuck, 150 of 240", "old": "stuck, 150 of 240", "calm": "steady, all clear true"} {
		source := []string{"--prometheus", prometheus, "--match", fmt.Sprintf("job=%q", job)}
		late := replayedSnapshots(t, append(source, "--from", "now-1m")...)
		for how, s := range map[string]view.Snapshot{"watch": watchUntilThePastIsRead(t, source...), "replay": late[len(late)-1]} {
			if got := stateAndCount(s); got != want {
				t.Errorf("%s of %s: %s, want %s", how, job, got, want)
			}
		}
	}
}

func TestAnAcceptedLevelSurvivesARestart(t *testing.T) {
	t.Parallel()
	now := time.Now().Truncate(time.Second)
	prometheus := storedPods(t, now, map[string]func(time.Duration) int{"app": strandedSince(40 * time.Minute)})
	for ago, want := range map[time.Duration]string{10 * time.Minute: "steady, all clear true", 45 * time.Minute: "stuck, 150 of 240", 48 * time.Hour: "stuck, 150 of 240"} {
		s := watchUntilThePastIsRead(t, "--prometheus", prometheus, "--accept-level", now.Add(-ago).UTC().Format(time.DateTime))
		if got := stateAndCount(s); got != want || s.Past != "" {
			t.Errorf("accepted %s ago: %s with the past %q, want %s", ago, got, s.Past, want)
		}
	}
	runExpecting(t, []string{"watch", "--prometheus", prometheus, "--accept-level", "now"}, 2, "write the time itself")
}

func TestAWatchWithNoPastSaysSo(t *testing.T) {
	t.Parallel()
	page := serveEditablePage(t, "stormwatch_streams_active 40\n")
	export := start(t, "watch", page.address, "--interval=100ms", "--export=0").Announced("export")
	awaitPage(t, export+"/", "no past")
	awaitPage(t, export+"/snapshot.json", `"past":"none"`)
}

func TestAKilledWatchResumesItsStorm(t *testing.T) {
	t.Parallel()
	page, dir := serveEditablePage(t, "stormwatch_streams_active 240\nstormwatch_streams_accepted_total 240\n"), t.TempDir()
	first := startJSONWatch(t, page.address, "--record-dir", dir)
	first.until("green", func(s view.Snapshot) bool { return s.AllClear })
	page.text.Store("stormwatch_streams_active 60\nstormwatch_streams_accepted_total 240\n")
	onset := first.until("a storm", func(s view.Snapshot) bool { return s.Storm != nil }).Storm.Onset
	testkit.Eventually(t, "its recording", func() bool { return strings.Contains(first.Stderr.String(), "recording the storm") })
	first.Kill()
	s := watchUntilThePastIsRead(t, page.address, "--record-dir", dir)
	if s.AllClear || s.Storm == nil || !s.Storm.Onset.Equal(onset) || *s.Streams.Expected != 240 {
		t.Errorf("%s: %s; the storm is %+v, and began at %s", s.State, s.Reason, s.Storm, onset)
	}
}

func TestAWatchThatStartsBeforePrometheusStillReadsThePast(t *testing.T) {
	t.Parallel()
	prometheus := storedPods(t, time.Now(), map[string]func(time.Duration) int{"app": strandedSince(40 * time.Minute)})
	var refusals atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: prometheus})
	starting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refusals.Add(1) <= 6 {
			http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer starting.Close()
	if got := stateAndCount(watchUntilThePastIsRead(t, "--prometheus", starting.URL)); got != "stuck, 150 of 240" {
		t.Error(got)
	}
}

// wholeSnapshots decodes the lines that a running watch has finished.
func wholeSnapshots(t *testing.T, stdout string) (snapshots []view.Snapshot) {
	t.Helper()
	for line := range strings.Lines(stdout[:strings.LastIndexByte(stdout, '\n')+1]) {
		snapshots = append(snapshots, view.Snapshot{})
		if err := json.Unmarshal([]byte(line), &snapshots[len(snapshots)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return snapshots
}
