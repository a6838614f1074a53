package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// pushPod is an SSE server with the metrics of testdata/incidents/push.yaml, and none of Stormwatch's code.
type pushPod struct {
	server   *http.Server
	started  time.Time
	draining atomic.Bool
	// handshake is how long each admission holds the pod's one worker, even if its client has left.
	handshake atomic.Int64
	worker    sync.Mutex

	mu       sync.Mutex
	streams  map[*http.Request]context.CancelFunc
	accepted int
}

func startPushPod(t *testing.T, address string) *pushPod {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	p, routes := &pushPod{started: time.Now(), streams: map[*http.Request]context.CancelFunc{}}, http.NewServeMux()
	routes.HandleFunc("/events", p.stream)
	routes.HandleFunc("/metrics", p.metrics)
	routes.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if p.draining.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	p.server = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = p.server.Serve(listener) }() // it ends when it is closed
	t.Cleanup(func() { p.server.Close() })
	return p
}

func (p *pushPod) stream(w http.ResponseWriter, r *http.Request) {
	p.worker.Lock()
	time.Sleep(time.Duration(p.handshake.Load()))
	p.worker.Unlock()

	ctx, end := context.WithCancel(r.Context())
	defer end()
	p.mu.Lock()
	p.streams[r] = end
	p.accepted++
	p.mu.Unlock()
	// Without abortonclose, only a write shows HAProxy that a client has left.
	for send(w, ": open\n\n"); sleep(ctx, 500*time.Millisecond); {
		send(w, ": heartbeat\n\n")
	}
	p.mu.Lock()
	delete(p.streams, r)
	p.mu.Unlock()
}

func (p *pushPod) metrics(w http.ResponseWriter, _ *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	fmt.Fprintf(w, "push_open_streams %d\npush_requests_total{code=\"200\"} %d\npush_requests_total{code=\"503\"} 0\nprocess_start_time_seconds %d\n",
		len(p.streams), p.accepted, p.started.Unix())
}

// drop ends up to n streams, and reports whether there were any.
func (p *pushPod) drop(n int) (dropped bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r, end := range p.streams {
		if n--; n < 0 {
			break
		}
		end()
		delete(p.streams, r)
		dropped = true
	}
	return dropped
}

// audience is a fixed number of clients who count themselves. Each visitor who leaves is replaced, and nobody gives up.
type audience struct {
	wanted    int
	connected atomic.Int64

	mu    sync.Mutex
	truth []headcount
}

func startAudience(t *testing.T, url string, wanted int, patience, meanVisit time.Duration) *audience {
	t.Helper()
	a := &audience{wanted: wanted}
	client := &http.Client{Transport: &http.Transport{ResponseHeaderTimeout: patience, DisableKeepAlives: true}}
	for range wanted {
		go func() {
			for sleep(t.Context(), rand.N(300*time.Millisecond)) {
				a.visit(t.Context(), client, url, time.Duration(rand.ExpFloat64()*float64(meanVisit)))
			}
		}()
	}
	go func() {
		for sleep(t.Context(), 250*time.Millisecond) {
			a.mu.Lock()
			a.truth = append(a.truth, a.now())
			a.mu.Unlock()
		}
	}()
	return a
}

func (a *audience) visit(ctx context.Context, client *http.Client, url string, stay time.Duration) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	response, err := client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		a.connected.Add(1)
		defer a.connected.Add(-1)
		defer time.AfterFunc(stay, func() { response.Body.Close() }).Stop()
		_, _ = io.Copy(io.Discard, response.Body)
	}
}

func (a *audience) now() headcount { return headcount{time.Now(), a.wanted, int(a.connected.Load())} }

func (a *audience) back() bool { return a.now().back() }

func (a *audience) history() []headcount {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.truth)
}
