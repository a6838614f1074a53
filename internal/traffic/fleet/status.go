package fleet

import (
	"strings"
	"sync"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// statusCounts is enough for a line on the agent's own terminal.
type statusCounts struct {
	mu        sync.Mutex
	clients   map[observe.Transport]int
	lastError string
}

func (t *statusCounts) note(from, to observe.Transport, lastError string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clients == nil {
		t.clients = map[observe.Transport]int{}
	}
	t.clients[from]--
	t.clients[to]++
	if to != observe.Streaming && lastError != "" {
		t.lastError = lastError
	}
}

// Status says in a line what the clients are doing, with the latest error while some have no stream.
func (f *Fleet) Status() string {
	t := &f.statusCounts
	t.mu.Lock()
	defer t.mu.Unlock()
	parts := []string{model.Count(t.clients[observe.Streaming]) + " of " + model.Count(f.config.size()) + " streaming"}
	for _, transport := range []observe.Transport{observe.Polling, observe.Waiting, observe.Gone} {
		if n := t.clients[transport]; n > 0 {
			parts = append(parts, model.Count(n)+" "+string(transport))
		}
	}
	status := strings.Join(parts, ", ")
	if len(parts) > 1 && t.lastError != "" {
		status += " (" + model.Plain(t.lastError) + ")"
	}
	return status
}
