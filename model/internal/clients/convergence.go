package clients

import (
	"cmp"
	"math"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const worstListed = 10

// convergence is the judgement of the roster at the latest tick.
type convergence struct {
	reference *version
	hash      string
	from      view.ReferenceFrom
	// since is when the reference took over, and published when a publish was last sent.
	since, published timeline.Instant
	milestones       [4]view.Milestone
	// served is the newest version that a server was seen to hold. serversRead is the oldest reading
	// behind it, or 0 while some server cannot be read.
	served      *version
	serversRead timeline.Instant

	tally     view.Tally
	cohorts   []view.Cohort
	evidence  []view.CohortEvidence
	condition Condition
	ticked    timeline.Instant
}

// Tick judges every client against the version that the servers hold.
func (r *Roster) Tick(servers []streams.Version) {
	if n := r.retire(r.run.Now, r.settings.ForgetAfter); n > 0 {
		r.run.Note(r.run.Now, view.LogInfo, "retired %s", text.CountOf(n, "vanished client"))
	}
	live := r.readServers(servers)
	r.judgeEventIDs(r.run.Now)
	r.chooseReference(live)
	for _, g := range r.groups {
		r.judge(g, r.run.Now)
	}
	r.endLoops(r.run.Now)
	r.reviewPending(r.run.Now)
	r.reviewRecurrent(r.run.Now)
	r.excuseVisitors(r.run.Now)
	r.gather(r.run.Now, r.count(r.run.Now))
	r.judgeCondition(r.run.Now)
	r.logins.tick(r.run.Now)
	r.ticked = r.run.Now
	compared := r.tally.Total - r.tally.Unversioned
	for i, m := range r.milestones {
		if r.since != 0 && m.After == nil && compared > 0 && r.tally.Converged*100 >= m.Percent*compared {
			r.milestones[i].After = new(r.run.Now.Since(r.since))
		}
	}
	r.versions.sweep(func(keep func(*version)) {
		keep(r.reference)
		keep(r.served)
		for _, g := range r.groups {
			keep(g.version)
		}
		for _, server := range servers {
			keep(r.versions.sight(server.Text, r.run.Now))
		}
	})
}

// readServers finds the newest version that a server holds. live is false when none can be read now.
func (r *Roster) readServers(servers []streams.Version) (live bool) {
	var newest, unreachable *version
	r.serversRead = math.MaxInt64
	for _, server := range servers {
		v := r.versions.sight(server.Text, r.run.Now)
		if !server.Up {
			unreachable, r.serversRead = newer(unreachable, v), 0
			continue
		}
		newest, r.serversRead = newer(newest, v), min(r.serversRead, server.Read)
		v.hash = cmp.Or(server.Hash, v.hash)
	}
	for _, server := range servers {
		if v := r.versions.sight(server.Text, r.run.Now); server.Up && server.Hash != "" && server.Hash != v.hash {
			r.run.Doubt(r.run.Now, "servers hold version %s with different hashes", v)
		}
	}
	// Stale clients stay stale when the only server with the newest version becomes unreachable.
	r.served = cmp.Or(newer(newest, unreachable), r.served)
	return newest != nil
}

func (r *Roster) chooseReference(live bool) {
	reference, from := r.served, view.ReferenceServer
	if r.settings.WantSame {
		reference, live = nil, false
	}
	if r.settings.Want != "" {
		reference, from = r.versions.sight(r.settings.Want, r.run.Now), view.ReferenceWant
	} else if !live {
		for _, g := range r.groups {
			if g.version.compare(reference) > 0 && !g.has(left) {
				reference, from = g.version, view.ReferenceClients
			}
		}
	}
	if reference != r.reference {
		r.moveReference(reference)
	}
	r.from, r.hash = from, ""
	if reference != nil {
		r.hash = cmp.Or(reference.hash, r.commonestHash())
	}
}

func (r *Roster) moveReference(to *version) {
	r.milestones = [4]view.Milestone{{Percent: 50}, {Percent: 95}, {Percent: 99}, {Percent: 100}}
	previous := r.since
	r.since = 0
	if r.reference != nil && to != nil {
		r.since = r.run.Now // a version that comes back, as in a rollback, was sighted long ago
		if to.superseded == 0 {
			r.since = min(to.sighted, r.run.Now)
		}
		if r.published > previous && r.published <= r.since && r.since.Since(r.published) < deliveryGrace {
			r.since = r.published
		}
		r.reference.superseded, to.superseded = r.since, 0
		// A busy stream would otherwise push everything else out of the log.
		log := r.run.Entries()
		if n := len(log); n == 0 || log[n-1].Kind != view.LogPublish || r.since.Since(timeline.InstantOf(log[n-1].At)) > 60*timeline.Second || r.since == r.published {
			r.run.Note(r.since, view.LogPublish, "version %s", to)
		}
	}
	r.reference = to
}

// commonestHash stands in for a server's: clients that disagree with each other cannot all be right.
func (r *Roster) commonestHash() (hash string) {
	held := map[string]int{}
	for _, g := range r.groups {
		if g.version == r.reference && g.hash != "" && !g.has(noReport|left) {
			held[g.hash] += g.size
			if held[g.hash] > held[hash] {
				hash = g.hash
			}
		}
	}
	return hash
}

func (r *Roster) judge(g *group, now timeline.Instant) {
	g.fresh = !g.has(noReport) && g.source.Fresh(now, max(g.source.Answered, g.source.reported), 0)
	g.status, g.since = r.statusOf(g), 0
	if g.status == view.Behind && g.version != nil && g.version != r.reference {
		if g.version.superseded == 0 {
			g.version.superseded = cmp.Or(r.since, now)
		}
		g.since = g.version.superseded
	}
}

func (r *Roster) statusOf(g *group) view.Status {
	switch {
	case !g.fresh:
		return view.Unknown
	case r.reference == nil, g.source.isLog(), g.has(byEventID) && g.version == nil:
		return view.Unversioned
	case g.version.ahead(r.reference):
		// Just after a publish, a client can be read before the server is.
		if r.from != view.ReferenceWant && (r.from == view.ReferenceClients || r.serversRead <= g.version.sighted) {
			return view.Unknown
		}
		return view.Diverged
	case g.version == r.reference && g.hash != "" && r.hash != "" && g.hash != r.hash:
		return view.Diverged
	case g.version != r.reference || g.transport == observe.Gone:
		return view.Behind
	}
	return view.Converged
}

// behindFor is how long a client has been behind or diverged.
func (c *client) behindFor(now timeline.Instant) observe.Millis {
	if c.group.status != view.Behind && c.group.status != view.Diverged {
		return 0
	}
	return max(0, now.Since(cmp.Or(c.group.since, c.changed)))
}
