//nolint:thelper // these checks are tests of their own
package e2e

import (
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

const (
	incidents     = "testdata/incidents/"
	captureScrape = 10 * time.Second
	captureStart  = "09:15:29"
	// In two captures, half of the visitors leave within four minutes, while new ones keep coming.
	halved = "or demand fell"
)

var (
	proxyAlone = []string{"--match", "job=edge"}
	podsAlone  = []string{"--match", "job=push", "--preset", incidents + "push.yaml"}
	bothLayers = []string{"--preset", incidents + "push.yaml"}
)

// capture is a real incident in a real Prometheus, with the clients' own count.
type capture struct {
	prometheus testkit.Prometheus
	truth      []headcount
}

func loadCapture(t *testing.T, name string) capture {
	t.Helper()
	c := capture{prometheus: testkit.LoadPrometheus(t, incidents+name+".om.gz")}
	rows, err := csv.NewReader(strings.NewReader(testkit.ReadGzip(t, incidents+name+".truth.csv.gz"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		at, _ := time.Parse(time.RFC3339, row[0])
		wanted, _ := strconv.Atoi(row[1])
		connected, _ := strconv.Atoi(row[2])
		c.truth = append(c.truth, headcount{at, wanted, connected})
	}
	return c
}

// captureTime reads a time of day, on the day of the captures.
func captureTime(clock string) time.Time {
	at, err := time.Parse(time.DateTime, "2026-12-26 "+clock)
	if err != nil {
		panic(err)
	}
	return at
}

func (c capture) replay(t *testing.T, from string, flags ...string) snapshots {
	t.Helper()
	return c.replayFrom(t, captureTime(from), flags...)
}

func (c capture) replayFrom(t *testing.T, from time.Time, flags ...string) snapshots {
	t.Helper()
	stdout, stderr, code := run(t, append([]string{
		"replay", "--json", "--prometheus", string(c.prometheus),
		"--from", from.Format(time.RFC3339), "--to", c.truth[len(c.truth)-1].at.Format(time.RFC3339),
	}, flags...)...)
	if code != 0 {
		t.Fatalf("exit code %d: %s", code, stderr)
	}
	return parseSnapshots(t, stdout)
}

// reading is the right way to read a capture from one set of series.
type reading struct {
	flags []string
	// onsets are the times at which the clients were dropped, one for each storm.
	onsets []string
	// findings are all that may be raised, and undecided are among those that must be left open.
	findings, undecided []string
	// endsOpen is the doubt that is left at the end, where metrics cannot earn a green.
	endsOpen string
	also     func(*testing.T, snapshots)
}

func (c capture) expect(t *testing.T, name string, want reading) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		got := c.replay(t, captureStart, want.flags...)
		defer got.logOnFailure(t)
		if _, back := got.agreeWith(t, c.truth, 3*captureScrape, time.Minute); back < 120 {
			t.Errorf("only %d calm seconds were judged", back)
		}
		if got.storms() != len(want.onsets) {
			t.Errorf("%d storms, want %d", got.storms(), len(want.onsets))
		}
		for i, clock := range want.onsets {
			onset := captureTime(clock)
			if s := got.at(onset.Add(3 * captureScrape)); s.Storm == nil || s.Storm.Number != i+1 || s.Storm.Onset.Sub(onset).Abs() > 2*captureScrape {
				t.Errorf("three scrapes after the drop at %s, the storm is %+v", clock, s.Storm)
			}
		}
		findings, undecided := got.raised()
		if !slices.Equal(findings, want.findings) {
			t.Errorf("the findings are %v, want %v", findings, want.findings)
		}
		for _, id := range want.undecided {
			if !slices.Contains(undecided, id) {
				t.Errorf("%s is not among the undecided, %v", id, undecided)
			}
		}
		last := got.last()
		if last.AllClear != (want.endsOpen == "") || last.State != view.StateSteady || last.Streams.Missing.Low > last.Streams.Missing.High/10 || !strings.Contains(last.Reason, want.endsOpen) {
			t.Errorf("it ends at %s", describe(last))
		}
		if want.also != nil {
			want.also(t, got)
		}
		c.expectTheSameFrom(t, "09:18:47", got, want.flags)
	})
}

// expectTheSameFrom opens a second window in mid-incident.
func (c capture) expectTheSameFrom(t *testing.T, from string, early snapshots, flags []string) {
	t.Helper()
	late := c.replay(t, from, flags...)
	late.after(captureTime(from)).never(t, "a window from "+from+" differs", func(s view.Snapshot) bool {
		other := early.at(s.Time)
		return other.Time.Equal(s.Time) && (s.State != other.State || s.AllClear != other.AllClear || len(s.Findings) != len(other.Findings))
	})
	if !late.after(captureTime(from)).any(func(s view.Snapshot) bool { return early.at(s.Time).Time.Equal(s.Time) }) {
		t.Error("the two windows have no moment in common")
	}
}

// during returns the snapshots between two times of day.
func during(list snapshots, from, to string) snapshots {
	return list.after(captureTime(from)).before(captureTime(to))
}

