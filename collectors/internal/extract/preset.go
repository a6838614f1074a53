package extract

import (
	"slices"
	"strings"

	"stormwatch/collectors/internal/series"
)

// Preset is the metric names of one kind of server. docs/presets.md describes each key.
type Preset struct {
	Name  string `yaml:"name"`
	Proxy bool   `yaml:"proxy"`
	// Detect is a series that the server always exports.
	Detect series.Selector `yaml:"detect"`
	// Priority decides between built-in presets that both fit a page: the higher wins.
	Priority int `yaml:"priority"`
	// Generic is set when ordinary applications, which hold no streams, export the same series.
	Generic bool `yaml:"generic"`
	// Platform is set for a server that nearly every Prometheus has, beside the one that is to be watched.
	Platform bool `yaml:"platform"`
	// Broker is set for a server whose clients are often other services. In a Prometheus, any other server outranks it.
	Broker bool `yaml:"broker"`
	// Alive is a series that an exporter has only while its server answers.
	Alive series.Selector `yaml:"alive"`

	Active         series.Selector `yaml:"active"`
	ActiveFallback series.Selector `yaml:"active_fallback"`
	// OwnStreams is how many of the active streams are the scrape itself.
	OwnStreams int64 `yaml:"own_streams"`
	// OwnStreamEach has a series for each further stream in Active that is the server's own.
	OwnStreamEach series.Selector `yaml:"own_stream_each"`
	// Traffic counts requests or connections wherever they arrive, to show that Active misses most of them.
	Traffic series.Selector `yaml:"traffic"`
	Cap     series.Selector `yaml:"cap"`
	Pending series.Selector `yaml:"pending"`

	// Where Active includes requests that await an answer, Live is the answered ones and InFlight all of
	// them. Unanswered bounds how far Live can be below Active.
	Live       series.Selector `yaml:"live"`
	InFlight   series.Selector `yaml:"in_flight"`
	Unanswered series.Selector `yaml:"unanswered"`

	Accepted         series.Selector `yaml:"accepted"`
	AcceptedFallback series.Selector `yaml:"accepted_fallback"`
	Attempts         series.Selector `yaml:"attempts"`
	Abandoned        series.Selector `yaml:"abandoned"`
	HungUp           series.Selector `yaml:"hung_up"`

	Shed         series.Selector `yaml:"shed"`
	ShedFallback series.Selector `yaml:"shed_fallback"`
	// StreamRequests narrows Shed, from when it first has a series.
	StreamRequests series.Selector `yaml:"stream_requests"`
	// FrontErrors and FrontDenied count requests that reached no route. The lesser of them are sheds.
	FrontErrors series.Selector `yaml:"front_errors"`
	FrontDenied series.Selector `yaml:"front_denied"`

	// RouteLabel names a series' route: the first of these labels that it has.
	RouteLabel []string `yaml:"route_label"`
	// Completed, Peak and Aborted are evidence of which routes carry streams.
	Completed series.Selector `yaml:"completed"`
	Peak      series.Selector `yaml:"peak"`
	Aborted   series.Selector `yaml:"aborted"`
	// NestedWithin is a label within which routes count the same requests. Wrapper is one that can count a
	// request several times by itself.
	NestedWithin string `yaml:"nested_within"`
	Wrapper      string `yaml:"wrapper"`

	// UpstreamLabel names the server of a series of Active. UpstreamUp is 0 while it gets no new streams.
	UpstreamLabel string          `yaml:"upstream_label"`
	UpstreamUp    series.Selector `yaml:"upstream_up"`

	Polls         series.Selector `yaml:"polls"`
	OriginReads   series.Selector `yaml:"origin_reads"`
	Started       series.Selector `yaml:"started"`
	ServerVersion series.Selector `yaml:"server_version"`
	HashLabel     string          `yaml:"hash_label"`

	// CreatedOnUse lists the signals whose absence means zero.
	CreatedOnUse []signal `yaml:"created_on_use"`
	// WhileUnused is the warning to give while the active streams are zero by absence.
	WhileUnused string `yaml:"while_unused"`
	Note        string `yaml:"note"`

	// replaced lists the signals whose selector is the user's. usualActive is the preset's own.
	replaced    []signal
	usualActive series.Selector
}

