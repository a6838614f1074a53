package session

import (
	"sync"

	"stormwatch/internal/run/monitor"
	"stormwatch/model/view"
)

// subscribers get each value in the order that they were added.
type subscribers[T any] struct {
	mu     sync.Mutex
	visits []func(T)
}

func (s *subscribers[T]) add(visit func(T)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visits = append(s.visits, visit)
}

func (s *subscribers[T]) publish(value T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, visit := range s.visits {
		visit(value)
	}
}

// Feed is one reader's view of a session, such as a dashboard's. It keeps only the newest snapshot, so a
// slow reader holds nothing up.
type Feed struct {
	*monitor.Monitor
	newest chan *view.Snapshot
}

// Subscribe returns a feed that starts at the next tick. It does not get the last snapshot: Stop returns that.
func (s *Session) Subscribe() *Feed {
	f := &Feed{Monitor: s.Monitor, newest: make(chan *view.Snapshot, 1)}
	s.OnSnapshot(func(snapshot *view.Snapshot) {
		if s.stopping.Load() {
			return
		}
		select {
		case <-f.newest:
		default:
		}
		f.newest <- snapshot
	})
	return f
}

// Snapshots holds the newest snapshot that has not been taken, and is never closed.
func (f *Feed) Snapshots() <-chan *view.Snapshot { return f.newest }
