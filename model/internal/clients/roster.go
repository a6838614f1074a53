package clients

import (
	"cmp"
	"slices"
	"strings"

	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// client is one row of the roster. There can be a million, so it is kept small.
type client struct {
	// key is its id at its source, and id the one shown, which is unique across sources.
	key, id string
	source  *source
	index   int32
	// listing is the latest list that named it, and vanished when a complete one first did not.
	listing  int32
	vanished timeline.Instant

	// A group lists its members in the order that they joined, which they did at changed.
	group      *group
	prev, next *client
	changed    timeline.Instant

	nextRetry timeline.Instant
	lastError string
	// eventID is its version, while that is not known to be a shared one.
	eventID string

	trouble *trouble
	retryTrace
	habits
	history
}

// group is the clients that are in the same state. Counting groups instead of clients makes a tick cost
// the same for a thousand clients as for a million.
type group struct {
	groupKey
	index, size int
	first, last *client
	state       *cohortState
	// excused counts the members that have most likely left.
	excused int
	// status and since are judged at each tick; since is when its version fell behind.
	status view.Status
	since  timeline.Instant
	fresh  bool
}

type groupKey struct {
	source       *source
	cohort, hash string
	version      *version
	transport    observe.Transport
	flags
}

// counted reports whether the group's clients are among those that should hold a stream and a version.
func (g *group) counted() bool { return !g.has(left) && !g.source.isLog() }

// Roster is every client of a run. It is the state of this package.
type Roster struct {
	run      *timeline.Run
	settings observe.Settings
	sources  []*source
	bySource map[*sources.Source]*source
	// cohortStates are in the order that they were first seen.
	cohortStates  []*cohortState
	stateByCohort map[string]*cohortState
	// switches counts the changes of profile.
	switches   int
	logins     logins
	admissions admissions
	// routineLoss is when a stream last ended in the ordinary way, and otherLoss when one ended in a mass,
	// by an action or at once.
	routineLoss, otherLoss timeline.Instant
	// sawMass is set when a stream has ended in a mass since the last tick.
	sawMass bool
	// nextReview is when the recurrent flags are next looked over.
	nextReview timeline.Instant
	// events are those of the latest page.
	events []Event

	all      []*client
	byID     map[string]*client
	groups   []*group
	byKey    map[groupKey]*group
	versions versionTable
	ids      eventIDs
	listings int32
	// vanishing queues clients for retirement, oldest first.
	vanishing     []*client
	retired, left int
	convergence
}

// enrol returns a source's client, adding it if it is new. It returns nil for a tap's view of a client
// that reports for itself.
func (r *Roster) enrol(s *source, key string) *client {
	if c := s.clients[key]; c != nil {
		return c
	}
	id := text.Plain(key)
	switch other := r.byID[id]; {
	case other == nil:
	case other.vanished != 0 || (other.source.passive() && !s.passive()):
		r.remove(other) // the same client, now reported from elsewhere
	case s.passive() && !other.source.passive():
		return nil
	default:
		for id += "@" + s.Name; r.byID[id] != nil; {
			id += "'"
		}
	}
	c := &client{key: key, id: id, source: s, index: int32(len(r.all))}
	r.all = append(r.all, c)
	r.byID[id], s.clients[key] = c, c
	return c
}

// place moves a client to the group for its state.
func (r *Roster) place(c *client, key groupKey, at timeline.Instant) {
	if c.group != nil && c.group.groupKey == key {
		return
	}
	r.leave(c)
	g := r.byKey[key]
	if g == nil {
		g = &group{groupKey: key, index: len(r.groups), status: view.Unknown, state: r.stateOf(key)}
		r.byKey[key] = g
		r.groups = append(r.groups, g)
		r.judge(g, at)
	}
	c.group, c.changed, c.prev, c.next = g, at, g.last, nil
	if g.last == nil {
		g.first = c
	} else {
		g.last.next = c
	}
	g.last = c
	g.size++
}

func (r *Roster) leave(c *client) {
	g := c.group
	if g == nil {
		return
	}
	if c.prev == nil {
		g.first = c.next
	} else {
		c.prev.next = c.next
	}
	if c.next == nil {
		g.last = c.prev
	} else {
		c.next.prev = c.prev
	}
	c.group, c.prev, c.next = nil, nil, nil
	if g.size--; g.size == 0 {
		r.groups[len(r.groups)-1].index = g.index
		r.groups = swapOut(r.groups, g.index)
		delete(r.byKey, g.groupKey)
	}
}

func (r *Roster) remove(c *client) {
	r.leave(c)
	c.settle()
	r.ids.hold(c, "", false)
	r.all[len(r.all)-1].index = c.index
	r.all = swapOut(r.all, int(c.index))
	delete(r.byID, c.id)
	delete(c.source.clients, c.key)
	c.vanished = 0
}

// swapOut removes element i by moving the last one into its place.
func swapOut[T any](list []*T, i int) []*T {
	last := len(list) - 1
	list[i], list[last] = list[last], nil
	return list[:last]
}

func (r *Roster) newListing() int32 {
	r.listings++
	return r.listings
}

// vanishUnlisted turns unknown the source's clients that a complete listing did not name.
func (r *Roster) vanishUnlisted(s *source, at timeline.Instant, listing int32) {
	var missing []*client
	for _, c := range s.clients {
		if c.listing < listing && c.vanished == 0 {
			missing = append(missing, c)
		}
	}
	slices.SortFunc(missing, func(a, b *client) int { return strings.Compare(a.key, b.key) })
	for _, c := range missing {
		if c.group.has(left) {
			r.remove(c)
			continue
		}
		key := c.group.groupKey
		key.flags, key.transport = key.flags&byEventID|noReport, ""
		r.ids.hold(c, c.eventID, false)
		r.place(c, key, at)
		c.vanished, c.lastError, c.nextRetry = at, "no longer reported", 0
		c.settle()
		r.vanishing = append(r.vanishing, c)
	}
}

// retire forgets the clients that vanished long enough ago, and returns how many.
func (r *Roster) retire(now timeline.Instant, after observe.Millis) int {
	before := r.retired
	r.vanishing = slices.DeleteFunc(r.vanishing, func(c *client) bool {
		if c.vanished != 0 && now.Since(c.vanished) >= cmp.Or(after, 60*timeline.Second) {
			r.remove(c)
			r.retired++
		}
		return c.vanished == 0
	})
	return r.retired - before
}