// Measures returns the terms of everything but the start time, which says nothing of what a process is.
func (p *Preset) Measures() series.Selector {
	return slices.Concat(p.counters(), p.Active, p.ActiveFallback, p.Cap, p.Pending, p.Live, p.InFlight, p.Unanswered,
		p.FrontErrors, p.Peak, p.UpstreamUp, p.OwnStreamEach, p.Traffic, p.ServerVersion, p.Alive)
}

func (p *Preset) counters() series.Selector {
	return slices.Concat(p.Accepted, p.AcceptedFallback, p.Attempts, p.Abandoned, p.HungUp, p.Shed, p.ShedFallback,
		p.StreamRequests, p.FrontDenied, p.Completed, p.Aborted, p.Polls, p.OriginReads)
}

// Resembles reports whether a selector is for this kind of server, going by the prefix of its name.
func (p *Preset) Resembles(s series.Selector) bool {
	prefix, _, _ := strings.Cut(p.Active[0].Family, "_")
	return slices.ContainsFunc(s, func(t series.Term) bool { return strings.HasPrefix(t.Family, prefix+"_") })
}

// With returns a copy of p in which the user's own selectors take the place of the preset's.
func (p *Preset) With(own *Preset) *Preset {
	merged := *p
	for _, s := range signals {
		given := *own.selector(s)
		if len(given) == 0 {
			continue
		}
		// A mistyped selector must not read as no streams at all.
		if usual := *p.selector(s); s == signalActive || len(usual) == 0 || usual[0].Family != given[0].Family {
			merged.CreatedOnUse = slices.DeleteFunc(slices.Clone(merged.CreatedOnUse), func(each signal) bool { return each == s })
		}
		*merged.selector(s), merged.replaced = given, append(merged.replaced, s)
	}
	if len(own.Accepted) > 0 {
		merged.AcceptedFallback = nil
	}
	if len(own.Shed) > 0 {
		merged.ShedFallback, merged.StreamRequests, merged.FrontErrors, merged.FrontDenied = nil, nil, nil, nil
	}
	if len(own.Active) > 0 {
		merged.ActiveFallback, merged.OwnStreams, merged.OwnStreamEach, merged.usualActive = nil, 0, nil, p.Active
		if !merged.countsUsualGauge() {
			merged.Cap, merged.UpstreamLabel = nil, "" // they are about something else
		}
		if !merged.countsUsualGauge() || !merged.countsWholeRoutes() {
			merged.Live, merged.InFlight, merged.Unanswered, merged.Pending = nil, nil, nil, nil
		}
	}
	return &merged
}

// countsUsualGauge reports whether the user's Active only narrows the preset's.
func (p *Preset) countsUsualGauge() bool {
	return !slices.ContainsFunc(p.Active, func(t series.Term) bool { return t.Family != p.usualActive[0].Family })
}

func (p *Preset) countsWholeRoutes() bool {
	other := func(m series.Matcher) bool { return !slices.Contains(p.RouteLabel, m.Label) }
	return !slices.ContainsFunc(p.Active, func(t series.Term) bool { return slices.ContainsFunc(t.Matchers, other) })
}

func (p *Preset) createdOnUse(s signal) bool { return slices.Contains(p.CreatedOnUse, s) }

func (p *Preset) isReplaced(s signal) bool { return slices.Contains(p.replaced, s) }

// active returns the selector of the open streams that f has series for.
func (p *Preset) active(f series.Frame) series.Selector {
	if !p.Active.Any(f) && (p.ActiveFallback.Any(f) || (!p.Active.Named(f) && p.ActiveFallback.Named(f))) {
		return p.ActiveFallback
	}
	return p.Active
}
