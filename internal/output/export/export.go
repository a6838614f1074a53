// Package export serves the latest snapshot to those who are not at the terminal: as metrics, as JSON and as a page.
package export

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// staleAfter is how long a snapshot is served for. A running watch makes one at least every second.
const staleAfter = 10 * time.Second

// Handler serves /metrics, /snapshot.json and a page at /. It offers no action, and is safe for concurrent use.
type Handler struct {
	// Recording, if set before the first request, says whether the run is recorded to disk, and whether that works.
	Recording func() (records, ok bool)

	routes *http.ServeMux
	page   pageCache

	mu     sync.Mutex
	latest *view.Snapshot
	added  time.Time
	// found holds the id of every finding so far, so that one that has gone reads 0.
	found map[string]bool
}

// New returns a handler that reports no data until it is given a snapshot.
func New() *Handler {
	h := &Handler{routes: http.NewServeMux(), latest: model.NewFold().Snapshot(), added: time.Now(), found: map[string]bool{}}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(h.collect))
	h.routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	h.routes.HandleFunc("GET /snapshot.json", h.serveJSON)
	h.routes.HandleFunc("GET /{$}", h.servePage)
	return h
}

// Add takes the next snapshot. It does not wait for any request.
func (h *Handler) Add(s *view.Snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.latest, h.added = s, time.Now()
	for _, f := range s.Findings {
		h.found[f.ID] = true
	}
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	h.routes.ServeHTTP(w, r)
}

// current returns the latest snapshot or, once that is stale, one that knows nothing.
func (h *Handler) current() *view.Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	age := time.Since(h.added)
	if age < staleAfter {
		return h.latest
	}
	s := *model.NewFold().Snapshot()
	s.Time, s.Target, s.Simulated = h.latest.Time, h.latest.Target, h.latest.Simulated
	s.Reason = "Stormwatch has stalled: no snapshot for " + observe.ToMillis(age).String()
	return &s
}

func (h *Handler) serveJSON(w http.ResponseWriter, _ *http.Request) {
	body, err := json.Marshal(h.current())
	respond(w, "application/json", append(body, '\n'), err)
}

func respond(w http.ResponseWriter, contentType string, body []byte, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	_, _ = w.Write(body) // the reader may have left
}
