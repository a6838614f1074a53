// Package extract turns an instance's series into readings, by a preset or by the user's selectors.
package extract

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

// MaxClients bounds a census.
const MaxClients = 100_000

// ErrTooManyClients is a census past [MaxClients].
var ErrTooManyClients = fetch.LimitError("more than 100,000 clients match: narrow --client-version or --match")

// Extractor turns an instance's series into a reading and clients' holdings, wherever the series came from.
type Extractor struct {
	// Presets are the ones to look for, in order. With chosen, the user asked for the first.
	Presets []*Preset
	Chosen  bool
	// Own holds the user's selectors, as the preset of a server that matches no other.
	Own *Preset
	// Mixed is set when there may be several kinds of server, so that own need not fit them all.
	Mixed      bool
	Scope      series.Matchers
	maxStreams int64

	ClientVersion                        series.Selector
	ClientLabel, versionLabel, hashLabel string
}

// Options are the user's choices, as in collectors.Config.
type Options struct {
	Preset, Match                         string
	Active, Accepted, Shed, ServerVersion string
	MaxStreams                            int

	ClientVersion, ClientLabel, VersionLabel, HashLabel string
	// Pages is the number of metrics URLs, and Stored is set when Prometheus is read.
	Pages  int
	Stored bool
}

// New checks the options. Its errors name the flag.
func New(c Options) (*Extractor, error) {
	e := &Extractor{
		Own:        &Preset{Started: series.Selector{{Family: "process_start_time_seconds"}}},
		Mixed:      c.Pages > 1 || c.Stored,
		maxStreams: int64(c.MaxStreams), ClientLabel: cmp.Or(c.ClientLabel, "instance"),
		versionLabel: c.VersionLabel, hashLabel: c.HashLabel,
	}
	for _, given := range []struct {
		flag, text string
		into       *series.Selector
	}{
		{"active", c.Active, &e.Own.Active},
		{"accepted", c.Accepted, &e.Own.Accepted},
		{"shed", c.Shed, &e.Own.Shed},
		{"server-version", c.ServerVersion, &e.Own.ServerVersion},
		{"client-version", c.ClientVersion, &e.ClientVersion},
	} {
		if err := given.into.UnmarshalText([]byte(given.text)); err != nil {
			return nil, fmt.Errorf("--%s: %w", given.flag, err)
		}
	}
	var err error
	if e.Scope, err = series.ParseMatchers(c.Match); err != nil {
		return nil, fmt.Errorf("--match: %w", err)
	}
	if c.Preset != "" {
		chosen, err := FindPreset(c.Preset)
		if err != nil {
			return nil, fmt.Errorf("--preset: %w", err)
		}
		e.Presets, e.Chosen = []*Preset{chosen}, true
	}
	if !e.Chosen || c.Pages > 1 {
		e.Presets = append(e.Presets, builtInPresets()...)
	}
	return e, nil
}

// Everything returns every term that the extractor could want from a page.
func (e *Extractor) Everything() series.Selector {
	all := slices.Concat(e.Own.Measures(), e.Own.Started, e.ClientVersion)
	for _, p := range e.Presets {
		all = slices.Concat(all, p.Detect, p.Measures(), p.Started)
	}
	return all
}

// History is what the extractor knows of one instance from its earlier frames.
type History struct {
	Preset *Preset
	// own is set once the user's selectors have fitted the instance.
	own bool
	// exported has the signals that have had a series.
	exported map[signal]bool
}

// Recognise returns the selectors to read f by, or nil when it is not a server's.
func (e *Extractor) Recognise(f series.Frame, m *History) *Preset {
	var found *Preset
	for i, p := range e.Presets {
		if len(p.Detect.Pick(f)) > 0 || (i == 0 && e.Chosen && p.Measures().Named(f)) {
			found = p
			break
		}
	}
	own := e.Own.Measures()
	if found != nil && found != m.Preset {
		*m = History{Preset: found}
	}
	m.own = m.own || own.Named(f)
	switch {
	case found == nil && m.own && m.Preset == nil:
		return e.Own
	case found == nil:
		return nil
	case m.own || !e.Mixed || found.Resembles(own):
		return found.With(e.Own).fitted(f)
	}
	return found.fitted(f)
}

// Resembles reports whether a selector is for this kind of server, going by the prefix of its name.
func (p *Preset) Resembles(s series.Selector) bool {
	prefix, _, _ := strings.Cut(p.Active[0].Family, "_")
	return slices.ContainsFunc(s, func(t series.Term) bool { return strings.HasPrefix(t.Family, prefix+"_") })
}

