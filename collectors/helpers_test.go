package collectors

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const quick = 10 * time.Millisecond

var start2026 = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)

// log is a sink that keeps everything.
type log struct {
	mu  sync.Mutex
	all []observe.Observation
}

func (*log) Now() time.Time { return time.Now() }

func (l *log) Observe(o observe.Observation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, o)
}

func (l *log) observations() []observe.Observation {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.all)
}

// await returns the first observation that passes a test.
func (l *log) await(t *testing.T, what string, test func(observe.Observation) bool) observe.Observation {
	t.Helper()
	testkit.Eventually(t, what, func() bool { return slices.ContainsFunc(l.observations(), test) })
	all := l.observations()
	return all[slices.IndexFunc(all, test)]
}

func contactOf(source string, state observe.ContactState) func(observe.Observation) bool {
	return func(o observe.Observation) bool {
		return o.Source == source && o.Contact != nil && o.Contact.State == state
	}
}

func build(tb testing.TB, c Config) []Collector {
	tb.Helper()
	collectors, err := New(c)
	if err != nil {
		tb.Fatal(err)
	}
	return collectors
}

// runAll runs collectors until the test ends.
func runAll(t *testing.T, collectors []Collector) *log {
	t.Helper()
	l := &log{}
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for _, c := range collectors {
		group.Go(func() { c.Run(ctx, l) })
	}
	t.Cleanup(func() {
		cancel()
		group.Wait()
	})
	return l
}

func serve(tb testing.TB, handler http.HandlerFunc) *httptest.Server {
	tb.Helper()
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server
}

func servePage(tb testing.TB, text string) *httptest.Server {
	tb.Helper()
	return serve(tb, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
}

func host(server *httptest.Server) string { return server.Listener.Addr().String() }

// firstReader returns the reader of c's first URL.
func firstReader(tb testing.TB, c Config) source.Reader {
	tb.Helper()
	p := build(tb, c)[0].(*discovery.Pool)
	tb.Cleanup(p.Close)
	members, _ := p.List(tb.Context())
	return p.Open(members[0])
}

// scrapes reads each of pages in turn from one source, and returns what each read gave in words.
func scrapes(t *testing.T, c Config, pages ...string) []string {
	t.Helper()
	var served atomic.Int64
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, pages[served.Add(1)-1]) })
	c.Metrics = append([]string{server.URL}, c.Metrics...)
	r := firstReader(t, c)
	var results []string
	for range pages {
		results = append(results, strings.ReplaceAll(inWords(r.Read(t.Context(), time.Now)), host(server), "HOST"))
	}
	return results
}

func inWords(result source.Result, err error) string {
	if err != nil {
		return "error: " + fetch.Explain(err, time.Second)
	}
	var lines []string
	for _, o := range result.Observations {
		if o.Reading != nil {
			lines = append(lines, readingInWords(o.Reading))
		}
		if o.Census != nil {
			lines = append(lines, censusInWords(o.Census))
		}
	}
	if len(result.Warnings) > 0 {
		lines = append(lines, "warning: "+source.Summary(result.Warnings))
	}
	return strings.Join(lines, " | ")
}

func readingInWords(r *observe.Reading) string {
	words := []string{r.Instance, r.Preset}
	add := func(name, value string) {
		if value != "" {
			words = append(words, name+"="+value)
		}
	}
	for word, set := range map[string]bool{"proxy": r.Proxy, "removed": r.Removed} {
		if set {
			words = append(words, word)
		}
	}
	add("down", r.Down)
	add("active", extract.CountText(r.Active))
	add("cap", extract.CountText(r.Cap))
	add("accepted", extract.TotalText(r.Accepted))
	add("shed", extract.TotalText(r.Shed))
	add("version", extract.VersionText(r.Version, r.Hash))
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func censusInWords(c *observe.Census) string {
	var clients []string
	for _, h := range c.Clients {
		if h.Error != "" {
			clients = append(clients, h.ID+"?")
		} else {
			clients = append(clients, h.ID+"="+extract.VersionText(h.Version, h.Hash))
		}
	}
	return fmt.Sprintf("clients%v", clients)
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
