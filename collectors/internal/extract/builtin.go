package extract

import (
	"embed"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"stormwatch/internal/input"
)

//go:embed presets/*.yaml
var presetFiles embed.FS

// builtInPresets returns the presets in the order in which they are tried. Servers come before the
// proxies that they can be built into.
var builtInPresets = sync.OnceValue(func() []*Preset {
	var servers, proxies []*Preset
	paths, _ := fs.Glob(presetFiles, "presets/*.yaml") // the pattern is valid
	for _, path := range paths {
		if p := mustReadBuiltIn(path); p.Proxy {
			proxies = append(proxies, p)
		} else {
			servers = append(servers, p)
		}
	}
	all := slices.Concat(servers, proxies)
	slices.SortStableFunc(all, func(a, b *Preset) int { return b.Priority - a.Priority })
	return all
})

func mustReadBuiltIn(path string) *Preset {
	data, _ := presetFiles.ReadFile(path) // it was just listed
	p := &Preset{}
	root, err := input.ParseYAML(path, data)
	if err == nil {
		err = root.Decode(p)
	}
	if err != nil {
		panic(err) // the file is part of the program
	}
	return p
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

// FindPreset returns a built-in preset by its name, or reads one from a file.
func FindPreset(name string) (*Preset, error) {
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

func loadPreset(path string) (*Preset, error) {
	root, err := input.LoadYAML(path)
	if err != nil {
		return nil, err
	}
	p := &Preset{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	if err := root.Decode(p); err != nil {
		return nil, err
	}
	if len(p.Active) == 0 {
		return nil, root.Errorf("a preset needs active, the selector of the open streams")
	}
	if minus := p.counters().Subtracted(); len(minus) > 0 {
		return nil, root.Errorf("the selector with %s %w", minus[0].Family, errSubtracts)
	}
	if (len(p.Live) > 0) != (len(p.InFlight) > 0) {
		return nil, root.Errorf("live and in_flight go together: give both")
	}
	if len(p.Detect) == 0 {
		// Without a series that is always there, absence cannot be told from the wrong page.
		if slices.Contains(p.CreatedOnUse, signalActive) {
			return nil, root.Errorf("active is created on use, so the preset needs detect, a series that is always exported")
		}
		p.Detect = p.Active.Added()
	}
	return p, nil
}