// Reading reads a server's frame by p. The warnings say why a figure that was asked for is missing.
func (e *Extractor) Reading(f series.Frame, p *Preset, m *History) (r *observe.Reading, warnings []string) {
	if m.exported == nil {
		m.exported = map[signal]bool{}
	}
	r = &observe.Reading{Preset: p.Name, Proxy: p.Proxy}
	active := p.Active.Pick(f)
	if len(active) == 0 {
		active = p.ActiveFallback.Pick(f)
	}
	m.exported[signalActive] = m.exported[signalActive] || len(active) > 0
	if len(active) > 0 || slices.Contains(p.CreatedOnUse, signalActive) {
		r.Active = streams(active, p.OwnStreams)
	}
	if !m.exported[signalActive] && p.WhileUnused != "" {
		warnings = append(warnings, p.WhileUnused)
	}
	if r.Cap = capOf(p.Cap.Pick(f), active); r.Cap == nil && e.maxStreams > 0 {
		r.Cap = new(e.maxStreams)
	}

	// A server that holds streams and has no count of accepting them does not export one.
	unused := r.Active == nil || *r.Active == 0
	r.Accepted = m.counters(f, p, signalAccepted, unused)
	r.Shed = m.counters(f, p, signalShed, true)
	r.Polls, r.OriginReads = counters(p.Polls.Pick(f)), counters(p.OriginReads.Pick(f))
	r.Started = StartOf(p.Started.Pick(f))

	if versions := p.ServerVersion.Pick(f); len(versions) > 0 {
		newest := slices.MaxFunc(versions, func(a, b series.Sample) int { return cmp.Compare(a.Value, b.Value) })
		r.Version, r.Hash = e.version(newest), newest.Labels.Get(cmp.Or(e.hashLabel, p.HashLabel))
		if slices.ContainsFunc(versions, func(s series.Sample) bool { return e.version(s) != r.Version }) {
			warnings = append(warnings, "--server-version matches several versions, and the highest is used: narrow it")
		}
	}
	// Not for the counters, which are often created on use, and read "not exported" until then.
	if r.Active == nil && len(e.Own.Active) > 0 {
		warnings = append(warnings, "--active matches no value")
	}
	if r.Version == "" && len(e.Own.ServerVersion) > 0 && len(p.ServerVersion) > 0 {
		warnings = append(warnings, "--server-version matches no value")
	}
	return r, warnings
}

// streams sums a gauge. It is unknown when any part is, and when it is negative, which only a miscount can be.
func streams(samples []series.Sample, own int64) *int64 {
	var sum float64
	for _, s := range samples {
		sum += s.Value
	}
	if !(sum >= 0 && sum < 1<<53) {
		return nil
	}
	return new(max(0, int64(math.Round(sum))-own))
}

// capOf sums the limits. There is no cap while a part without a limit carries streams.
func capOf(limits, active []series.Sample) *int64 {
	busy := map[string]bool{}
	for _, s := range active {
		if s.Value > 0 {
			busy[s.Labels.String()] = true
		}
	}
	var set []series.Sample
	for _, s := range limits {
		if s.Finite() && s.Value > 0 {
			set = append(set, s)
		} else if busy[s.Labels.String()] {
			return nil
		}
	}
	if len(set) == 0 {
		return nil
	}
	return streams(set, 0)
}

func (m *History) counters(f series.Frame, p *Preset, s signal, couldBeUnused bool) observe.Counters {
	selector := *p.selector(s)
	samples := selector.Pick(f)
	if len(samples) > 0 {
		m.exported[s] = true
		return counters(samples)
	}
	if m.exported[s] || selector.Named(f) || (couldBeUnused && slices.Contains(p.CreatedOnUse, s)) {
		return observe.Counters{}
	}
	return nil
}

func counters(samples []series.Sample) observe.Counters {
	var values observe.Counters
	for _, s := range samples {
		if s.Finite() {
			if values == nil {
				values = make(observe.Counters, len(samples))
			}
			values[s.Series()] = s.Value
		}
	}
	return values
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
	if !(seconds > 0 && seconds < year2286) {
		return time.Time{}
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
}

func (e *Extractor) version(s series.Sample) string {
	if e.versionLabel == "" {
		return s.Version()
	}
	if s.Value == 0 {
		return "" // an info series is set to 0 when it stops being true
	}
	return s.Labels.Get(e.versionLabel)
}

// Holdings returns the clients in f. One without the label that names clients is called unnamed.
func (e *Extractor) Holdings(f series.Frame, unnamed string) []observe.Holding {
	var holdings []observe.Holding
	for _, s := range e.ClientVersion.Pick(f) {
		if e.versionLabel != "" && s.Value == 0 {
			continue
		}
		h := observe.Holding{
			ID: cmp.Or(s.Labels.Get(e.ClientLabel), unnamed), Cohort: s.Labels.Get("job"),
			Version: e.version(s), Hash: s.Labels.Get(e.hashLabel),
		}
		if h.Version == "" {
			h.Error = "its series has no version"
		} else if e.hashLabel != "" && h.Hash == "" {
			h.Error = "its series has no label " + e.hashLabel + ": see --hash-label"
		}
		holdings = append(holdings, h)
	}
	// A client series is one client, even where the label does not tell them apart.
	counts := make(map[string]int, len(holdings))
	for i := range holdings {
		id := holdings[i].ID
		if counts[id]++; counts[id] > 1 && id == unnamed {
			holdings[i].ID = fmt.Sprintf("%s #%d", id, counts[id])
		}
	}
	return holdings
}
