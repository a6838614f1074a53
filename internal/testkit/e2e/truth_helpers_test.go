package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"stormwatch/model/view"
)

// snapshots is all that a run printed, in order.
type snapshots []view.Snapshot

// parseSnapshots reads the complete lines of --json.
func parseSnapshots(t *testing.T, output string) (list snapshots) {
	t.Helper()
	for line := range strings.Lines(output[:strings.LastIndexByte(output, '\n')+1]) {
		list = append(list, view.Snapshot{})
		if err := json.Unmarshal([]byte(line), &list[len(list)-1]); err != nil {
			t.Fatal(err)
		}
	}
	if len(list) == 0 {
		t.Fatal("no snapshot was printed")
	}
	return list
}

func (w jsonWatch) printed() snapshots { return parseSnapshots(w.t, w.Stdout.String()) }

// at returns what the screen showed at a moment.
func (list snapshots) at(moment time.Time) view.Snapshot {
	return list[max(0, len(list.before(moment))-1)]
}

func (list snapshots) after(moment time.Time) snapshots {
	return list[sort.Search(len(list), func(i int) bool { return list[i].Time.After(moment) }):]
}

func (list snapshots) before(moment time.Time) snapshots {
	return list[:len(list)-len(list.after(moment))]
}

func (list snapshots) last() view.Snapshot { return list[len(list)-1] }

func (list snapshots) any(matches func(view.Snapshot) bool) bool {
	return slices.ContainsFunc(list, matches)
}

// never fails on the first snapshot that matches.
func (list snapshots) never(t *testing.T, what string, matches func(view.Snapshot) bool) {
	t.Helper()
	if i := slices.IndexFunc(list, matches); i >= 0 {
		t.Errorf("%s at %s", what, describe(list[i]))
	}
}

func (list snapshots) storms() int {
	if storm := list.last().Storm; storm != nil {
		return storm.Number
	}
	return 0
}

// raised returns the sorted ids of all that was ever a finding, and of all that was ever undecided.
func (list snapshots) raised() (findings, undecided []string) {
	for _, s := range list {
		for _, f := range s.Findings {
			findings = append(findings, f.ID)
		}
		for _, f := range s.Undecided {
			undecided = append(undecided, f.ID)
		}
	}
	slices.Sort(findings)
	slices.Sort(undecided)
	return slices.Compact(findings), slices.Compact(undecided)
}

// logOnFailure prints the snapshots at which the verdict changed.
func (list snapshots) logOnFailure(t *testing.T) {
	t.Helper()
	if !t.Failed() && !testing.Verbose() {
		return
	}
	var story, previous string
	for i, s := range list {
		if verdict := fmt.Sprint(s.State, s.AllClear, list[:i+1].storms(), len(s.Findings), len(s.Undecided)); verdict != previous {
			story, previous = story+"\n"+describe(s), verdict
		}
	}
	t.Log(story)
}

func describe(s view.Snapshot) string {
	findings, undecided := snapshots{s}.raised()
	return fmt.Sprintf("%s %s, green %t: %s; findings %v, undecided %v", s.Time.Format("15:04:05.0"), s.State, s.AllClear, s.Reason, findings, undecided)
}

func isGreen(s view.Snapshot) bool { return s.AllClear }

func inStorm(s view.Snapshot) bool { return s.State != view.StateSteady && s.State != view.StateNoData }

func hasFinding(id string) func(view.Snapshot) bool {
	return func(s view.Snapshot) bool { return findingIn(s.Findings, id) != nil }
}

// headcount is the clients' own count at one moment.
type headcount struct {
	at                time.Time
	wanted, connected int
}

func (h headcount) out() bool  { return h.connected*100 < h.wanted*85 }
func (h headcount) back() bool { return h.connected*100 >= h.wanted*95 }

// agreeWith requires no green once over 15% of the clients have been out for a time, and no alarm once 95%
// have been back for another. It returns how many counts put each rule to the test.
func (list snapshots) agreeWith(t *testing.T, truth []headcount, outFor, backFor time.Duration) (out, back int) {
	t.Helper()
	var whileOut, whileBack snapshots
	notOut, notBack := truth[0].at, truth[0].at
	for _, h := range truth {
		if !h.out() {
			notOut = h.at
		}
		if !h.back() {
			notBack = h.at
		}
		switch {
		case h.at.Sub(notOut) > outFor:
			whileOut = append(whileOut, list.at(h.at))
		case h.at.Sub(notBack) > backFor:
			whileBack = append(whileBack, list.at(h.at))
		}
	}
	whileOut.never(t, "green with clients out", isGreen)
	whileBack.never(t, "an alarm with the clients back", func(s view.Snapshot) bool { return inStorm(s) || len(s.Findings) > 0 })
	return len(whileOut), len(whileBack)
}
