package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// ruling is the outcome of one check, with what was measured or why nothing could be.
type ruling struct {
	outcome  observe.Result
	measured string
}

func ruled(met bool, format string, args ...any) ruling {
	return ruling{resultOf(met), fmt.Sprintf(format, args...)}
}

func unknown(format string, args ...any) ruling {
	return ruling{observe.Inconclusive, fmt.Sprintf(format, args...)}
}

// unless withdraws a pass or a failure, when there is a reason to doubt what was measured.
func (r ruling) unless(doubt string) ruling {
	if doubt == "" || r.outcome == observe.Inconclusive {
		return r
	}
	return unknown("%s, but %s", r.measured, doubt)
}

// passUnless withdraws only a pass: an excess that was seen is real, whatever else went unseen.
func (r ruling) passUnless(doubt string) ruling {
	if r.outcome != observe.Pass {
		return r
	}
	return r.unless(doubt)
}

// unlessPassUnearned applies to every check: a system that was not tested, or not watched, has passed nothing.
func (r ruling) unlessPassUnearned(e *Evidence) ruling {
	return r.passUnless(cmp.Or(e.unfinished(), e.untested(), e.clientDoubt()))
}

func (e *Evidence) untested() string {
	switch {
	case e.miss != "":
		return e.miss + " hit nobody"
	case !e.disturbed:
		return "no fault hit anyone and no storm was seen"
	}
	return ""
}

// clientDoubt says why the load, or what is known of the clients, cannot be trusted.
func (e *Evidence) clientDoubt() string {
	if i := slices.IndexFunc(e.raised, func(f view.Finding) bool { return f.ID == generatorLimited }); i >= 0 {
		return "the fleet was at its limit: " + e.raised[i].Evidence
	}
	if e.blind > 0 {
		return "nothing was observed for " + observe.ToMillis(e.blind).String()
	}
	if len(e.last.Doubts) > 0 {
		return e.last.Doubts[0]
	}
	for _, source := range e.last.Sources {
		if e.probes[source.Name] && !source.Up {
			return source.Name + " stopped answering"
		}
	}
	if why := e.last.Clients.Ambiguous; why != "" {
		return "client ids are not unique: " + why
	}
	return ""
}

// serverDoubt says why a figure may lack a part. One that probes counted has no need of the servers.
func (e *Evidence) serverDoubt(from view.Origin) string {
	if len(e.gaps) == 0 || from.Layer == string(observe.ProbeFleet) || from.Layer == string(observe.ProbeTap) {
		return ""
	}
	name := slices.Min(slices.Collect(maps.Keys(e.gaps)))
	return name + " went unread: " + e.gaps[name].why
}
