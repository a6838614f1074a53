package extract

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// scoped is one frame of an instance, narrowed to the routes that carry streams.
type scoped struct {
	*Preset
	history      *History
	seenFamilies *sync.Map
	// frame is the narrowed one.
	whole, frame series.Frame
	choice       choice
	// unreadable says why figures are missing.
	unreadable []string
}

// Reading reads a server's frame by p, after [Extractor.Survey] has seen it. The warnings say why a figure
// that was asked for is missing.
func (e *Extractor) Reading(f series.Frame, p *Preset, h *History, at time.Time) (r *observe.Reading, warnings []string) {
	if h.exported == nil {
		h.exported = map[signal]bool{}
	}
	if p.Alive.Any(f) {
		h.alive = true
	} else if h.alive { // its other series keep their last values
		return &observe.Reading{Preset: p.Name, Proxy: p.Proxy, Down: "its exporter cannot reach it"}, nil
	}
	s := e.scope(f, p, h)
	r = &observe.Reading{Preset: p.Name, Proxy: p.Proxy, Route: s.choice.String(), Started: StartOf(p.Started.Pick(f))}
	if s.choice.missing != "" || s.choice.elsewhere {
		r.Route, r.Unreadable = "", s.choice.missing
		return r, []string{s.choice.missing}
	}

	open := s.openStreams(r.Started)
	r.Active, r.Pending, r.Upstreams = open.live, open.pending, s.upstreams()
	if r.Cap = s.limit(); r.Cap == nil && e.maxStreams > 0 {
		r.Cap = new(e.maxStreams)
	}
	// A server that holds streams and has no count of accepting them does not export one.
	idle := r.Active == nil || *r.Active == 0
	accepted, shed := s.counter(signalAccepted, idle), s.counter(signalShed, true)
	shed = s.withFrontSheds(shed, r.Started)
	r.Accepted, r.Shed = countersOf(accepted), countersOf(shed)
	r.Attempts, r.Abandoned = countersOf(s.counter(signalAttempts, idle)), countersOf(s.counter(signalAbandoned, true))
	r.HungUp = countersOf(s.finite(p.HungUp.Pick(s.frame)))
	r.Polls, r.OriginReads = countersOf(s.finite(p.Polls.Pick(f))), countersOf(s.finite(p.OriginReads.Pick(f)))
	r.Parts = e.groups.parts(h.Labels, open, accepted, shed, at)
	r.Unreadable = source.Summary(s.unreadable)

	if versions := p.ServerVersion.Pick(f); len(versions) > 0 {
		newest := slices.MaxFunc(versions, func(a, b series.Sample) int { return cmp.Compare(a.Value, b.Value) })
		r.Version, r.Hash = e.version(newest), newest.Labels.Get(cmp.Or(e.hashLabel, p.HashLabel))
		if slices.ContainsFunc(versions, func(s series.Sample) bool { return e.version(s) != r.Version }) {
			warnings = append(warnings, "--server-version matches several versions, and the highest is used: narrow it")
		}
	}
	return r, append(warnings, e.unmet(r, p, h)...)
}

// unmet names what the user asked for and did not get. That leaves out counters, which are often created on
// use, and read "not exported" until then.
func (e *Extractor) unmet(r *observe.Reading, p *Preset, h *History) (warnings []string) {
	if !h.exported[signalActive] && p.WhileUnused != "" {
		warnings = append(warnings, p.WhileUnused)
	}
	if p.Generic && !p.Proxy && len(e.Own.Active) == 0 && (!e.Chosen || e.Presets[0].Name != p.Name) {
		warnings = append(warnings, "every request in progress counts as a stream: confirm with --preset "+p.Name+", or name a gauge of streams with --active")
	}
	if r.Active == nil && len(e.Own.Active) > 0 {
		warnings = append(warnings, "--active matches no value")
	}
	if r.Version == "" && len(e.Own.ServerVersion) > 0 && len(p.ServerVersion) > 0 {
		warnings = append(warnings, "--server-version matches no value")
	}
	if len(e.routes.given) > 0 && len(p.RouteLabel) == 0 && !e.Mixed {
		warnings = append(warnings, "--route applies to nothing, as this server's series name no route: narrow them with --match")
	}
	return warnings
}

// finite returns samples, or none when one is not a number: the rest would pass for the whole.
func (s *scoped) finite(samples []series.Sample) []series.Sample {
	for _, each := range samples {
		if !each.Finite() {
			s.unreadable = append(s.unreadable, each.Name+" is not a number")
			return nil
		}
	}
	return samples
}

// StartOf returns the start time of a process. With several, one restart would reset the counts of all.
func StartOf(samples []series.Sample) time.Time {
	if len(samples) != 1 {
		return time.Time{}
	}
	const year2286 = 1e10
	seconds := samples[0].Value
	if at, err := time.Parse(time.RFC3339, samples[0].Text); err == nil {
		seconds = float64(at.UnixMilli()) / 1000
	}
	if seconds >= year2286 {
		seconds /= 1000 // it is in milliseconds
	}
	if !(seconds > 0 && seconds < year2286) {
		return time.Time{}
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
}
