package verdict

import (
	"cmp"
	"math/big"
	"time"

	"stormwatch/model/view"
)

// recovery follows the clients from the latest cut until they all hold a version that was made after it.
// Holding the version that they had before proves nothing: a client that never came back does that too.
type recovery struct {
	// cut is the latest drop, outage, drain or blackhole that hit anyone, and cause its name.
	cut   time.Time
	cause string
	// awaitingStorm is set while a storm that is detected counts as a cut: before the first, and after a
	// command or request. At other times it is an echo, and must not restart the clock.
	awaitingStorm bool
	storms        int

	// publish is the latest one since the cut.
	publish time.Time
	// unseen counts the publishes whose version has yet to show.
	unseen int
	// known is the first snapshot after the latest cut or publish was answered. Readings must be newer.
	known time.Time
	// stale is the version from before the publish. With none by the drill, it is the first read after the
	// cut, and a stream that moves by itself supplies the next. hasStale is set once it is known.
	stale    string
	hasStale bool
	version  string
	// seen holds every reference so far, and highest the largest that is a number. reused is set while the
	// reference is no advance on those, as after a restart that lost the server's state.
	seen    map[string]bool
	highest *big.Int
	reused  bool

	// converged is when every client was seen to hold a fresh version, and zero until then.
	converged time.Time
	// on is that version, and reporting the number of applications that held it, of those listed. moved is set once a stream
	// that moves by itself has gone on to another, which clients follow with a lag.
	on                string
	reporting, listed int
	moved             bool
	// earlier is when they first converged, if only a newcomer's first report has made converged later.
	earlier time.Time
}

func versionOf(s *view.Snapshot) string {
	if s.Clients.Reference == nil {
		return ""
	}
	return s.Clients.Reference.Version
}

func (r *recovery) cutAt(at time.Time, cause string) {
	r.cut, r.cause, r.awaitingStorm, r.known = at, cause, false, time.Time{}
	r.diverge()
	if r.publish.Before(at) { // a storm can be detected after a publish that came in the midst of it
		r.publish, r.hasStale = time.Time{}, false
	}
}

func (r *recovery) published(at time.Time, before string) {
	r.publish, r.stale, r.hasStale, r.known = at, before, true, time.Time{}
	r.diverge()
	r.unseen++
}

func (r *recovery) diverge() { r.converged, r.earlier = time.Time{}, time.Time{} }

// applications counts the clients that report a version for themselves, and have a fresh report.
func applications(c view.Clients) int { return c.Total - c.Unknown - followed(c) }

// fresh reports whether the reference version was made after the cut.
func (r *recovery) fresh() bool {
	return r.hasStale && r.version != "" && r.version != r.stale && !r.reused
}

func (r *recovery) see(version string) {
	if version == r.version {
		return
	}
	r.version, r.reused, r.seen[version] = version, r.seen[version], true
	if number, isNumber := new(big.Int).SetString(version, 10); isNumber {
		if r.reused = r.highest != nil && number.Cmp(r.highest) <= 0; !r.reused {
			r.highest = number
		}
	}
}

func (r *recovery) follow(s *view.Snapshot, clientsAtStart int) {
	c, moved := s.Clients, versionOf(s) != r.version && !r.known.IsZero()
	r.see(versionOf(s))
	r.moved = r.version != r.on && c.Total == followed(c)
	switch {
	case moved && r.unseen > 0: // what they had converged on was not the drill's last publish
		r.unseen--
		r.diverge()
	case c.Diverged+c.Gone > 0, r.reused, c.Behind > 0 && r.version == r.on && c.Total > followed(c):
		r.diverge()
	case !r.converged.IsZero() && (applications(c) > r.reporting || c.Total-followed(c) > r.listed): // as when a rollout's new pods report
		r.earlier, r.converged = cmp.Or(r.earlier, r.converged), time.Time{}
	}
	r.listed = c.Total - followed(c)
	r.reporting = min(r.reporting, max(0, applications(c)))
	if r.known.IsZero() {
		r.known = s.Time
	}
	if r.cut.IsZero() || !ReadAfter(s, r.known) {
		return
	}
	if !r.hasStale {
		r.stale, r.hasStale = r.version, true
	}
	if r.converged.IsZero() && r.fresh() && c.Converged >= max(1, clientsAtStart) && c.Behind+c.Diverged+c.Unversioned == 0 {
		r.converged, r.on, r.reporting, r.moved = s.Time, r.version, applications(c), false
		if c.Reference.From != view.ReferenceClients { // a server's version is the newest there is
			r.unseen = 0
		}
	}
}
