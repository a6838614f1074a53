package collectors

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/model/observe"
)

const maxClients = 100_000

var errTooManyClients = overLimit("more than 100,000 clients match: narrow --client-version or --match")

// lens turns an instance's series into a reading and clients' holdings, wherever the series came from.
type lens struct {
	// presets are the ones to look for, in order. With chosen, the user asked for the first.
	presets []*preset
	chosen  bool
	// own holds the user's selectors, as the preset of a server that matches no other.
	own *preset
	// mixed is set when there may be several kinds of server, so that own need not fit them all.
	mixed      bool
	scope      matchers
	maxStreams int64

	clientVersion                        selector
	clientLabel, versionLabel, hashLabel string
}

func newLens(c Config) (*lens, error) {
	l := &lens{
		own:        &preset{Started: selector{{family: "process_start_time_seconds"}}},
		mixed:      len(c.Metrics) > 1 || c.Prometheus != "",
		maxStreams: int64(c.MaxStreams), clientLabel: cmp.Or(c.ClientLabel, "instance"),
		versionLabel: c.VersionLabel, hashLabel: c.HashLabel,
	}
	for _, given := range []struct {
		flag, text string
		into       *selector
	}{
		{"active", c.Active, &l.own.Active},
		{"accepted", c.Accepted, &l.own.Accepted},
		{"shed", c.Shed, &l.own.Shed},
		{"server-version", c.ServerVersion, &l.own.ServerVersion},
		{"client-version", c.ClientVersion, &l.clientVersion},
	} {
		if err := given.into.UnmarshalText([]byte(given.text)); err != nil {
			return nil, fmt.Errorf("--%s: %w", given.flag, err)
		}
	}
	var err error
	if l.scope, err = parseMatchers(c.Match); err != nil {
		return nil, fmt.Errorf("--match: %w", err)
	}
	if c.Preset != "" {
		chosen, err := findPreset(c.Preset)
		if err != nil {
			return nil, fmt.Errorf("--preset: %w", err)
		}
		l.presets, l.chosen = []*preset{chosen}, true
	}
	if !l.chosen || len(c.Metrics) > 1 {
		l.presets = append(l.presets, builtInPresets()...)
	}
	return l, nil
}

// everything returns every term that the lens could want from a page.
func (l *lens) everything() selector {
	all := slices.Concat(l.own.measures(), l.own.Started, l.clientVersion)
	for _, p := range l.presets {
		all = slices.Concat(all, p.Detect, p.measures(), p.Started)
	}
	return all
}

// memory is what the lens knows of one instance from its earlier frames.
type memory struct {
	preset *preset
	// own is set once the user's selectors have fitted the instance.
	own bool
	// exported has the signals that have had a series.
	exported map[signal]bool
}

// recognise returns the selectors to read f by, or nil when it is not a server's.
func (l *lens) recognise(f frame, m *memory) *preset {
	var found *preset
	for i, p := range l.presets {
		if len(p.Detect.pick(f)) > 0 || (i == 0 && l.chosen && p.measures().named(f)) {
			found = p
			break
		}
	}
	own := l.own.measures()
	if found != nil && found != m.preset {
		*m = memory{preset: found}
	}
	m.own = m.own || own.named(f)
	switch {
	case found == nil && m.own && m.preset == nil:
		return l.own
	case found == nil:
		return nil
	case m.own || !l.mixed || found.resembles(own):
		return found.with(l.own).fitted(f)
	}
	return found.fitted(f)
}

// resembles reports whether a selector is for this kind of server, going by the prefix of its name.
func (p *preset) resembles(s selector) bool {
	prefix, _, _ := strings.Cut(p.Active[0].family, "_")
	return slices.ContainsFunc(s, func(t term) bool { return strings.HasPrefix(t.family, prefix+"_") })
}

