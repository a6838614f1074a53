package collectors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// describe lays out a server's reading, with the selector behind each figure.
func (l *lens) describe(r *observe.Reading, f frame, p *preset) Inspection {
	in := Inspection{Source: r.Instance, Kind: cmp.Or(r.Preset, "read by the selectors given")}
	if r.Proxy {
		in.Kind += ", a proxy"
	}
	active := p.Active
	if len(active.pick(f)) == 0 && len(p.ActiveFallback.pick(f)) > 0 {
		active = p.ActiveFallback
	}
	add := func(name, value string, s selector) {
		from := s.String()
		if n := len(s.pick(f)); n > 1 {
			from += fmt.Sprintf("  (%s series)", model.Count(n))
		} else if n == 0 && value != "" && from != "" {
			from += "  (no series yet)"
		}
		in.Figures = append(in.Figures, Figure{name, value, from})
	}
	add(string(signalActive), countText(r.Active), active)
	if r.Cap != nil && capOf(p.Cap.pick(f), active.pick(f)) == nil {
		in.Figures = append(in.Figures, Figure{"max-streams", countText(r.Cap), "as given"})
	} else {
		add("max-streams", countText(r.Cap), p.Cap)
	}
	add(string(signalAccepted), totalText(r.Accepted), p.Accepted)
	add(string(signalShed), totalText(r.Shed), p.Shed)
	add(string(signalServerVersion), versionText(r.Version, r.Hash), p.ServerVersion)
	if r.Started.IsZero() {
		in.Notes = append(in.Notes, "It exports no start time, so a restart shows only when a counter falls.")
	} else {
		add("uptime", observe.ToMillis(max(0, time.Since(r.Started))).String(), p.Started)
	}
	if p.Note != "" {
		in.Notes = append(in.Notes, p.Note)
	}
	// The user's own selectors are there to be checked.
	in.Unusable = slices.ContainsFunc(in.Figures, func(figure Figure) bool {
		s := signal(figure.Name)
		return figure.Value == "" && figure.From != "" && slices.Contains(signals, s) && (s == signalActive || len(*l.own.selector(s)) > 0)
	})
	return in
}

// unrecognised describes a source that has nothing of what is looked for.
func (l *lens) unrecognised(all frame) Inspection {
	in := Inspection{Kind: "no known server", Unusable: true}
	p := l.own
	if l.chosen {
		p = l.presets[0].with(l.own)
		in.Kind = "not " + p.Name
	}
	for _, s := range signals {
		in.Figures = append(in.Figures, Figure{Name: string(s), From: p.selector(s).String()})
	}
	if len(l.clientVersion) > 0 {
		in.Figures = append(in.Figures, Figure{Name: "client-version", From: l.clientVersion.String()})
	}
	if all["prometheus_tsdb_head_series"] != nil {
		in.Notes = []string{"These are Prometheus's own metrics. To read what it stores, give this address to --prometheus."}
	}
	in.Suggestions = suggest(all, in.missing())
	return in
}

// withClients adds the census and the warnings of a read to the inspections of its servers.
func (l *lens) withClients(inspections []Inspection, result found) []Inspection {
	// Clients belong to the source itself, and not to an instance behind it.
	if len(inspections) == 0 || (inspections[0].Source != "" && len(l.clientVersion) > 0) {
		inspections = slices.Insert(inspections, 0, Inspection{})
	}
	in := &inspections[0]
	if i := slices.IndexFunc(result.observations, func(o observe.Observation) bool { return o.Census != nil }); i >= 0 {
		in.addClients(result.observations[i].Census.Clients, "client-version", l.clientVersion.String())
	} else if len(l.clientVersion) > 0 && !l.mixed {
		in.addClients(nil, "client-version", l.clientVersion.String())
	}
	for _, warning := range slices.Compact(slices.Sorted(slices.Values(result.warnings))) {
		if !strings.HasSuffix(warning, "matches no value") { // its figure says so
			in.Notes = append(in.Notes, warning)
		}
	}
	return inspections
}

func (in *Inspection) addClients(holdings []observe.Holding, flag, from string) {
	const few = 5
	figure := Figure{Name: flag, From: from}
	held := map[string]int{}
	var unknown []string
	for _, h := range holdings {
		if h.Error != "" {
			unknown = append(unknown, h.ID+": "+h.Error)
		} else {
			held[versionText(h.Version, h.Hash)]++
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

func (in *Inspection) missing() (names []string) {
	for _, figure := range in.Figures {
		if figure.Value == "" {
			names = append(names, figure.Name)
		}
	}
	return names
}

func countText(n *int64) string {
	if n == nil {
		return ""
	}
	return model.Count(*n)
}

func totalText(c observe.Counters) string {
	if c == nil {
		return ""
	}
	var total float64
	for _, value := range c {
		total += value
	}
	return model.Count(int64(total))
}

func versionText(version, hash string) string {
	if version != "" && hash != "" {
		return version + " (" + hash + ")"
	}
	return version
}
