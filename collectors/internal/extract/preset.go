package extract

import (
	"stormwatch/collectors/internal/series"

	"slices"

	"stormwatch/internal/input"
)

// Preset is the metric names of one kind of server.
type Preset struct {
	Name  string `yaml:"name"`
	Proxy bool   `yaml:"proxy"`
	// Detect is a series that the server always exports.
	Detect series.Selector `yaml:"detect"`
	// Priority decides between built-in presets that both fit a page: the higher wins.
	Priority int `yaml:"priority"`

	Active         series.Selector `yaml:"active"`
	ActiveFallback series.Selector `yaml:"active_fallback"`
	// OwnStreams is how many of the active streams are the scrape itself.
	OwnStreams       int64           `yaml:"own_streams"`
	Cap              series.Selector `yaml:"cap"`
	Accepted         series.Selector `yaml:"accepted"`
	AcceptedFallback series.Selector `yaml:"accepted_fallback"`
	Shed             series.Selector `yaml:"shed"`
	Polls            series.Selector `yaml:"polls"`
	OriginReads      series.Selector `yaml:"origin_reads"`
	Started          series.Selector `yaml:"started"`
	ServerVersion    series.Selector `yaml:"server_version"`
	HashLabel        string          `yaml:"hash_label"`

	// CreatedOnUse lists the signals whose absence means zero.
	CreatedOnUse []signal `yaml:"created_on_use"`
	// WhileUnused is the warning to give while the active streams are zero by absence.
	WhileUnused string `yaml:"while_unused"`
	Note        string `yaml:"note"`
}

// signal is one of the figures that the user can give a selector for. It is also the name of the flag.
type signal string

const (
	signalActive        signal = "active"
	signalAccepted      signal = "accepted"
	signalShed          signal = "shed"
	signalServerVersion signal = "server-version"
)

var signals = []signal{signalActive, signalAccepted, signalShed, signalServerVersion}

func (s *signal) UnmarshalText(text []byte) error {
	*s = signal(input.Key(string(text)))
	if *s != signalActive && *s != signalAccepted && *s != signalShed {
		return input.Unknown("signal", string(text), []string{"active", "accepted", "shed"})
	}
	return nil
}

func (p *Preset) selector(s signal) *series.Selector {
	switch s {
	case signalActive:
		return &p.Active
	case signalAccepted:
		return &p.Accepted
	case signalShed:
		return &p.Shed
	default:
		return &p.ServerVersion
	}
}

// fitted returns p with its fallback in place of an accepted counter that f lacks.
func (p *Preset) fitted(f series.Frame) *Preset {
	if p.Accepted.Named(f) || !p.AcceptedFallback.Named(f) {
		return p
	}
	fallen := *p
	fallen.Accepted = p.AcceptedFallback
	return &fallen
}

// Measures returns the terms of everything but the start time, which says nothing of what a process is.
func (p *Preset) Measures() series.Selector {
	return slices.Concat(p.Active, p.ActiveFallback, p.Cap, p.Accepted, p.AcceptedFallback, p.Shed, p.Polls, p.OriginReads, p.ServerVersion)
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
		*merged.selector(s) = given
	}
	if len(own.Accepted) > 0 {
		merged.AcceptedFallback = nil
	}
	if len(own.Active) > 0 {
		merged.ActiveFallback, merged.OwnStreams = nil, 0
		if len(p.Active) == 0 || own.Active[0].Family != p.Active[0].Family {
			merged.Cap = nil // it limits something else
		}
	}
	return &merged
}
