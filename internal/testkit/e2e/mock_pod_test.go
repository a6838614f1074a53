package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// mockPod is a metrics page that a test steers, and a watch on it. Its streams last five minutes on average.
type mockPod struct {
	jsonWatch
	mu sync.Mutex
	// open and accepted leave the ordinary visits out.
	open, accepted int
	// answer replaces the page while it is set.
	answer func(w http.ResponseWriter, page string)
	reads  int
}

func mockPage(open, accepted any) string {
	return fmt.Sprintf("process_start_time_seconds 1700000000\npush_requests_total{code=\"200\"} %v\npush_requests_total{code=\"503\"} 0\npush_open_streams %v\n", accepted, open)
}

// watchMockPod returns once the watch is green.
func watchMockPod(t *testing.T, open int, flags ...string) *mockPod {
	t.Helper()
	p, began := &mockPod{open: open, accepted: 20 * open}, time.Now()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		page := mockPage(p.open, p.accepted+int(time.Since(began).Seconds()*float64(open)/300))
		if p.reads++; p.answer != nil {
			p.answer(w, page)
			return
		}
		fmt.Fprint(w, page)
	}))
	t.Cleanup(server.Close)
	p.jsonWatch = startJSONWatch(t, append([]string{server.URL, "--preset", incidents + "push.yaml", "--interval", "250ms"}, flags...)...)
	t.Cleanup(func() { p.printed().logOnFailure(t) })
	p.awaitReads(8)
	p.until("green", isGreen)
	return p
}

func (p *mockPod) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
}

func (p *mockPod) answerWith(answer func(w http.ResponseWriter, page string)) {
	p.change(func() { p.answer = answer })
}

// awaitReads waits for n more reads, and for a snapshot that is later than they are.
func (p *mockPod) awaitReads(n int) view.Snapshot {
	p.t.Helper()
	p.change(func() { p.reads = 0 })
	testkit.Eventually(p.t, "more reads", func() (done bool) {
		p.change(func() { done = p.reads >= n })
		return done
	})
	now := time.Now()
	return p.until("a new snapshot", func(s view.Snapshot) bool { return s.Time.After(now) })
}