// reading reads a server's frame by p. The warnings say why a figure that was asked for is missing.
func (l *lens) reading(f frame, p *preset, m *memory) (r *observe.Reading, warnings []string) {
	if m.exported == nil {
		m.exported = map[signal]bool{}
	}
	r = &observe.Reading{Preset: p.Name, Proxy: p.Proxy}
	active := p.Active.pick(f)
	if len(active) == 0 {
		active = p.ActiveFallback.pick(f)
	}
	m.exported[signalActive] = m.exported[signalActive] || len(active) > 0
	if len(active) > 0 || slices.Contains(p.CreatedOnUse, signalActive) {
		r.Active = streams(active, p.OwnStreams)
	}
	if !m.exported[signalActive] && p.WhileUnused != "" {
		warnings = append(warnings, p.WhileUnused)
	}
	if r.Cap = capOf(p.Cap.pick(f), active); r.Cap == nil && l.maxStreams > 0 {
		r.Cap = new(l.maxStreams)
	}

	// A server that holds streams and has no count of accepting them does not export one.
	unused := r.Active == nil || *r.Active == 0
	r.Accepted = m.counters(f, p, signalAccepted, unused)
	r.Shed = m.counters(f, p, signalShed, true)
	r.Polls, r.OriginReads = counters(p.Polls.pick(f)), counters(p.OriginReads.pick(f))
	r.Started = startOf(p.Started.pick(f))

	if versions := p.ServerVersion.pick(f); len(versions) > 0 {
		newest := slices.MaxFunc(versions, func(a, b sample) int { return cmp.Compare(a.value, b.value) })
		r.Version, r.Hash = l.version(newest), newest.labels.get(cmp.Or(l.hashLabel, p.HashLabel))
		if slices.ContainsFunc(versions, func(s sample) bool { return l.version(s) != r.Version }) {
			warnings = append(warnings, "--server-version matches several versions, and the highest is used: narrow it")
		}
	}
	// Not for the counters, which are often created on use, and read "not exported" until then.
	if r.Active == nil && len(l.own.Active) > 0 {
		warnings = append(warnings, "--active matches no value")
	}
	if r.Version == "" && len(l.own.ServerVersion) > 0 && len(p.ServerVersion) > 0 {
		warnings = append(warnings, "--server-version matches no value")
	}
	return r, warnings
}

// streams sums a gauge. It is unknown when any part is, and when it is negative, which only a miscount can be.
func streams(samples []sample, own int64) *int64 {
	var sum float64
	for _, s := range samples {
		sum += s.value
	}
	if !(sum >= 0 && sum < 1<<53) {
		return nil
	}
	return new(max(0, int64(math.Round(sum))-own))
}

// capOf sums the limits. There is no cap while a part without a limit carries streams.
func capOf(limits, active []sample) *int64 {
	busy := map[string]bool{}
	for _, s := range active {
		if s.value > 0 {
			busy[s.labels.String()] = true
		}
	}
	var set []sample
	for _, s := range limits {
		if s.finite() && s.value > 0 {
			set = append(set, s)
		} else if busy[s.labels.String()] {
			return nil
		}
	}
	if len(set) == 0 {
		return nil
	}
	return streams(set, 0)
}

func (m *memory) counters(f frame, p *preset, s signal, couldBeUnused bool) observe.Counters {
	selector := *p.selector(s)
	samples := selector.pick(f)
	if len(samples) > 0 {
		m.exported[s] = true
		return counters(samples)
	}
	if m.exported[s] || selector.named(f) || (couldBeUnused && slices.Contains(p.CreatedOnUse, s)) {
		return observe.Counters{}
	}
	return nil
}

func counters(samples []sample) observe.Counters {
	var values observe.Counters
	for _, s := range samples {
		if s.finite() {
			if values == nil {
				values = make(observe.Counters, len(samples))
			}
			values[s.series()] = s.value
		}
	}
	return values
}

// startOf returns the start time of a process. With several, one restart would reset the counts of all.
func startOf(samples []sample) time.Time {
	if len(samples) != 1 {
		return time.Time{}
	}
	const year2286 = 1e10
	seconds := samples[0].value
	if at, err := time.Parse(time.RFC3339, samples[0].text); err == nil {
		seconds = float64(at.UnixMilli()) / 1000
	}
	if !(seconds > 0 && seconds < year2286) {
		return time.Time{}
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000))).UTC()
}

func (l *lens) version(s sample) string {
	if l.versionLabel == "" {
		return s.version()
	}
	if s.value == 0 {
		return "" // an info series is set to 0 when it stops being true
	}
	return s.labels.get(l.versionLabel)
}

// holdings returns the clients in f. One without the label that names clients is called unnamed.
func (l *lens) holdings(f frame, unnamed string) []observe.Holding {
	var holdings []observe.Holding
	for _, s := range l.clientVersion.pick(f) {
		if l.versionLabel != "" && s.value == 0 {
			continue
		}
		h := observe.Holding{
			ID: cmp.Or(s.labels.get(l.clientLabel), unnamed), Cohort: s.labels.get("job"),
			Version: l.version(s), Hash: s.labels.get(l.hashLabel),
		}
		if h.Version == "" {
			h.Error = "its series has no version"
		} else if l.hashLabel != "" && h.Hash == "" {
			h.Error = "its series has no label " + l.hashLabel + ": see --hash-label"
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

// summary joins distinct warnings.
func summary(warnings []string) string {
	slices.Sort(warnings)
	return strings.Join(slices.DeleteFunc(slices.Compact(warnings), func(w string) bool { return w == "" }), "; ")
}
