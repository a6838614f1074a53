package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// A broadcast reaches every stream within this time and a read.
	broadcastTime = 3 * timeline.Second / 2
	// More groups than this, with most clients alone in theirs, are no versions of one state.
	maxVersions = 256
)

// eventIDs decides whether event ids are versions of one shared state, or cursors in private feeds. Until
// it knows, clients are not grouped by them, so that a tick stays cheap when each has an id of its own.
type eventIDs struct {
	// trusted is set for good once the user or a server has shown that every id is a version.
	trusted bool

	// holders counts the streaming clients by their id, and holding is the sum. No id gained more than commonest.
	holders   map[string]int
	holding   int
	commonest string

	// shared is the latest id that was seen to be broadcast, and broadcasts counts those before it.
	shared     string
	broadcasts int
	// agreed is when all last held one id, and orderly when they last held no two new ones.
	agreed, orderly timeline.Instant
	// every is the time between reads of the ids.
	every observe.Millis
}

// hold counts a client under the id that it has now.
func (ids *eventIDs) hold(c *client, id string, streaming bool) {
	if c.holdsID {
		if ids.holders[c.eventID]--; ids.holders[c.eventID] == 0 {
			delete(ids.holders, c.eventID)
		}
		ids.holding--
	}
	if c.eventID, c.holdsID = id, streaming && id != ""; c.holdsID {
		ids.holders[id]++
		if ids.holding++; ids.holders[id] > ids.holders[ids.commonest] {
			ids.commonest = id
		}
	}
}

// versionOf returns what a report's client is compared by, and whether that is a mere event id.
func (r *Roster) versionOf(c *client, report *observe.ClientReport, at timeline.Instant) (*version, flags) {
	s, id := c.source, report.Version
	if !r.ids.trusted && !s.sharedIDs && (report.VersionIs == observe.VersionEventID || s.passive() || s.ownIDs) {
		// One that stays on an id that was shared is behind. One that moves to an old id is on another feed.
		compared := id == r.ids.shared || (id == c.eventID && c.group != nil && c.group.version != nil)
		r.ids.hold(c, id, report.Transport == observe.Streaming)
		if r.ids.every = s.Every; !compared {
			return nil, byEventID
		}
		return r.versions.sight(id, at), byEventID
	}
	r.ids.hold(c, "", false)
	return r.versions.sight(id, at), 0
}

// reclassify gives a new version and flag to each client of the groups that match.
func (r *Roster) reclassify(matches func(*group) bool, as func(*client) (*version, flags)) {
	var clients []*client
	for _, g := range r.groups {
		if matches(g) {
			for c := g.first; c != nil; c = c.next {
				clients = append(clients, c)
			}
		}
	}
	for _, c := range clients {
		key := c.group.groupKey
		v, flag := as(c)
		if v != nil && v != key.version {
			c.rememberVersion(r.run.Latest, v)
		}
		key.version, key.flags = v, key.flags&^byEventID|flag
		r.place(c, key, r.run.Latest)
	}
}

// trust makes versions of a source's event ids, or with nil of everyone's.
func (r *Roster) trust(only *source) {
	r.reclassify(func(g *group) bool { return g.has(byEventID) && (only == nil || g.source == only) }, func(c *client) (*version, flags) {
		v := r.versions.sight(c.eventID, r.run.Latest)
		r.ids.hold(c, "", false)
		return v, 0
	})
}

// suspectCursors is for a fleet that does not say what its versions are.
func (r *Roster) suspectCursors(s *source) {
	if len(r.groups) <= maxVersions || 2*len(r.groups) <= len(r.all) || s.ownIDs || s.sharedIDs || r.ids.trusted {
		return
	}
	s.ownIDs = true
	r.reclassify(func(g *group) bool { return g.source == s && !g.has(byEventID) }, func(c *client) (*version, flags) {
		r.ids.hold(c, c.group.version.String(), c.group.transport == observe.Streaming)
		return nil, byEventID
	})
}

// judgeEventIDs looks at each tick for evidence that the ids are shared, or are not.
func (r *Roster) judgeEventIDs(now timeline.Instant) {
	ids := &r.ids
	if ids.trusted || ids.holding == 0 {
		ids.agreed, ids.orderly = now, now
		return
	}
	var stated *version
	clients, unshared := 0, ids.holding
	for _, g := range r.groups {
		switch {
		case g.has(left):
		case !g.has(byEventID):
			stated = newer(stated, g.version)
		case g.version != nil && g.transport == observe.Streaming:
			unshared -= g.size
			fallthrough
		default:
			clients += g.size
		}
	}
	switch known := newer(r.served, stated); {
	case known != nil && ids.holders[known.text] > 0 && len(ids.holders) <= max(2, ids.holding/4):
		ids.trusted = true
		r.trust(nil)
	case stated != nil && r.served == nil:
		r.unshare() // they are not what the other clients call a version
	default:
		r.followBroadcasts(now, clients, unshared)
	}
}

// followBroadcasts shares an id that every streaming client holds, or that most moved to together.
func (r *Roster) followBroadcasts(now timeline.Instant, clients, unshared int) {
	ids := &r.ids
	if len(ids.holders) == 1 {
		for only := range ids.holders {
			ids.commonest = only
		}
	}
	most, inTime := ids.holders[ids.commonest], broadcastTime+ids.every
	// Private feeds can begin at one id, so before any broadcast it takes more to say that the rest missed one.
	together := (most >= 3 && 2*most > ids.holding) || (ids.broadcasts > 0 && most >= 2 && 2*most >= ids.holding)
	switch {
	case most == ids.holding:
		ids.agreed, ids.orderly = now, now
		if unshared > 0 && (most > 1 || clients == 1) {
			r.share(ids.commonest)
		}
	case unshared == 0:
		ids.orderly = now
	case unshared == most && together && ids.shared != "" && ids.commonest != ids.shared:
		if ids.orderly = now; now.Since(ids.agreed) > inTime {
			r.share(ids.commonest)
		}
	case now.Since(ids.orderly) > inTime:
		r.unshare()
	}
}

func (r *Roster) share(id string) {
	v := r.versions.sight(id, r.run.Now)
	if r.versions.sight(r.ids.shared, r.run.Now).ahead(v) {
		r.unshare() // a counter that starts again with each stream
	}
	if r.ids.shared != "" && r.ids.shared != id {
		r.ids.broadcasts++
	}
	r.ids.shared = id
	r.reclassify(func(g *group) bool { return g.has(byEventID) && g.version == nil }, func(c *client) (*version, flags) {
		if c.eventID != id {
			return nil, byEventID
		}
		return v, byEventID
	})
}

func (r *Roster) unshare() {
	r.ids.shared, r.ids.broadcasts = "", 0
	r.reclassify(func(g *group) bool { return g.has(byEventID) && g.version != nil }, func(*client) (*version, flags) { return nil, byEventID })
}
