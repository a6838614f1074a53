package model

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"stormwatch/model/internal/text"
)

const worstListed = 10

// convergence is the judgement of the roster at the latest tick.
type convergence struct {
	reference *version
	hash      string
	from      ReferenceFrom
	// since is when the reference took over, and published when a publish was last sent.
	since, published instant
	milestones       [4]Milestone
	// served is the newest version that a server was seen to hold. serversRead is the oldest reading
	// behind it, or 0 while some server cannot be read.
	served      *version
	serversRead instant

	tally   Tally
	cohorts []Cohort
	// unsure counts clients that are unknown for a reason other than having nothing to compare with.
	unsure int
	// unconnected counts waiting clients that did not hang up themselves.
	unconnected   int
	goneBehind    int
	longestBehind Millis
}

func (f *Fold) converge() {
	r := &f.roster
	if n := r.retire(f.now, f.settings.ForgetAfter); n > 0 {
		f.note(f.now, LogInfo, "retired %s", CountOf(n, "vanished client"))
	}
	f.chooseReference()
	for _, g := range r.groups {
		r.judge(g, f.now)
	}
	r.count(f.now)
	for i, m := range r.milestones {
		if r.since != 0 && m.After == nil && r.tally.Total > 0 && r.tally.Converged*100 >= m.Percent*r.tally.Total {
			r.milestones[i].After = new(f.now.since(r.since))
		}
	}
	r.versions.sweep(func(keep func(*version)) {
		keep(r.reference)
		keep(r.served)
		for _, g := range r.groups {
			keep(g.version)
		}
		f.eachServerVersion(func(in *instance) { keep(in.version) })
	})
}

func (f *Fold) eachServerVersion(visit func(*instance)) {
	for _, l := range f.layers {
		for _, in := range l.instances {
			if in.version != nil {
				visit(in)
			}
		}
	}
}

// readServers finds the newest version that a server holds. live is false when none can be read now.
func (f *Fold) readServers() (live bool) {
	r := &f.roster
	var newest, dark *version
	r.serversRead = math.MaxInt64
	f.eachServerVersion(func(in *instance) {
		if !in.up {
			dark, r.serversRead = newer(dark, in.version), 0
			return
		}
		newest, r.serversRead = newer(newest, in.version), min(r.serversRead, in.read)
		in.version.hash = cmp.Or(in.hash, in.version.hash)
	})
	f.eachServerVersion(func(in *instance) {
		if in.up && in.hash != "" && in.hash != in.version.hash {
			f.doubt(f.now, "servers hold version %s with different hashes", in.version)
		}
	})
	// The only server with the newest version going dark does not make stale clients current.
	r.served = cmp.Or(newer(newest, dark), r.served)
	return newest != nil
}

func (f *Fold) chooseReference() {
	r := &f.roster
	live := f.readServers()
	reference, from := r.served, ReferenceServer
	if f.want != "" {
		reference, from = r.versions.sight(f.want, f.now), ReferenceWant
	} else if !live {
		for _, g := range r.groups {
			if g.version.compare(reference) > 0 {
				reference, from = g.version, ReferenceClients
			}
		}
	}
	if reference != r.reference {
		f.moveReference(reference)
	}
	r.from, r.hash = from, ""
	if reference != nil {
		r.hash = cmp.Or(reference.hash, r.commonestHash())
	}
}

func (f *Fold) moveReference(to *version) {
	r := &f.roster
	r.milestones = [4]Milestone{{Percent: 50}, {Percent: 95}, {Percent: 99}, {Percent: 100}}
	previous := r.since
	r.since = 0
	if r.reference != nil && to != nil {
		r.since = f.now // a version that comes back, as in a rollback, was sighted long ago
		if to.superseded == 0 {
			r.since = min(to.sighted, f.now)
		}
		if r.published > previous && r.published <= r.since && r.since.since(r.published) < stormWindow {
			r.since = r.published
		}
		r.reference.superseded, to.superseded = r.since, 0
		// A busy stream would otherwise push everything else out of the log.
		if n := len(f.log); n == 0 || f.log[n-1].Kind != LogPublish || r.since.since(instantOf(f.log[n-1].At)) > 60*second || r.since == r.published {
			f.note(r.since, LogPublish, "version %s", to)
		}
	}
	r.reference = to
}

// commonestHash stands in for a server's: clients that disagree with each other cannot all be right.
func (r *roster) commonestHash() (hash string) {
	held := map[string]int{}
	for _, g := range r.groups {
		if g.version == r.reference && g.hash != "" && !g.silent {
			held[g.hash] += g.size
			if held[g.hash] > held[hash] {
				hash = g.hash
			}
		}
	}
	return hash
}

