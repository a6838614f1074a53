//nolint:thelper // these are tests, which together runs
package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

func TestFindingsFromAPagesFlows(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"flapping in step":         flappingPage(200, time.Second),
		"flapping at random":       flappingPage(20_000, time.Millisecond),
		"duplicates after a gap":   duplicatingPage(4),
		"duplicates between reads": duplicatingPage(0),
	})
}

// flappingPage closes each stream a second after it opens, in batches that are some time apart.
func flappingPage(open int, batch time.Duration) func(*testing.T) {
	return func(t *testing.T) {
		p := watchMockPod(t, open)
		p.awaitReads(40)
		released, before := time.Now(), p.accepted
		p.answerWith(func(w http.ResponseWriter, page string) {
			fmt.Fprint(w, page)
			p.accepted = before + int(time.Since(released).Truncate(batch).Seconds()*float64(open))
		})
		onset := p.until("a storm", inStorm).Time
		p.until("flapping", hasFinding("flapping"))
		p.awaitReads(40)
		p.printed().after(onset).never(t, "a pause in the storm", func(s view.Snapshot) bool { return s.AllClear || s.State == view.StateSteady })
		p.answerWith(nil)
		p.until("green after the rollback", isGreen)
		if findings, _ := p.printed().raised(); p.printed().storms() != 1 || !slices.Equal(findings, []string{"flapping"}) {
			t.Errorf("%d storms and the findings %v", p.printed().storms(), findings)
		}
	}
}

// duplicatingPage opens two streams for each that is lost, after showing none for some reads.
func duplicatingPage(emptyReads int) func(*testing.T) {
	return func(t *testing.T) {
		recording := filepath.Join(t.TempDir(), "run.jsonl.gz")
		p := watchMockPod(t, 50, "--record", recording)
		p.awaitReads(40)
		var doubled time.Time
		for _, open := range []int{100, 200} {
			if emptyReads > 0 {
				p.change(func() { p.open = 0 })
				p.awaitReads(emptyReads)
			}
			p.change(func() { p.open, p.accepted = open, p.accepted+open })
			if s := p.awaitReads(4); doubled.IsZero() {
				doubled = s.Time
			}
			p.awaitReads(36)
		}
		p.until("duplicate-streams", hasFinding("duplicate-streams"))
		p.printed().after(doubled).never(t, "green", isGreen)
		p.Stop()
		expectEventsInOrder(t, recording)
	}
}

func expectEventsInOrder(t *testing.T, recording string) {
	t.Helper()
	report := runExpecting(t, []string{"report", recording}, 0, "50, then 100, then 200")
	var times []time.Time
	for _, row := range regexp.MustCompile(`(?m)^\| (\d\d:\d\d:\d\d) \|`).FindAllStringSubmatch(report, -1) {
		at, _ := time.Parse(time.TimeOnly, row[1])
		if len(times) > 0 && times[0].Sub(at) > 12*time.Hour { // past midnight
			at = at.AddDate(0, 0, 1)
		}
		times = append(times, at)
	}
	if len(times) < 5 || !slices.IsSortedFunc(times, time.Time.Compare) {
		t.Errorf("want two storms, their ends and a finding, in order:\n%s", report)
	}
}
