package collectors

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/scrape"
	"stormwatch/collectors/internal/source"
	"stormwatch/internal/testkit"
	"stormwatch/internal/traffic/control"
	"stormwatch/model/observe"
)

// dns answers every name with its records: addresses, or host:port for SRV. With none, it fails.
type dns struct{ records atomic.Pointer[[]string] }

func newDNS(records ...string) *dns {
	d := &dns{}
	d.records.Store(&records)
	return d
}

func (d *dns) LookupNetIP(context.Context, string, string) (ips []netip.Addr, _ error) {
	for _, record := range *d.records.Load() {
		ips = append(ips, netip.MustParseAddr(record))
	}
	if len(ips) == 0 {
		return nil, errors.New("no such host")
	}
	return ips, nil
}

func (d *dns) LookupSRV(context.Context, string, string, string) (_ string, records []*net.SRV, _ error) {
	for _, record := range *d.records.Load() {
		address := netip.MustParseAddrPort(record)
		records = append(records, &net.SRV{Target: address.Addr().String() + ".", Port: address.Port()})
	}
	if len(records) == 0 {
		return "", nil, errors.New("no such host")
	}
	return "", records, nil
}

func withDNS(collectors []Collector, d *dns) []Collector {
	for _, a := range collectors[0].(*discovery.Pool).Addresses {
		a.Resolver = d
	}
	return collectors
}

func isReading(o observe.Observation) bool { return o.Reading != nil }

// story returns the kinds of a source's observations in order.
func story(l *log, source string) string {
	var words []string
	for _, o := range l.observations() {
		switch {
		case o.Source != source:
		case o.Contact != nil:
			words = append(words, string(o.Contact.State))
		default:
			words = append(words, "data")
		}
	}
	return strings.Join(words, " ")
}

func TestDiscoveryFollowsPods(t *testing.T) {
	a, b := host(servePage(t, openPage)), host(servePage(t, openPage))
	const name = "dnssrv+http://_metrics._tcp.flags.test"
	records := newDNS(a)
	l := runAll(t, withDNS(build(t, Config{Metrics: []string{name}, Interval: quick}), records))
	l.await(t, "the first pod", contactOf(a, observe.ContactUp))
	l.await(t, "the name to step aside", contactOf(name, observe.ContactRemoved))

	records.records.Store(&[]string{})
	expect(t, l.await(t, "the failed look-up", contactOf(name, observe.ContactDown)).Contact.Error, "no such host")
	if strings.Contains(story(l, a), "removed") {
		t.Error("a failed look-up removed the pod")
	}

	records.records.Store(&[]string{b})
	l.await(t, "the second pod", contactOf(b, observe.ContactUp))
	l.await(t, "the first to go", contactOf(a, observe.ContactRemoved))
	expect(t, strings.ReplaceAll(story(l, a), " data up", ""), "pending removed")
}

func TestAnInstanceIsReadOnce(t *testing.T) {
	server := servePage(t, openPage)
	_, port, _ := net.SplitHostPort(host(server))
	c := Config{Interval: quick, Metrics: []string{server.URL, host(server) + "/metrics", "dns+http://flags.test:" + port}}
	l := runAll(t, withDNS(build(t, c), newDNS("::1", "::ffff:127.0.0.1")))
	l.await(t, "the look-up", contactOf("dns+http://flags.test:"+port, observe.ContactRemoved))
	pending := slices.DeleteFunc(l.observations(), func(o observe.Observation) bool {
		return o.Contact == nil || o.Contact.State != observe.ContactPending || strings.HasPrefix(o.Source, "dns")
	})
	if len(pending) != 1 || pending[0].Source != host(server) {
		t.Errorf("sources: %+v", pending)
	}
}

func TestNamesAreUniqueAndHoldNoSecret(t *testing.T) {
	h := host(servePage(t, openPage))
	inspections, err := Inspect(t.Context(), Config{
		Metrics: []string{"http://me:hunter2@" + h + "?key=hunter2", h + "?shard=2", h + "/other"},
		Health:  []string{h + "/healthz"},
	})
	var got []string
	for _, in := range inspections {
		got = append(got, strings.Replace(in.Source, h, "H", 1))
	}
	expect(t, fmt.Sprint(got, err), "[H H #2 H/other H/healthz] <nil>")
}

func TestFileDiscovery(t *testing.T) {
	a := servePage(t, openPage)
	b := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stats" {
			_, _ = io.WriteString(w, openPage)
		}
	})
	path := testkit.WriteFile(t, "targets.json", fmt.Sprintf("[\n\t{\"targets\": [%q], \"labels\": {\"zone\": \"\"}}\n]", host(a)))
	rewrite := func(text string) {
		if err := errors.Join(os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path)); err != nil {
			t.Fatal(err)
		}
	}
	l := runAll(t, build(t, Config{Metrics: []string{"file:" + path}, Interval: quick}))
	l.await(t, "the first target", contactOf(host(a), observe.ContactUp))
	rewrite(`[{"targets": [`)
	expectPart(t, l.await(t, "the broken file", contactOf("file:targets.json", observe.ContactDown)).Contact.Error, "cut short")
	rewrite(fmt.Sprintf("- targets: [%q]\n  labels: {__metrics_path__: /stats}\n", host(b)))
	l.await(t, "the second target", contactOf(host(b)+"/stats", observe.ContactUp))
	l.await(t, "the first to go", contactOf(host(a), observe.ContactRemoved))
}