func (r *roster) judge(g *group, now instant) {
	g.fresh = !g.silent && g.source.fresh(now, max(g.source.answered, g.source.reported), 0)
	g.status, g.since = r.statusOf(g), 0
	if g.status == Behind && g.version != nil && g.version != r.reference {
		if g.version.superseded == 0 {
			g.version.superseded = cmp.Or(r.since, now)
		}
		g.since = g.version.superseded
	}
}

func (r *roster) statusOf(g *group) Status {
	switch {
	case !g.fresh || r.reference == nil:
		return Unknown
	case g.version.ahead(r.reference):
		// Just after a publish, a client can be read before the server is.
		if r.from != ReferenceWant && (r.from == ReferenceClients || r.serversRead <= g.version.sighted) {
			return Unknown
		}
		return Diverged
	case g.version == r.reference && g.hash != "" && r.hash != "" && g.hash != r.hash:
		return Diverged
	case g.version != r.reference || g.transport == Gone:
		return Behind
	}
	return Converged
}

// behindFor is how long a client has been behind or diverged.
func (c *client) behindFor(now instant) Millis {
	if c.group.status != Behind && c.group.status != Diverged {
		return 0
	}
	return max(0, now.since(cmp.Or(c.group.since, c.changed)))
}

func (r *roster) count(now instant) {
	r.tally, r.cohorts = Tally{}, []Cohort{}
	r.unsure, r.unconnected, r.goneBehind, r.longestBehind = 0, 0, 0, 0
	place := map[string]int{}
	for _, g := range r.groups {
		i, seen := place[g.cohort]
		if !seen {
			i, place[g.cohort] = len(r.cohorts), len(r.cohorts)
			r.cohorts = append(r.cohorts, Cohort{Name: g.cohort})
		}
		addTo(&r.cohorts[i].Tally, g)
		addTo(&r.tally, g)
		switch {
		case !g.fresh || (g.status == Unknown && r.reference != nil):
			r.unsure += g.size
		case g.transport == Waiting && !g.left:
			r.unconnected += g.size
		case g.transport == Gone && g.status == Behind:
			r.goneBehind += g.size
		}
		r.longestBehind = max(r.longestBehind, g.first.behindFor(now))
	}
	slices.SortFunc(r.cohorts, func(a, b Cohort) int { return strings.Compare(a.Name, b.Name) })
}

func addTo(t *Tally, g *group) {
	t.Total += g.size
	switch g.status {
	case Converged:
		t.Converged += g.size
	case Behind:
		t.Behind += g.size
	case Diverged:
		t.Diverged += g.size
	case Unknown:
		t.Unknown += g.size
	}
	if !g.fresh {
		return
	}
	switch g.transport {
	case Streaming:
		t.Streaming += g.size
	case Polling:
		t.Polling += g.size
	case Waiting:
		t.Waiting += g.size
	case Gone:
		t.Gone += g.size
	}
}

func (f *Fold) clients() Clients {
	r := &f.roster
	c := Clients{Tally: r.tally, Retired: r.retired, Worst: r.worst(f.now), Cohorts: append([]Cohort{}, r.cohorts...)}
	if r.reference != nil {
		c.Reference = &Reference{Version: r.reference.text, Hash: r.hash, From: r.from, Milestones: r.milestones}
		if r.since != 0 {
			c.Reference.Since = r.since.time()
		}
	}
	for _, s := range f.sources.all {
		if len(s.clients) > 0 && s.state != ContactRemoved && (c.AsOf.IsZero() || s.reported < instantOf(c.AsOf)) {
			c.AsOf = s.reported.time()
		}
		if s.probe != nil {
			c.Delivered = c.Delivered || (s.isTap() && len(s.clients) > 0)
			c.Ramping = c.Ramping || (s.probe.state.Ramping && s.up)
			c.Ambiguous = cmp.Or(c.Ambiguous, s.probe.state.Ambiguous)
		}
	}
	return c
}

// severity orders groups for the list of the worst and for the table; lower is worse.
func (g *group) severity() int {
	switch {
	case g.status == Diverged:
		return 0
	case g.fresh && g.transport == Gone:
		return 1
	case g.status == Behind:
		return 2
	case g.status == Unknown:
		return 3
	case g.transport == Waiting || g.transport == Polling:
		return 4
	}
	return 5
}

func (r *roster) worst(now instant) []Client {
	var groups []*group
	for _, g := range r.groups {
		// With nothing to compare, everyone is unknown, and that alone is nobody's fault.
		if g.status != Converged && (r.reference != nil || !g.fresh || g.transport == Gone) {
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.severity(), b.severity()),
			cmp.Compare(b.first.behindFor(now), a.first.behindFor(now)), text.CompareNames(a.first.id, b.first.id))
	})
	worst := []Client{}
	for _, g := range groups {
		for c := g.first; c != nil && len(worst) < worstListed; c = c.next {
			worst = append(worst, c.row(now))
		}
	}
	return worst
}