func TestCapturedCrashesAreTwoStormsWithAnEstimate(t *testing.T) {
	t.Parallel()
	c, onsets := loadCapture(t, "crash"), []string{"09:17:32", "09:24:42"}
	estimates := func(t *testing.T, got snapshots) {
		back := captureTime("09:20:42")
		// In the last 20 s, "now" is within the tolerance, so no estimate is needed.
		for at := captureTime(onsets[0]).Add(time.Minute); back.Sub(at) > 20*time.Second; at = at.Add(time.Second) {
			s, left := got.at(at), back.Sub(at)
			if s.Storm == nil || s.Storm.ETA == nil || (s.Storm.ETA.Duration()-left).Abs() > max(20*time.Second, left*35/100) {
				t.Fatalf("with %s to go: %s", left, describe(s))
			}
		}
	}
	c.expect(t, "proxy", reading{flags: proxyAlone, onsets: onsets, endsOpen: halved, also: estimates})
	c.expect(t, "pods", reading{flags: podsAlone, onsets: onsets, endsOpen: halved, also: estimates})
}

func TestACapturedRollingDeployIsNoStorm(t *testing.T) {
	t.Parallel()
	c := loadCapture(t, "deploy")
	progresses := func(t *testing.T, got snapshots) {
		var done []int
		for _, s := range during(got, "09:17:32", "09:20:30") {
			if s.Deploy != nil && s.Deploy.Total == 3 {
				done = append(done, s.Deploy.Done)
			}
		}
		if done = slices.Compact(done); len(done) < 2 || !slices.IsSorted(done) {
			t.Errorf("of three pods, the deploy had done %v", done)
		}
		during(got, "09:25:00", "09:28:00").never(t, "a deploy long after the last", func(s view.Snapshot) bool { return s.Deploy != nil })
	}
	c.expect(t, "proxy", reading{flags: proxyAlone, endsOpen: halved, also: progresses})
	c.expect(t, "pods", reading{flags: podsAlone, endsOpen: halved, also: progresses})
}

func TestOfTheCapturedNoiseOnlyADroppedTenantIsAStorm(t *testing.T) {
	t.Parallel()
	c, onsets := loadCapture(t, "noise"), []string{"09:25:53"}
	greenUntil := func(clock string) func(*testing.T, snapshots) {
		return func(t *testing.T, got snapshots) {
			during(got, "09:16:30", clock).never(t, "not green", func(s view.Snapshot) bool { return !s.AllClear })
		}
	}
	c.expect(t, "pods", reading{flags: podsAlone, onsets: onsets, also: greenUntil(onsets[0])})
	c.expect(t, "both", reading{flags: bothLayers, onsets: onsets, also: greenUntil(onsets[0])})
	c.expect(t, "proxy", reading{flags: proxyAlone, onsets: onsets, endsOpen: "only reloaded", also: func(t *testing.T, got snapshots) {
		greenUntil("09:19:02")(t, got)
		if s := got.at(captureTime("09:19:32")); s.AllClear || len(s.Undecided) == 0 || !strings.Contains(s.Reason, "only reloaded") {
			t.Errorf("after the reload: %s", describe(s))
		}
	}})

	c.expect(t, "pods by tenant and zone", reading{flags: append([]string{"--by", "tenant,zone"}, podsAlone...), onsets: onsets, also: func(t *testing.T, got snapshots) {
		got.after(captureTime("09:16:00")).never(t, "groups that do not sum to the total", func(s view.Snapshot) bool {
			sums := map[string]int64{}
			for _, g := range s.Groups {
				if g.Active != nil && g.Value != "" {
					sums[g.Label] += *g.Active
				}
			}
			return sums["tenant"] != *s.Streams.Active || sums["zone"] != *s.Streams.Active
		})
		if cause := got.last().Storm.Cause; !strings.Contains(cause, "tenant acme") {
			t.Errorf("the cause is %q", cause)
		}
	}})
}

func TestCapturedOverloadsAreNeverGreen(t *testing.T) {
	t.Parallel()
	c, onsets := loadCapture(t, "overload"), []string{"09:17:32", "09:21:24"}
	// The second has abortonclose.
	overloads := func(got snapshots) snapshots {
		return slices.Concat(during(got, "09:18:15", "09:19:43"), during(got, "09:22:05", "09:25:30"))
	}
	c.expect(t, "proxy", reading{flags: proxyAlone, onsets: onsets, findings: []string{"retry-overload"}, also: func(t *testing.T, got snapshots) {
		overloads(got).never(t, "no retry-overload", func(s view.Snapshot) bool { return !hasFinding("retry-overload")(s) })
		overloads(got).never(t, "queued requests count as streams", func(s view.Snapshot) bool { return *s.Streams.Active > 120 })
	}})
	// The pods answer each attempt, and cannot see that its client has already left.
	c.expect(t, "pods", reading{flags: podsAlone, onsets: onsets, undecided: []string{"retry-overload", "flapping"}})
}
