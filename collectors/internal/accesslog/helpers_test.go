package accesslog

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"stormwatch/collectors/internal/source"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC // HAProxy's times have no zone
	_ = os.Setenv("TZ", "UTC")
	goleak.VerifyTestMain(m)
}

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

// haproxyLine is a request that began at a time. state is the termination state.
func haproxyLine(start time.Time, lasts time.Duration, status int, state, target string) string {
	return fmt.Sprintf("10.1.2.3:40000 [%s] web streams/s1 0/0/0/0/%d %d 100 - - %s 1/1/1/1/0 0/0 \"GET %s HTTP/1.1\"\n",
		start.UTC().Format("02/Jan/2006:15:04:05.000"), lasts.Milliseconds(), status, state, target)
}

func after(seconds float64) time.Time { return noon.Add(time.Duration(seconds * float64(time.Second))) }

func open(tb testing.TB, o Options) *Log {
	tb.Helper()
	o.Names = &source.Names{}
	if o.Every == 0 {
		o.Every = time.Second
	}
	l, err := New(o)
	if err != nil {
		tb.Fatal(err)
	}
	return l
}

func byUser(paths ...string) Options {
	return Options{Paths: paths, StreamPaths: []string{"/events"}, ClientID: "query:u"}
}

// seen is a sink that keeps everything.
type seen struct {
	mu      sync.Mutex
	all     []observe.Observation
	page    observe.ProbePage
	contact observe.Contact
	events  []observe.ClientEvent
	notices []observe.Notice
	cohorts map[string]int
}

func (*seen) Now() time.Time { return time.Now() }

func (s *seen) Observe(o observe.Observation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all = append(s.all, o); o.Contact != nil {
		s.contact = *o.Contact
		return
	}
	s.page, s.events = *o.Probe, append(s.events, o.Probe.Events...)
	s.notices = append(s.notices, o.Probe.Notices...)
	if s.cohorts == nil {
		s.cohorts = map[string]int{}
	}
	for _, c := range o.Probe.Clients {
		s.cohorts[c.Cohort]++
	}
}

// totals spells the counters of the latest page.
func (s *seen) totals() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.page
	if p.Attempts == nil {
		return "no page"
	}
	return fmt.Sprintf("attempts=%d accepted=%d shed=%d abandoned=%d ended=%d", *p.Attempts, p.Accepted, p.Shed, *p.Abandoned, *p.Ended)
}

func (s *seen) state() observe.Contact {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contact
}

// story spells each event, with its time in seconds after noon.
func (s *seen) story() string {
	var events []string
	for _, e := range s.events {
		events = append(events, strings.TrimSpace(fmt.Sprintf("%g %s %s", float64(e.At-unixOf(noon))/1000, e.Kind, e.Outcome)))
	}
	return strings.Join(events, ", ")
}

func readPast(tb testing.TB, o Options, from, to time.Time) (*seen, error) {
	tb.Helper()
	s := &seen{}
	for each, err := range open(tb, o).Past(tb.Context(), from, to) {
		if err != nil {
			return s, err
		}
		s.Observe(each)
	}
	return s, nil
}

func readWhole(tb testing.TB, o Options) *seen {
	tb.Helper()
	s, err := readPast(tb, o, time.Time{}, time.Time{})
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func logFile(tb testing.TB, lines ...string) string {
	tb.Helper()
	return testkit.WriteFile(tb, "access.log", strings.Join(lines, ""))
}

// runLive follows a log until the test ends.
func runLive(t *testing.T, l *Log) *seen {
	t.Helper()
	s := &seen{}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx, s) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return s
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func expect[T comparable](tb testing.TB, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("\n got %v\nwant %v", got, want)
	}
}

func expectPart(tb testing.TB, got any, want string) {
	tb.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		tb.Errorf("\n got %v\nwant it to contain %s", got, want)
	}
}
