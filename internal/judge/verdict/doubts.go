package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"stormwatch/model"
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
	if e.doubt != "" {
		return e.doubt
	}
	for _, source := range e.last.Sources {
		if e.is(source.Name, givesProbe) && !source.Up {
			return source.Name + " stopped answering"
		}
	}
	if why := e.last.Clients.Ambiguous; why != "" {
		return "client ids are not unique: " + why
	}
	return ""
}

func fromProbe(from view.Origin) bool {
	return from.Layer == string(observe.ProbeFleet) || from.Layer == string(observe.ProbeTap)
}

// serverDoubt says why a figure may lack a part. One that probes counted has no need of the servers.
func (e *Evidence) serverDoubt(s signal, from view.Origin) string {
	switch {
	case fromProbe(from):
		return ""
	case len(e.gaps) > 0:
		name := slices.Min(slices.Collect(maps.Keys(e.gaps)))
		return name + " went unread: " + e.gaps[name].why
	case e.lapses[s] != "":
		return e.lapses[s]
	case from.Partial:
		return "the last reading is of only some instances"
	}
	return ""
}

// upperBoundDoubt says why a figure cannot satisfy an upper limit. An instance that went unread and then
// restarted or left took its counts with it, unless a probe or a proxy saw the same traffic.
func (e *Evidence) upperBoundDoubt(s signal, from view.Origin) string {
	doubt := e.serverDoubt(s, from)
	if doubt == "" && !e.hasAny(givesProbe) && len(e.last.ShedByLayer) < 2 {
		return e.forgiven
	}
	return doubt
}

// stillAway says why some clients may yet turn out never to come back.
func (e *Evidence) stillAway() string {
	s := e.last
	switch c := s.Clients; {
	case c.Waiting > 0 && (!e.returned || !s.AllClear):
		return model.CountOf(c.Waiting, "client") + " had yet to come back"
	case followed(c) == 0 && s.Storm != nil && s.Storm.Recovered == nil:
		return "the streams did not come back"
	}
	return ""
}
