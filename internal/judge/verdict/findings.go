package verdict

import (
	"cmp"
	"slices"
	"strings"

	"stormwatch/internal/judge/diagnose"
	"stormwatch/internal/judge/gate"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// allFindings stands in no_findings for every one that is not under findings.
const allFindings = "all"

const stranded = "stranded"

func findings(e *Evidence, ids []string) ruling {
	var missing []string
	var doubt string
	for _, id := range ids {
		if !e.wasRaised(id) {
			missing, doubt = append(missing, id), cmp.Or(doubt, e.cannotTell(id))
		}
	}
	if len(missing) == 0 {
		return ruled(true, "raised")
	}
	return ruled(false, "not raised: %s", strings.Join(missing, ", ")).unless(cmp.Or(doubt, e.untested(), e.clientDoubt(), e.unfinished()))
}

func noFindings(e *Evidence, ids []string) ruling {
	banned := func(f view.Finding) bool {
		// The fleet's own limit is never held against the server.
		return f.ID != generatorLimited && !slices.Contains(e.required, f.ID) && (slices.Contains(ids, allFindings) || slices.Contains(ids, f.ID))
	}
	var titles []string
	for _, f := range e.raised {
		if banned(f) {
			titles = append(titles, f.Title())
		}
	}
	if len(titles) > 0 {
		slices.Sort(titles)
		return ruled(false, "raised: %s", strings.Join(titles, ", ")).unless(e.clientDoubt())
	}
	r := ruled(true, "none raised")
	for _, hint := range e.last.Undecided {
		if banned(hint) {
			r = r.unless(e.cannotTell(hint.ID))
		}
	}
	for _, id := range ids {
		r = r.unless(e.cannotTell(id))
	}
	// Too few clients for a finding may be away for good. A finding that the drill expects accounts for them.
	if banned(view.Finding{ID: stranded}) && !slices.ContainsFunc(e.required, e.wasRaised) {
		switch back := e.streamsBack(); {
		case back.Result == observe.Fail && e.frozen && !e.turnedAway():
			return ruled(false, "stranded: %s", back.Reason).unless(cmp.Or(e.unfinished(), e.clientDoubt()))
		case back.Result != observe.Pass:
			return ruled(true, "none raised").unless(back.Reason)
		}
		if gone := e.last.Clients.Gone; gone > 0 {
			return r.unless(model.CountOf(gone, "client") + " did not come back")
		}
		return r.unless(cmp.Or(e.stillAway(), e.presumption()))
	}
	return r
}

// recoveredShare is how many of the streams must be back for nobody to count as stranded.
const recoveredShare = 0.95

// streamsBack is the ruling of a deploy gate, for a drill that has only metrics. Any other drill passes it.
func (e *Evidence) streamsBack() gate.Ruling {
	if followed(e.last.Clients) > 0 || e.last.Streams.Missing == nil {
		return gate.Ruling{Result: observe.Pass}
	}
	return gate.Recovery(e.last, recoveredShare)
}

// turnedAway reports whether the missing clients may be trying and failing, which is not the same as giving up.
func (e *Evidence) turnedAway() bool {
	s := e.last
	rate, _ := shedRate(s)
	return len(s.Faults) > 0 || s.Streams.Active == nil || (rate != nil && *rate > 0) || (s.Streams.Pending != nil && *s.Streams.Pending > 0)
}

func (e *Evidence) wasRaised(id string) bool {
	return slices.ContainsFunc(e.raised, func(f view.Finding) bool { return f.ID == id })
}

// cannotTell says why a finding's silence proves nothing, if it does not.
func (e *Evidence) cannotTell(id string) string {
	s := e.last
	if i := slices.IndexFunc(s.Undecided, func(f view.Finding) bool { return f.ID == id }); i >= 0 {
		return s.Undecided[i].Title() + " is undecided"
	}
	if id == allFindings {
		return e.metricsDoubt()
	}
	before := e.first
	if id == "split-brain" && before.Clients.Reference == nil { // a channel has no version until its first publish
		before = s
	}
	if lack := diagnose.Needs(id, before); lack != "" {
		return id + " needs " + lack
	}
	if id == "health-check-shed" && e.healthGap != "" {
		return e.healthGap + " went unchecked"
	}
	if followed(e.first.Clients) > 0 && !diagnose.FromMetrics(id) {
		return ""
	}
	return e.metricsDoubt()
}

func (e *Evidence) metricsDoubt() string {
	return cmp.Or(e.serverDoubt(signalActive, e.last.Streams.Origin), e.serverDoubt(signalShed, shedOrigin(e.last)))
}