func TestAHungSourceHoldsUpNoOther(t *testing.T) {
	var requests atomic.Int64
	hung := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 && r.Context().Err() == nil {
			t.Error("a second request while the first was in flight")
		}
		<-r.Context().Done()
	})
	good := servePage(t, openPage)
	collectors := build(t, Config{Metrics: []string{hung.URL, good.URL}, Interval: quick})
	collectors[0].(*discovery.Pool).Timeout = time.Hour
	l := runAll(t, collectors)
	testkit.Eventually(t, "many reads", func() bool { return requests.Load() > 0 && strings.Count(story(l, host(good)), "up") > 10 })
	expect(t, story(l, host(hung)), "pending")
}

type readerFunc func(context.Context) error

func (f readerFunc) Read(ctx context.Context, _ func() time.Time) (source.Result, error) {
	return source.Result{}, f(ctx)
}

func TestSchedule(t *testing.T) {
	busy := fetch.RefusalError{Status: http.StatusTooManyRequests}
	overloaded := fetch.RefusalError{Status: http.StatusServiceUnavailable, RetryAfter: time.Minute}
	hang := errors.New("hang")
	for _, c := range []struct {
		name    string
		answers []error
		want    string
	}{
		{"a closed port is tried on time", []error{nil, net.ErrClosed, net.ErrClosed}, "[0s 1s 2s 3s]"},
		{"a refusal slows us, until an answer", []error{busy, busy, busy, busy, nil}, "[0s 2s 6s 14s 22s 23s]"},
		{"an overloaded server is read on time", []error{overloaded, overloaded, overloaded}, "[0s 1s 2s 3s]"},
		{"a page past the limit slows us", []error{scrape.ErrTooManySeries}, "[0s 2s]"},
		{"Retry-After is obeyed up to a minute", []error{fetch.RefusalError{Status: 429, RetryAfter: 9 * time.Second}, fetch.RefusalError{Status: 429, RetryAfter: time.Hour}}, "[0s 9s 1m9s]"},
		{"a hang times out, and is followed by a rest", []error{hang, nil}, "[0s 5.25s 6.25s]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			began, l := time.Now(), &log{}
			var times []time.Duration
			source.ScheduleOf(time.Second).Poll(ctx, l, "s", readerFunc(func(ctx context.Context) error {
				if times = append(times, time.Since(began)); len(times) > len(c.answers) {
					cancel()
					return ctx.Err()
				}
				if errors.Is(c.answers[len(times)-1], hang) {
					<-ctx.Done()
					return ctx.Err()
				}
				return c.answers[len(times)-1]
			}))
			expect(t, c.name+fmt.Sprint(times), c.name+c.want)
			expect(t, len(l.observations()), len(c.answers)) // the read that we cut short is no contact
		})
	}
}

// agent is a probe whose cursor counts its reads.
type agent struct{ control.Target }

func (agent) Metrics() http.Handler { return http.NotFoundHandler() }

func (agent) Clients(epoch, cursor string) observe.ProbePage {
	return observe.ProbePage{Kind: observe.ProbeFleet, Epoch: "e", Cursor: cursor + "x", Full: epoch != "e"}
}

func TestProbesAreFoundThroughDNSAndReadIncrementally(t *testing.T) {
	server := httptest.NewServer(control.Handler(agent{}, "token"))
	t.Cleanup(server.Close)
	c := Config{Probes: []string{strings.Replace(server.URL, "http://127.0.0.1", "dns+http://agents.test", 1)}, Token: "token", Interval: quick}
	l := runAll(t, withDNS(build(t, c), newDNS("127.0.0.1")))
	third := l.await(t, "the third page", func(o observe.Observation) bool { return o.Probe != nil && o.Probe.Cursor == "xxx" })
	if third.Source != host(server) || third.Probe.Full {
		t.Errorf("got %+v from %s", third.Probe, third.Source)
	}
	expectPart(t, readOnceBy(t, Config{Probes: []string{server.URL + "/v1/clients"}}), "missing or wrong token")
}

func readOnceBy(t *testing.T, c Config) string {
	t.Helper()
	inspections, err := Inspect(t.Context(), c)
	return fmt.Sprint(inspections, err)
}

func TestHealth(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/shed":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/login":
			http.Redirect(w, r, "/", http.StatusFound)
		}
	})
	for url, want := range map[string]observe.Health{
		server.URL:             {Status: 200},
		server.URL + "/shed":   {Status: 503},
		server.URL + "/login":  {Status: 302},
		testkit.FreeAddress(t): {Error: "connection refused"},
	} {
		result, _ := firstReader(t, Config{Health: []string{url}}).Read(t.Context(), time.Now)
		expect(t, *result.Observations[0].Health, want)
	}
}
