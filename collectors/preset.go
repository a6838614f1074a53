package collectors

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stormwatch/internal/input"
)

// preset is the metric names of one kind of server.
type preset struct {
	Name  string `yaml:"name"`
	Proxy bool   `yaml:"proxy"`
	// Detect is a series that the server always exports.
	Detect selector `yaml:"detect"`

	Active         selector `yaml:"active"`
	ActiveFallback selector `yaml:"active_fallback"`
	// OwnStreams is how many of the active streams are the scrape itself.
	OwnStreams       int64    `yaml:"own_streams"`
	Cap              selector `yaml:"cap"`
	Accepted         selector `yaml:"accepted"`
	AcceptedFallback selector `yaml:"accepted_fallback"`
	Shed             selector `yaml:"shed"`
	Polls            selector `yaml:"polls"`
	OriginReads      selector `yaml:"origin_reads"`
	Started          selector `yaml:"started"`
	ServerVersion    selector `yaml:"server_version"`
	HashLabel        string   `yaml:"hash_label"`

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

func (p *preset) selector(s signal) *selector {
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
func (p *preset) fitted(f frame) *preset {
	if p.Accepted.named(f) || !p.AcceptedFallback.named(f) {
		return p
	}
	fallen := *p
	fallen.Accepted = p.AcceptedFallback
	return &fallen
}

// measures returns the terms of everything but the start time, which says nothing of what a process is.
func (p *preset) measures() selector {
	return slices.Concat(p.Active, p.ActiveFallback, p.Cap, p.Accepted, p.AcceptedFallback, p.Shed, p.Polls, p.OriginReads, p.ServerVersion)
}

// with returns a copy of p in which the user's own selectors take the place of the preset's.
func (p *preset) with(own *preset) *preset {
	merged := *p
	for _, s := range signals {
		given := *own.selector(s)
		if len(given) == 0 {
			continue
		}
		// A mistyped selector must not read as no streams at all.
		if usual := *p.selector(s); s == signalActive || len(usual) == 0 || usual[0].family != given[0].family {
			merged.CreatedOnUse = slices.DeleteFunc(slices.Clone(merged.CreatedOnUse), func(each signal) bool { return each == s })
		}
		*merged.selector(s) = given
	}
	if len(own.Accepted) > 0 {
		merged.AcceptedFallback = nil
	}
	if len(own.Active) > 0 {
		merged.ActiveFallback, merged.OwnStreams = nil, 0
		if len(p.Active) == 0 || own.Active[0].family != p.Active[0].family {
			merged.Cap = nil // it limits something else
		}
	}
	return &merged
}

//go:embed presets.yaml
var presetsFile []byte

func builtInPresets() []*preset {
	var presets []*preset
	root, err := input.ParseYAML("presets.yaml", presetsFile)
	if err == nil {
		err = root.Decode(&presets)
	}
	if err != nil {
		panic(err) // the file is part of the program
	}
	return presets
}

// PresetNames lists the servers whose metric names are built in.
func PresetNames() []string {
	var names []string
	for _, p := range builtInPresets() {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return names
}

// IsPresetFile reports whether a value of [Config.Preset] is the path of a file, and not a name.
func IsPresetFile(preset string) bool { return strings.ContainsAny(preset, `./\`) }

func findPreset(name string) (*preset, error) {
	if IsPresetFile(name) {
		return loadPreset(name)
	}
	for _, p := range builtInPresets() {
		if input.Key(p.Name) == input.Key(name) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("%w; for one of your own, give the path of its YAML file", input.Unknown("preset", name, PresetNames()))
}

func loadPreset(path string) (*preset, error) {
	root, err := input.LoadYAML(path)
	if err != nil {
		return nil, err
	}
	p := &preset{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	if err := root.Decode(p); err != nil {
		return nil, err
	}
	if len(p.Active) == 0 {
		return nil, root.Errorf("a preset needs active, the selector of the open streams")
	}
	if len(p.Detect) == 0 {
		// Without a series that is always there, absence cannot be told from the wrong page.
		if slices.Contains(p.CreatedOnUse, signalActive) {
			return nil, root.Errorf("active is created on use, so the preset needs detect, a series that is always exported")
		}
		p.Detect = p.Active
	}
	return p, nil
}
