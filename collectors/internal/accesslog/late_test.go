package accesslog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/model/observe"
)

// refusals returns a line for each tenth of a second after from, up to to, whose number passes a test.
func refusals(from, to time.Time, keep func(int64) bool) string {
	var text strings.Builder
	for at := from.Add(100 * time.Millisecond); !at.After(to); at = at.Add(100 * time.Millisecond) {
		if n := at.UnixMilli() / 100; keep == nil || keep(n) {
			text.WriteString(haproxyLine(at, 0, 503, "----", fmt.Sprint("/events?u=", n)))
		}
	}
	return text.String()
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, err)
	must(t, file.Close())
}

// watchFromNoon follows files at noon, with five minutes of their past.
func watchFromNoon(t *testing.T, paths ...string) *seen {
	t.Helper()
	time.Sleep(time.Until(noon))
	o := byUser(paths...)
	o.Since = 5 * time.Minute
	l := open(t, o)
	past := l.Backfill(t.Context(), time.Now())
	s := runLive(t, l)
	time.Sleep(time.Second / 2)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(past, s.all...)
	return s
}

// expectEvenPages fails unless the pages have ten lines a second from one time to another, and never many more.
func expectEvenPages(t *testing.T, s *seen, from, to time.Time) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := 0
	for _, o := range s.all {
		if o.Probe == nil {
			continue
		}
		if n := len(o.Probe.Events); n > 30 {
			t.Errorf("the page of %s has %d lines", o.At, n)
		}
		for _, e := range o.Probe.Events {
			if e.At > unixOf(from) && e.At <= unixOf(to) {
				lines++
			}
		}
	}
	expect(t, lines, int(to.Sub(from)/(100*time.Millisecond)))
}

func TestLinesInBatchesCountAtTheirOwnTime(t *testing.T) {
	for _, flush := range []time.Duration{3 * time.Second, 10 * time.Second, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			path := logFile(t, refusals(after(-120), noon, nil))
			s := watchFromNoon(t, path)
			for from := noon; from.Before(after(180)); from = from.Add(flush) {
				time.Sleep(flush)
				if c := s.state(); !c.Advice || c.Every < observe.ToMillis(flush)/4 {
					t.Fatalf("just before a flush of %s, the source is %+v", flush, c)
				}
				appendTo(t, path, refusals(from, from.Add(flush), nil))
			}
			time.Sleep(time.Second)
			expectEvenPages(t, s, after(-100), after(100))
		})
	}
}

func TestTheFirstBatchOfAnEmptyLogCountsAtItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := logFile(t)
		s := watchFromNoon(t, path)
		for at := 10.0; at <= 40; at += 10 {
			time.Sleep(10 * time.Second)
			appendTo(t, path, refusals(after(at-10), after(at), nil))
		}
		expectEvenPages(t, s, noon, after(25))
		expectPart(t, s.state().Warning, "lines come up to 11s late")
		expect(t, s.state().Advice, true)
	})
}

func TestWorkersWithABufferEachCountAtTheirOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := logFile(t)
		flush := func(at int) {
			appendTo(t, path, refusals(after(float64(at-10)), after(float64(at)), func(n int64) bool { return n%2 == int64(at/5)&1 }))
		}
		for at := -120; at <= 0; at += 5 {
			flush(at)
		}
		s := watchFromNoon(t, path)
		for at := 5; at <= 60; at += 5 {
			time.Sleep(5 * time.Second)
			flush(at)
		}
		expectEvenPages(t, s, after(-100), after(40))
	})
}

func TestLinesAfterAStallAreNoRush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := logFile(t, refusals(after(-120), noon, nil))
		s := watchFromNoon(t, path)
		time.Sleep(3 * time.Minute)
		expectPart(t, s.state().Warning, "no line since 2026-01-05 12:00:00")
		appendTo(t, path, refusals(noon, after(180), nil))
		time.Sleep(2 * time.Second)
		expectPart(t, s.state().Warning, "lines came too late to be counted")
		expectPart(t, s.state().Warning, "lines come up to 3m1s late")
	})
}

