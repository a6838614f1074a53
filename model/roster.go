package model

import (
	"cmp"
	"slices"
	"strings"
)

// client is one row of the roster. There can be a million, so it is kept small.
type client struct {
	// key is its id at its source, and id the one shown, which is unique across sources.
	key, id string
	source  *source
	index   int

	// A group lists its members in the order that they joined, which they did at changed.
	group      *group
	prev, next *client
	changed    instant

	attempts  int
	nextRetry instant
	lastError string
	// listing is the latest complete list that named it, and vanished when one first did not.
	listing  int
	vanished instant

	conduct
	moments
}

// group is the clients that are in the same state. Counting groups instead of clients makes a tick cost
// the same for a thousand clients as for a million.
type group struct {
	groupKey
	index, size int
	first, last *client
	// status and since are judged at each tick; since is when its version fell behind.
	status Status
	since  instant
	fresh  bool
}

type groupKey struct {
	source       *source
	cohort, hash string
	version      *version
	transport    Transport
	// silent is set without a usable report, and left for a client that hung up of its own accord.
	silent, left bool
}

type roster struct {
	all      []*client
	byID     map[string]*client
	groups   []*group
	byKey    map[groupKey]*group
	versions versionTable
	listings int
	// vanishing queues clients for retirement, oldest first.
	vanishing []*client
	retired   int
	convergence
}

func newRoster() roster {
	return roster{
		byID: map[string]*client{}, byKey: map[groupKey]*group{},
		versions: versionTable{byText: map[string]*version{}},
	}
}

// enrol returns a source's client, adding it if it is new. It returns nil for a tap's view of a client
// that reports for itself.
func (r *roster) enrol(s *source, key string) *client {
	if c := s.clients[key]; c != nil {
		return c
	}
	id := Plain(key)
	switch other := r.byID[id]; {
	case other == nil:
	case other.vanished != 0 || (other.source.isTap() && !s.isTap()):
		r.remove(other) // the same client, now reported from elsewhere
	case s.isTap() && !other.source.isTap():
		return nil
	default:
		for id += "@" + s.name; r.byID[id] != nil; {
			id += "'"
		}
	}
	c := &client{key: key, id: id, source: s, index: len(r.all)}
	r.all = append(r.all, c)
	r.byID[id], s.clients[key] = c, c
	return c
}

// place moves a client to the group for its state.
func (r *roster) place(c *client, key groupKey, at instant) {
	if c.group != nil && c.group.groupKey == key {
		return
	}
	r.leave(c)
	g := r.byKey[key]
	if g == nil {
		g = &group{groupKey: key, index: len(r.groups), status: Unknown}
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

func (r *roster) leave(c *client) {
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

func (r *roster) remove(c *client) {
	r.leave(c)
	c.settle()
	r.all[len(r.all)-1].index = c.index
	r.all = swapOut(r.all, c.index)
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

func (r *roster) newListing() int {
	r.listings++
	return r.listings
}

// vanishUnlisted turns unknown the source's clients that a complete listing did not name.
func (r *roster) vanishUnlisted(s *source, at instant, listing int) {
	var missing []*client
	for _, c := range s.clients {
		if c.listing != listing && c.vanished == 0 {
			missing = append(missing, c)
		}
	}
	slices.SortFunc(missing, func(a, b *client) int { return strings.Compare(a.key, b.key) })
	for _, c := range missing {
		key := c.group.groupKey
		key.silent = true
		r.place(c, key, at)
		c.vanished, c.lastError, c.nextRetry = at, "no longer reported", 0
		c.settle()
	}
	r.vanishing = append(r.vanishing, missing...)
}

// retire forgets the clients that vanished long enough ago, and returns how many.
func (r *roster) retire(now instant, after Millis) int {
	before := r.retired
	r.vanishing = slices.DeleteFunc(r.vanishing, func(c *client) bool {
		if c.vanished != 0 && now.since(c.vanished) >= cmp.Or(after, 60*second) {
			r.remove(c)
			r.retired++
		}
		return c.vanished == 0
	})
	return r.retired - before
}

func (f *Fold) census(s *source, at instant, census *Census) {
	r := &f.roster
	s.yielded, s.reported = true, at
	listing := r.newListing()
	for _, h := range census.Clients {
		c := r.enrol(s, h.ID)
		if c == nil || (c.listing == listing && !r.worse(h, c, at)) {
			continue
		}
		key := groupKey{source: s, cohort: Plain(h.Cohort), version: r.versions.sight(h.Version, at), hash: Plain(h.Hash)}
		switch {
		case h.Error == "" && h.Version != "":
			s.reported = min(s.reported, at.add(-h.Age))
			if c.group == nil || c.group.version != key.version {
				c.remember(moment{at: at, version: key.version})
			}
		case c.group != nil:
			key.version, key.hash, key.silent = c.group.version, c.group.hash, true
		default:
			key.silent = true
		}
		c.listing, c.vanished, c.lastError = listing, 0, Plain(h.Error)
		r.place(c, key, at)
	}
	r.vanishUnlisted(s, at, listing)
}

// worse decides between two entries with one id in a census: a current one must not hide a stale one.
func (r *roster) worse(h Holding, than *client, at instant) bool {
	return !than.group.silent && (h.Error != "" || r.versions.sight(h.Version, at).compare(than.group.version) < 0)
}
