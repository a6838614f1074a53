//go:build unix

//nolint:thelper // these are tests, which together runs
package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// awaitDoubt waits for a screen that is not green and has some words.
func (p *mockPod) awaitDoubt(words string) {
	p.t.Helper()
	p.until("a doubt with "+words, func(s view.Snapshot) bool {
		return !s.AllClear && strings.Contains(fmt.Sprint(s.Reason, s.Doubts, s.Sources), words)
	})
}

// expectNothingInvented allows no storm, no finding, and no more arrivals than the ordinary visits of 5,000 streams.
func (p *mockPod) expectNothingInvented() {
	p.t.Helper()
	got := p.printed()
	got.never(p.t, "an alarm", func(s view.Snapshot) bool { return s.Storm != nil || len(s.Findings) > 0 })
	got.never(p.t, "invented arrivals", func(s view.Snapshot) bool {
		return s.Accepted.Total != nil && float64(*s.Accepted.Total) > 100+20*s.Time.Sub(got[0].Time).Seconds()
	})
}

// expectRecovery puts the true page back.
func (p *mockPod) expectRecovery() {
	p.t.Helper()
	p.answerWith(nil)
	p.awaitReads(4)
	p.until("green again", isGreen)
	p.expectNothingInvented()
}

func TestADoubtfulReadingIsNeitherAStormNorGreen(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"two replicas":                   twoReplicas("process_start_time_seconds 1700000500\n"),
		"two replicas that began as one": twoReplicas("process_start_time_seconds 1700000000\n"),
		"a counter slips":                slippingCounter,
		"a cut body":                     cutBody,
		"a gauge turns NaN":              gaugeTurnsNaN,
		"503s make no storm":             unavailableInCalm,
		"503s hide no storm":             unavailableInAStorm,
	})
}

func twoReplicas(started string) func(*testing.T) {
	return func(t *testing.T) {
		p, other := watchMockPod(t, 5000), false
		p.answerWith(func(w http.ResponseWriter, page string) {
			if other = !other; other {
				_, figures, _ := strings.Cut(mockPage(2000, 40000), "\n")
				page = started + figures
			}
			fmt.Fprint(w, page)
		})
		p.awaitDoubt("load-balanced")
		p.awaitDoubt("dns+http://")
		known := time.Now()
		p.awaitReads(12)
		p.printed().after(known).never(t, "green", isGreen)
		p.expectNothingInvented()
	}
}

func slippingCounter(t *testing.T) {
	p := watchMockPod(t, 5000)
	// The true page of the first read is held, so that the slip is by exactly one.
	var held int
	p.answerWith(func(w http.ResponseWriter, page string) {
		if held == 0 {
			_, _ = fmt.Sscanf(strings.Split(page, "\n")[1], `push_requests_total{code="200"} %d`, &held)
			fmt.Fprint(w, page)
			return
		}
		fmt.Fprint(w, mockPage(5000, held-1))
		p.answer = nil
	})
	p.awaitReads(3)
	p.expectRecovery()
}

func cutBody(t *testing.T) {
	p := watchMockPod(t, 5000)
	p.answerWith(func(w http.ResponseWriter, page string) { fmt.Fprint(w, strings.TrimSuffix(page, "00\n")) })
	p.awaitDoubt("cut")
	p.expectRecovery()
	p.printed().never(t, "the cut number", func(s view.Snapshot) bool { return s.Streams.Active != nil && *s.Streams.Active != 5000 })
}

func gaugeTurnsNaN(t *testing.T) {
	p := watchMockPod(t, 5000)
	p.answerWith(func(w http.ResponseWriter, page string) {
		fmt.Fprint(w, strings.Replace(page, "streams 5000", "streams NaN", 1))
	})
	p.awaitDoubt("push_open_streams is not a number")
	known := time.Now()
	p.awaitReads(8)
	p.printed().after(known).never(t, "green", isGreen)
	p.expectRecovery()
}

func unavailable(w http.ResponseWriter, _ string) { w.WriteHeader(http.StatusServiceUnavailable) }

func unavailableInCalm(t *testing.T) {
	p := watchMockPod(t, 5000)
	p.answerWith(unavailable)
	p.awaitDoubt("503")
	p.awaitReads(8)
	p.expectRecovery()
}

// Everyone is dropped and comes back while the page cannot be read.
func unavailableInAStorm(t *testing.T) {
	p := watchMockPod(t, 5000)
	p.answerWith(unavailable)
	p.awaitDoubt("503")
	p.awaitReads(8)
	p.change(func() { p.accepted, p.answer = p.accepted+5000, nil })
	p.until("the storm", func(s view.Snapshot) bool { return s.Storm != nil })
}

// suspend stops the watch for 22 s, in which the pod changes.
func (p *mockPod) suspend(meanwhile func()) {
	p.t.Helper()
	signal := func(s syscall.Signal) {
		if err := p.Cmd.Process.Signal(s); err != nil {
			p.t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	time.Sleep(22 * time.Second)
	p.change(meanwhile)
	signal(syscall.SIGCONT)
}

func TestASuspensionNeitherMakesNorHidesAStorm(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	hidden := func(open, returned int) func(*testing.T) {
		return func(t *testing.T) {
			p := watchMockPod(t, 5000)
			p.awaitReads(40)
			p.suspend(func() { p.open, p.accepted = open, p.accepted+returned })
			resumed := time.Now()
			p.until("the storm", func(s view.Snapshot) bool { return s.Storm != nil })
			if open < 5000 {
				p.awaitReads(8)
				p.printed().after(resumed).never(t, "green with clients out", isGreen)
			}
		}
	}
	together(t, map[string]func(*testing.T){
		"calm": func(t *testing.T) {
			p := watchMockPod(t, 5000)
			p.awaitReads(40)
			p.suspend(func() {})
			p.expectRecovery()
		},
		"all are dropped and return": hidden(5000, 5000),
		"half are still out":         hidden(2500, 0),
	})
}

func TestLightChurnStaysGreen(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	p, rng := watchMockPod(t, 300), rand.New(rand.NewPCG(1, 2))
	p.answerWith(func(w http.ResponseWriter, page string) {
		fmt.Fprint(w, page)
		away := rng.IntN(4)
		p.accepted += max(0, 300-away-p.open)
		p.open = 300 - away
	})
	began := time.Now()
	p.awaitReads(80)
	p.printed().after(began).never(t, "not green", func(s view.Snapshot) bool { return !s.AllClear && s.Sources[0].Up })
}