func TestALogThatIsQuieterThanUsualIsAWarning(t *testing.T) {
	sparse := func(n int64) bool { return n%3000 == 0 }
	for name, c := range map[string]struct {
		text   string
		silent bool
	}{
		"three days old":      {refusals(noon.Add(-73*time.Hour), noon.Add(-72*time.Hour), func(n int64) bool { return n%10 == 0 }), true},
		"busy until just now": {refusals(after(-300), after(-100), nil), true},
		"one old line":        {haproxyLine(noon.Add(-2*time.Hour), 0, 503, "----", "/events"), true},
		"quiet as usual":      {refusals(after(-7200), after(-600), sparse), false},
		"one recent line":     {haproxyLine(after(-600), 0, 503, "----", "/events"), false},
	} {
		synctest.Test(t, func(t *testing.T) {
			got := watchFromNoon(t, logFile(t, c.text)).state()
			if got.State != observe.ContactUp || got.Advice == c.silent || strings.Contains(got.Warning, "no line since") != c.silent {
				t.Errorf("%s: %+v", name, got)
			}
		})
	}
}

func TestReadabilityIsJudgedOnRecentLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := logFile(t, refusals(after(-290), noon, nil))
		s := watchFromNoon(t, path)
		appendTo(t, path, strings.Repeat(`{"status":200,"path":"/events"}`+"\n", 30))
		time.Sleep(time.Second)
		expectPart(t, s.state().Error, "none of its last 30 lines can be read: the JSON has no field for time")
		appendTo(t, path, strings.Repeat(haproxyLine(time.Now(), 0, 503, "----", "/events"), 1000))
		time.Sleep(time.Second)
		expect(t, s.state().Advice, true)
	})
}

func TestSeveralLiveLogsAndTheirRotations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		a, b := filepath.Join(dir, "a.log"), filepath.Join(dir, "b.log")
		even, odd := func(n int64) bool { return n%2 == 0 }, func(n int64) bool { return n%2 == 1 }
		appendTo(t, a+".2.gz", compressed(t, refusals(after(-200), after(-150), even)))
		appendTo(t, a+".1", refusals(after(-150), after(-100), even))
		appendTo(t, a, refusals(after(-100), noon, even))
		appendTo(t, b, refusals(after(-200), noon, odd))
		s := watchFromNoon(t, a+"*", b)
		for at := 1.0; at <= 130; at++ {
			if time.Sleep(time.Second); at == 10 {
				must(t, os.Rename(a, a+".1"))
			}
			appendTo(t, a, refusals(after(at-1), after(at), even))
			if at <= 60 && int(at)%10 == 0 {
				appendTo(t, b, refusals(after(at-10), after(at), odd))
			}
		}
		expectEvenPages(t, s, after(-200), after(50))
		time.Sleep(20 * time.Second)
		expectPart(t, s.state().Warning, "b.log: no line since")
		expect(t, strings.Contains(s.state().Warning, "a.log"), false)
	})
}

func TestLinesInAnotherZoneAreCountedAndNamed(t *testing.T) {
	for off, want := range map[time.Duration]string{2 * time.Hour: "2h0m0s ahead", -330 * time.Minute: "5h30m0s ago", 41 * time.Second: "41s ahead"} {
		withProxyLog(t, os.O_APPEND, func(p *proxyLog) {
			for range 2 {
				appendTo(p.t, p.path, haproxyLine(time.Now().Add(off+time.Second/4), 0, 503, "----", "/events"))
				p.written++
				p.expectEachLineOnce()
			}
			expectPart(p.t, p.state().Warning, "new lines are dated "+want)
		})
	}
}

func TestTheHistoryThatAPipeBeginsWithIsNoRush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(noon))
		l := open(t, byUser(StandardInput))
		l.follow(unixOf(noon))
		time.Sleep(time.Second)
		delivery{to: l.live.feeds[0], bytes: []byte(refusals(after(-600), after(1), nil))}.arrive()
		s := &seen{}
		l.publish(s, true)
		expect(t, s.page.Shed, 20) // whole seconds may date a line up to one too early
		expect(t, s.contact.Advice, true)
	})
}

func TestAWatchLooksBackToBeforeALoss(t *testing.T) {
	calm := func(from, to float64) string {
		return refusals(after(from), after(to), func(n int64) bool { return n%100 == 0 })
	}
	for text, want := range map[string]time.Time{
		calm(-7200, 0): after(-900),
		calm(-7200, -3600) + refusals(after(-3600), after(-3590), nil) + calm(-3590, 0): after(-4500),
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(noon))
			o := byUser(logFile(t, text))
			o.Since, o.LookBack = 15*time.Minute, true
			expect(t, open(t, o).Backfill(t.Context(), noon)[0].At, want)
		})
	}
}
