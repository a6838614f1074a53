package fleet

import (
	"strings"
	"sync"

	"stormwatch/internal/protocol/spool"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// statusCounts is enough for a line on the agent's own terminal.
type statusCounts struct {
	mu                   sync.Mutex
	clients              map[observe.Transport]int
	logins, failedLogins int
	lastError, advice    string
}

func (t *statusCounts) note(from, to observe.Transport, lastError string, events []observe.ClientEvent) {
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
	if len(events) > 0 && events[0].Kind == observe.EventLogin {
		if t.logins++; events[0].Outcome != observe.Accepted {
			t.failedLogins++
		}
	}
}

func (t *statusCounts) advise(advice string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advice = advice
}

// Status says in a line what the clients are doing, with the latest error while some have no stream.
func (f *Fleet) Status() string {
	t := &f.counts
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
	if f.login != nil {
		status += "; " + model.CountOf(t.logins, "login") + ", " + model.Count(t.failedLogins) + " failed"
	}
	if n := spool.CutShort(); n > 0 {
		status += "; " + model.CountOf(int(n), "large event") + " read only in part, for want of memory"
	}
	if !strings.Contains(status, t.advice) {
		status += "; " + t.advice
	}
	return status
}
