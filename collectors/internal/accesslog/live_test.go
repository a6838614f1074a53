package accesslog

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// proxyLog is a file that a proxy has open, and a follower of it, on virtual time.
type proxyLog struct {
	*seen
	t       *testing.T
	path    string
	file    *os.File
	written int
}

func withProxyLog(t *testing.T, flags int, test func(*proxyLog)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(noon))
		p := &proxyLog{t: t, path: logFile(t)}
		p.reopen(flags)
		p.write(300) // before the follower came
		p.written = 0
		time.Sleep(time.Second)
		p.seen = runLive(t, open(t, byUser(p.path)))
		time.Sleep(time.Second / 2)
		test(p)
	})
}

func (p *proxyLog) reopen(flags int) {
	file, err := os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE|flags, 0o600)
	must(p.t, err)
	p.t.Cleanup(func() { _ = file.Close() })
	p.file = file
}

func (p *proxyLog) write(lines int) {
	for range lines {
		p.written++
		_, err := p.file.WriteString(haproxyLine(time.Now(), 0, 503, "----", fmt.Sprintf("/events?u=%04d", p.written)))
		must(p.t, err)
	}
}

func (p *proxyLog) expectEachLineOnce() {
	p.t.Helper()
	time.Sleep(time.Second)
	expect(p.t, p.totals(), fmt.Sprintf("attempts=%d accepted=0 shed=%[1]d abandoned=0 ended=0", p.written))
	if c := p.state(); c.State != observe.ContactUp || strings.Contains(c.Warning, "could not be read") {
		p.t.Errorf("the source is %+v", c)
	}
}

func TestRotationByRenaming(t *testing.T) {
	withProxyLog(t, os.O_APPEND, func(p *proxyLog) {
		for range 3 {
			p.write(5)
			must(p.t, os.Rename(p.path, p.path+".1"))
			p.write(5)
			p.expectEachLineOnce()
			must(p.t, os.WriteFile(p.path, nil, 0o600))
			time.Sleep(5 * time.Minute)
			p.write(5) // the proxy has yet to reopen its log
			p.expectEachLineOnce()
			p.write(5)
			p.reopen(os.O_APPEND)
			p.write(5)
			p.expectEachLineOnce()
		}
	})
}

func TestRotationByCopyingAndTruncating(t *testing.T) {
	for _, flags := range []int{os.O_APPEND, 0} {
		withProxyLog(t, flags, func(p *proxyLog) {
			// The file is shorter, as long, and longer at the next read.
			for _, lines := range []int{10, 10, 500} {
				p.write(5)
				text, err := os.ReadFile(p.path)
				must(p.t, err)
				must(p.t, os.WriteFile(p.path+".1", text, 0o600))
				must(p.t, os.Truncate(p.path, 0))
				p.write(lines)
				p.expectEachLineOnce()
			}
		})
	}
}

func TestHalfALineWaitsForItsRest(t *testing.T) {
	withProxyLog(t, os.O_APPEND, func(p *proxyLog) {
		line := haproxyLine(time.Now(), 0, 503, "----", "/events")
		for _, half := range []string{line[:50], line[50:]} {
			p.expectEachLineOnce()
			_, err := p.file.WriteString(half)
			must(p.t, err)
		}
		p.written++
		p.expectEachLineOnce()
	})
}

func TestALogThatIsRemovedIsDownUntilItIsBack(t *testing.T) {
	withProxyLog(t, os.O_APPEND, func(p *proxyLog) {
		must(p.t, os.Remove(p.path))
		time.Sleep(2 * time.Minute)
		expect(p.t, p.state().State, observe.ContactDown)
		p.reopen(os.O_APPEND)
		p.write(3)
		p.expectEachLineOnce()
	})
}

func TestALiveStreamIsToldAtItsEndWithItsTrueStart(t *testing.T) {
	withProxyLog(t, os.O_APPEND, func(p *proxyLog) {
		_, err := p.file.WriteString(haproxyLine(after(-99), 100*time.Second, 200, "SD--", "/events"))
		must(p.t, err)
		time.Sleep(time.Second)
		p.mu.Lock()
		defer p.mu.Unlock()
		expect(p.t, p.story(), "-99 attempt accepted, 1 end reset")
		expect(p.t, p.page.LateAccepts, true)
	})
}

func TestALogThatShowsNoStreamIsNeverAllClear(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "up so far, it has no lines",
		oneClient[1]:                  "up so far, no request matches --stream-path (the busiest are GET /api)",
		strings.Repeat("hello\n", 30): "down none of its 30 lines",
		compressed(t, oneClient[0]):   "down it is compressed",
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(noon))
			s := runLive(t, open(t, byUser(logFile(t, text))))
			time.Sleep(5 * time.Second)
			c := s.state()
			expectPart(t, string(c.State)+" "+c.Error+c.Warning, want)
			expect(t, c.Advice, false)
			expect(t, s.totals() == "no page", c.State == observe.ContactDown)
		})
	}
}

func TestBackfillReadsOnlyTheRecentPastAndRunCarriesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(noon))
		p := &proxyLog{t: t, path: logFile(t)}
		p.reopen(os.O_APPEND)
		for range 3600 {
			p.write(2)
			time.Sleep(time.Second)
		}
		o := byUser(p.path)
		o.Since = 10 * time.Minute
		l := open(t, o)
		past := l.Backfill(t.Context(), time.Now())
		expect(t, past[0].At, after(3000))
		expect(t, past[len(past)-2].Probe.Shed, 1200)
		expect(t, l.parser.lines < 2400, true)

		p.written, p.seen = 1200, runLive(t, l)
		time.Sleep(time.Second / 2)
		p.write(7)
		p.expectEachLineOnce()
	})
}

func TestAPipeIsFollowedUntilItEnds(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer func(was *os.File) { os.Stdin = was }(os.Stdin)
	os.Stdin = r
	o := byUser(StandardInput)
	o.Every = 10 * time.Millisecond
	s := runLive(t, open(t, o))
	_, err = w.WriteString(haproxyLine(time.Now(), 0, 503, "----", "/events"))
	must(t, err)
	testkit.Eventually(t, "the line", func() bool { return strings.Contains(s.totals(), "shed=1") })
	must(t, w.Close())
	testkit.Eventually(t, "the end", func() bool { return strings.Contains(s.state().Error, "it has ended") })
}
