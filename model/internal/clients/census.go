package clients

import (
	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// Census takes a list of applications and their versions.
func (r *Roster) Census(from *sources.Source, at timeline.Instant, census *observe.Census) {
	s := r.sourceOf(from)
	s.Yielded, s.reported = true, at
	listing := r.newListing()
	for _, h := range census.Clients {
		c := r.enrol(s, h.ID)
		if c == nil || (c.listing == listing && !r.worse(h, c, at)) {
			continue
		}
		key := groupKey{source: s, cohort: text.Plain(h.Cohort), version: r.versions.sight(h.Version, at), hash: text.Plain(h.Hash)}
		switch {
		case h.Error == "" && h.Version != "":
			s.reported = min(s.reported, at.Add(-h.Age))
			if c.group == nil || c.group.version != key.version {
				c.rememberVersion(at, key.version)
			}
		case c.group != nil:
			key.version, key.hash, key.flags = c.group.version, c.group.hash, noReport
		default:
			key.flags = noReport
		}
		c.listing, c.vanished, c.lastError = listing, 0, text.Plain(h.Error)
		r.place(c, key, at)
	}
	r.vanishUnlisted(s, at, listing)
}

// worse decides between two entries with one id in a census: a current one must not hide a stale one.
func (r *Roster) worse(h observe.Holding, than *client, at timeline.Instant) bool {
	return !than.group.has(noReport) && (h.Error != "" || r.versions.sight(h.Version, at).compare(than.group.version) < 0)
}
