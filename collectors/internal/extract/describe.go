package extract

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Describe lays out a server's latest reading, with the selector behind each figure.
func (e *Extractor) Describe(r *observe.Reading, f series.Frame, p *Preset, h *History) source.Inspection {
	in := source.Inspection{Source: r.Instance, Kind: cmp.Or(r.Preset, "read by the selectors given")}
	if r.Proxy {
		in.Kind += ", a proxy"
	}
	s := e.scope(f, p, h)
	if s.choice.missing != "" {
		in.Unusable = true // the read's warning says why
		return in
	}
	if s.choice.elsewhere {
		in.Notes = []string{"It has none of the routes of --route, and is not counted."}
		return in
	}
	if r.Route != "" {
		in.Figures = append(in.Figures, source.Figure{Name: "route", Value: r.Route, From: s.choice.how})
	}
	in.Figures = append(in.Figures, s.figures(r)...)
	in.Notes = s.notes(r)
	for i, figure := range in.Figures {
		if which := signal(figure.Name); figure.Value == "" && r.Unreadable == "" && e.mayAwaitSeries(which, r) {
			in.Figures[i].Value = noneYet
			in.Notes = append(in.Notes, fmt.Sprintf("--%s has no series. That is normal for a counter with labels, until it first counts.", which))
		}
	}
	in.LacksStreams = r.Active == nil && r.Unreadable == "" && r.Preset == ""
	in.CountsRequests = p.Generic && !p.Proxy && len(e.Own.Active) == 0 && !e.Chosen
	// The user's own selectors are there to be checked.
	in.Unusable = r.Unreadable != "" || slices.ContainsFunc(in.Figures, func(figure source.Figure) bool {
		s := signal(figure.Name)
		return figure.Value == "" && figure.From != "" && slices.Contains(signals, s) && (s == signalActive || len(*e.Own.selector(s)) > 0)
	})
	return in
}

// mayAwaitSeries reports whether a counter of the user's may have had nothing to count. A server that holds
// streams has accepted some.
func (e *Extractor) mayAwaitSeries(which signal, r *observe.Reading) bool {
	switch which {
	case signalShed, signalAbandoned:
		return len(*e.Own.selector(which)) > 0 && r.Active != nil
	case signalAccepted, signalAttempts:
		return len(*e.Own.selector(which)) > 0 && r.Active != nil && *r.Active == 0
	}
	return false
}

func figure(name, value string, s series.Selector, f series.Frame) source.Figure {
	from := s.String()
	if n := len(s.Pick(f)); n > 1 {
		from += fmt.Sprintf("  (%s series)", model.Count(n))
	} else if n == 0 && value != "" && from != "" {
		from += "  (no series yet)"
	}
	return source.Figure{Name: name, Value: value, From: from}
}

func (s *scoped) figures(r *observe.Reading) []source.Figure {
	active, f := s.activeSeries()
	pending := figure("pending", CountText(r.Pending), s.Pending, f)
	if r.Pending != nil && len(s.Live) > 0 {
		active, pending.From = s.Live, s.InFlight.String()+", less the active"
	}
	figures := []source.Figure{figure(string(signalActive), CountText(r.Active), active, f)}
	if r.Pending != nil {
		figures = append(figures, pending)
	}
	limit := figure("max-streams", CountText(r.Cap), s.Cap, s.frame)
	if r.Cap != nil && s.limit() == nil {
		limit.From = asGiven
	}
	figures = append(figures, limit)
	for i, values := range []observe.Counters{r.Accepted, r.Shed, r.Attempts, r.Abandoned} {
		which := counterSignals[i]
		if selector, f := s.counterSeries(which); len(selector) > 0 || slices.Contains(usualSignals, which) {
			figures = append(figures, figure(string(which), TotalText(values), selector, f))
		}
	}
	figures = append(figures, figure(string(signalServerVersion), VersionText(r.Version, r.Hash), s.ServerVersion, s.whole))
	if !r.Started.IsZero() {
		figures = append(figures, figure("uptime", observe.ToMillis(max(0, time.Since(r.Started))).String(), s.Started, s.whole))
	}
	return figures
}

func (s *scoped) notes(r *observe.Reading) (notes []string) {
	if r.Unreadable != "" {
		notes = append(notes, r.Unreadable)
	}
	if len(s.Live) > 0 && r.Active != nil && r.Pending == nil {
		notes = append(notes, "Its counters do not tell live streams from requests that await an answer, so both count as active.")
	}
	if slices.ContainsFunc(s.Measures(), func(t series.Term) bool { return t.Grouped }) {
		notes = append(notes, "A selector's grouping leaves its total as it is. Figures are broken down by --by, and by the 'sum by' of --active.")
	}
	notes = append(notes, describeParts(r.Parts)...)
	if r.Started.IsZero() {
		notes = append(notes, "It exports no start time, so a restart shows only when a counter falls.")
	}
	if s.Note != "" {
		notes = append(notes, s.Note)
	}
	return notes
}

// describeParts gives a line for each label of --by.
func describeParts(parts []observe.Part) (lines []string) {
	var values []string
	for i, part := range parts {
		if part.Value != "" {
			values = append(values, strings.TrimSpace(part.Value+" "+CountText(part.Active)))
		}
		if i+1 == len(parts) || parts[i+1].Label != part.Label {
			lines, values = append(lines, "by "+part.Label+": "+cmp.Or(fewOf(values), "none of its series has this label")), nil
		}
	}
	return lines
}

// Unrecognised describes a source that has nothing of what is looked for.
func (e *Extractor) Unrecognised() source.Inspection {
	in := source.Inspection{Kind: "no known server", Unusable: true, LacksStreams: len(e.ClientVersion) == 0 || len(e.Own.Active) > 0}
	p := e.Own
	if e.Chosen {
		p = e.Presets[0].With(e.Own)
		in.Kind = "not " + p.Name
	}
	for _, s := range signals {
		if from := p.selector(s).String(); from != "" {
			in.Figures = append(in.Figures, source.Figure{Name: string(s), From: from})
		}
	}
	if len(e.ClientVersion) > 0 {
		in.Figures = append(in.Figures, source.Figure{Name: "client-version", From: e.ClientVersion.String()})
	}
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
	return humanize.Commaf(math.Trunc(total))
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
