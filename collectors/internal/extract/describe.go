package extract

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Describe lays out a server's reading, with the selector behind each figure.
func (e *Extractor) Describe(r *observe.Reading, f series.Frame, p *Preset) source.Inspection {
	in := source.Inspection{Source: r.Instance, Kind: cmp.Or(r.Preset, "read by the selectors given")}
	if r.Proxy {
		in.Kind += ", a proxy"
	}
	active := p.Active
	if len(active.Pick(f)) == 0 && len(p.ActiveFallback.Pick(f)) > 0 {
		active = p.ActiveFallback
	}
	add := func(name, value string, s series.Selector) {
		from := s.String()
		if n := len(s.Pick(f)); n > 1 {
			from += fmt.Sprintf("  (%s series)", model.Count(n))
		} else if n == 0 && value != "" && from != "" {
			from += "  (no series yet)"
		}
		in.Figures = append(in.Figures, source.Figure{Name: name, Value: value, From: from})
	}
	add(string(signalActive), CountText(r.Active), active)
	if r.Cap != nil && capOf(p.Cap.Pick(f), active.Pick(f)) == nil {
		in.Figures = append(in.Figures, source.Figure{Name: "max-streams", Value: CountText(r.Cap), From: "as given"})
	} else {
		add("max-streams", CountText(r.Cap), p.Cap)
	}
	add(string(signalAccepted), TotalText(r.Accepted), p.Accepted)
	add(string(signalShed), TotalText(r.Shed), p.Shed)
	add(string(signalServerVersion), VersionText(r.Version, r.Hash), p.ServerVersion)
	if r.Started.IsZero() {
		in.Notes = append(in.Notes, "It exports no start time, so a restart shows only when a counter falls.")
	} else {
		add("uptime", observe.ToMillis(max(0, time.Since(r.Started))).String(), p.Started)
	}
	if p.Note != "" {
		in.Notes = append(in.Notes, p.Note)
	}
	// The user's own selectors are there to be checked.
	in.Unusable = slices.ContainsFunc(in.Figures, func(figure source.Figure) bool {
		s := signal(figure.Name)
		return figure.Value == "" && figure.From != "" && slices.Contains(signals, s) && (s == signalActive || len(*e.Own.selector(s)) > 0)
	})
	return in
}

// Unrecognised describes a source that has nothing of what is looked for.
func (e *Extractor) Unrecognised(all series.Frame) source.Inspection {
	in := source.Inspection{Kind: "no known server", Unusable: true}
	p := e.Own
	if e.Chosen {
		p = e.Presets[0].With(e.Own)
		in.Kind = "not " + p.Name
	}
	for _, s := range signals {
		in.Figures = append(in.Figures, source.Figure{Name: string(s), From: p.selector(s).String()})
	}
	if len(e.ClientVersion) > 0 {
		in.Figures = append(in.Figures, source.Figure{Name: "client-version", From: e.ClientVersion.String()})
	}
	if all["prometheus_tsdb_head_series"] != nil {
		in.Notes = []string{"These are Prometheus's own metrics. To read what it stores, give this address to --prometheus."}
	}
	in.Suggestions = Suggest(all, Missing(in))
	return in
}

// WithClients adds the census and the warnings of a read to the inspections of its servers.
func (e *Extractor) WithClients(inspections []source.Inspection, result source.Result) []source.Inspection {
	// Clients belong to the source itself, and not to an instance behind it.
	if len(inspections) == 0 || (inspections[0].Source != "" && len(e.ClientVersion) > 0) {
		inspections = slices.Insert(inspections, 0, source.Inspection{})
	}
	in := &inspections[0]
	if i := slices.IndexFunc(result.Observations, func(o observe.Observation) bool { return o.Census != nil }); i >= 0 {
		AddClients(in, result.Observations[i].Census.Clients, "client-version", e.ClientVersion.String())
	} else if len(e.ClientVersion) > 0 && !e.Mixed {
		AddClients(in, nil, "client-version", e.ClientVersion.String())
	}
	for _, warning := range slices.Compact(slices.Sorted(slices.Values(result.Warnings))) {
		if !strings.HasSuffix(warning, "matches no value") { // its figure says so
			in.Notes = append(in.Notes, warning)
		}
	}
	return inspections
}

// AddClients adds the versions of some clients to in.
func AddClients(in *source.Inspection, holdings []observe.Holding, flag, from string) {
	const few = 5
	figure := source.Figure{Name: flag, From: from}
	held := map[string]int{}
	var unknown []string
	for _, h := range holdings {
		if h.Error != "" {
			unknown = append(unknown, h.ID+": "+h.Error)
		} else {
			held[VersionText(h.Version, h.Hash)]++
		}
	}
	if len(holdings) > 0 {
		figure.Value = model.CountOf(len(holdings), "client")
	}
	in.Figures, in.Unusable = append(in.Figures, figure), in.Unusable || len(holdings) == 0 || len(unknown) > 0
	versions := slices.SortedFunc(maps.Keys(held), func(a, b string) int { return cmp.Or(held[b]-held[a], cmp.Compare(b, a)) })
	for _, version := range versions[:min(few, len(versions))] {
		in.Notes = append(in.Notes, fmt.Sprintf("%s at version %s", model.CountOf(held[version], "client"), version))
	}
	in.Notes = append(in.Notes, unknown[:min(few, len(unknown))]...)
	if len(unknown) > few {
		in.Notes = append(in.Notes, fmt.Sprintf("and %s more that cannot be read", model.Count(len(unknown)-few)))
	}
}

// CountText spells a gauge, or is empty when it is unknown.
func CountText(n *int64) string {
	if n == nil {
		return ""
	}
	return model.Count(*n)
}

// TotalText spells the sum of some counters, or is empty when they are not exported.
func TotalText(c observe.Counters) string {
	if c == nil {
		return ""
	}
	var total float64
	for _, value := range c {
		total += value
	}
	return model.Count(int64(total))
}

// VersionText spells a version with its hash.
func VersionText(version, hash string) string {
	if version != "" && hash != "" {
		return version + " (" + hash + ")"
	}
	return version
}

// Missing names the figures that were not found.
func Missing(in source.Inspection) (names []string) {
	for _, figure := range in.Figures {
		if figure.Value == "" {
			names = append(names, figure.Name)
		}
	}
	return names
}
