package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// These captures are of other proxies and servers, and in most of them some clients never return.
func TestTheRangeHoldsTheCapturedClientsOwnCount(t *testing.T) {
	t.Parallel()
	const pods = "--match job=push --preset " + incidents + "push.yaml"
	for _, want := range []struct {
		capture, flags string
		scrape         time.Duration
		// storms is the fewest and the most that are right.
		storms   [2]int
		stranded bool
	}{
		{"rollout", pods, 5 * time.Second, [2]int{0, 1}, true},
		{"giveup", "--match job=edge", 5 * time.Second, [2]int{1, 1}, true},
		{"scale", pods, 5 * time.Second, [2]int{0, 0}, false},
		{"outage-again", pods, 5 * time.Second, [2]int{1, 1}, false},
		{"nats", "--active gnatsd_varz_connections --accepted gnatsd_varz_total_connections", 5 * time.Second, [2]int{2, 2}, true},
		{
			"mixed-clients", "--match job=realtime --active rt_connected_clients --accepted rt_connects_total --shed rt_throttled_total --by transport",
			15 * time.Second, [2]int{1, 1}, true,
		},
	} {
		t.Run(want.capture, func(t *testing.T) {
			t.Parallel()
			c := loadCapture(t, want.capture)
			truth := c.truth[90:] // The clients first connect in that time.
			got := c.replayFrom(t, truth[0].at, strings.Fields(want.flags)...)
			defer got.logOnFailure(t)
			got.agreeWith(t, truth, max(35*time.Second, 3*want.scrape), 75*time.Second)
			if n := got.storms(); n < want.storms[0] || n > want.storms[1] {
				t.Errorf("%d storms, want %v", n, want.storms)
			}
			if findings, _ := got.raised(); slices.Contains(findings, "stranded") != want.stranded {
				t.Errorf("the findings are %v", findings)
			}
			if out, held := got.holdTruth(truth, 2*want.scrape); held*10 < out*9 || (want.stranded && out == 0) {
				t.Errorf("the range held the truth in %d of %d seconds with clients out", held, out)
			}
		})
	}
}

// holdTruth counts the seconds with clients out, and those in which the range met the truth of the last lag.
func (list snapshots) holdTruth(truth []headcount, lag time.Duration) (out, held int) {
	for i, h := range truth {
		if !h.out() {
			continue
		}
		out++
		var lately []int64
		for _, then := range truth[max(0, i-int(lag.Seconds())) : i+1] {
			lately = append(lately, int64(then.wanted-then.connected))
		}
		if m := list.at(h.at).Streams.Missing; m != nil && m.Low <= slices.Max(lately) && slices.Min(lately) <= m.High {
			held++
		}
	}
	return out, held
}
