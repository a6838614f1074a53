package sockets

import (
	"time"

	"stormwatch/model/observe"
)

// Preset names the kind of reading that a port gives.
const Preset = "port"

// tally turns one table after another into the gauges and counters that a server would export.
type tally struct {
	// reads numbers the tables, and last is the time of the latest.
	reads int
	last  time.Time
	// drops has the count of each listener of the last table that had any.
	drops       map[cookie]uint32
	connections map[cookie]sighting
	totals
	brief briefTime
	// started is when a new server was first seen. It is zero for the one that was there at the first read.
	started time.Time
}

// totals count from the first read, or from the latest restart.
type totals struct{ connected, accepted, abandoned, dropped float64 }

// sighting is what has been counted of a connection, and the number of the last table that had it.
type sighting struct {
	read int
	// since is when it was first seen accepted. It is zero for one that was there at the first read.
	since               time.Time
	accepted, abandoned bool
}

// take counts a table, and returns its reading.
func (t *tally) take(now table, at time.Time) *observe.Reading {
	if t.reads++; t.reads > 1 && t.isNewServer(now) {
		t.totals, t.started = totals{}, at
	}
	pending, active := t.countListeners(now.listeners), t.countConnections(now.connections, at)
	return &observe.Reading{
		Preset: Preset, Active: &active, Pending: &pending, Started: t.started, ShortLived: t.brief.mean(at),
		Accepted:  observe.Counters{"sockets": t.accepted},
		Shed:      observe.Counters{"drops": t.dropped},
		Attempts:  observe.Counters{"sockets": t.connected, "drops": t.dropped},
		Abandoned: observe.Counters{"sockets": t.abandoned},
	}
}

// isNewServer reports whether something listens, and no socket of the earlier server is left. A worker that
// joins through SO_REUSEPORT is no restart, and nor is a reload that keeps its streams open.
func (t *tally) isNewServer(now table) bool {
	for _, l := range now.listeners {
		if _, known := t.drops[l.id]; known {
			return false
		}
	}
	for _, c := range now.connections {
		if t.connections[c.id].accepted {
			return false
		}
	}
	return len(now.listeners) > 0
}

func (t *tally) countListeners(listeners []listener) (pending int64) {
	if len(listeners) == 0 {
		return 0
	}
	drops := make(map[cookie]uint32, len(listeners))
	for _, l := range listeners {
		if _, repeated := drops[l.id]; !repeated {
			drops[l.id] = l.drops
			pending += int64(l.queued)
			t.dropped += float64(l.drops - t.drops[l.id]) // the kernel's count wraps, and so does this difference
		}
	}
	t.drops = drops
	return pending
}

// countConnections returns the open streams. The kernel does not stop while it lists its sockets, so a table may
// have one twice, or miss one that the next table has again.
func (t *tally) countConnections(connections []connection, at time.Time) (active int64) {
	if t.connections == nil {
		t.connections = make(map[cookie]sighting, len(connections))
	}
	for _, c := range connections {
		s, known := t.connections[c.id]
		if s.read == t.reads {
			continue
		}
		if !known {
			t.connected++
		}
		switch {
		case c.accepted && !c.hungUp:
			if active++; !s.accepted {
				s.accepted = true
				if t.accepted++; t.reads > 1 {
					s.since = at
				}
			}
		case c.hungUp && !c.accepted && !s.abandoned:
			s.abandoned = true
			t.abandoned++
		}
		s.read = t.reads
		t.connections[c.id] = s
	}
	for id, s := range t.connections {
		if s.read < t.reads-1 {
			delete(t.connections, id)
			t.brief.add(t.last.Sub(s.since))
		}
	}
	t.last = at
	return active
}
