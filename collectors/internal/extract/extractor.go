// Package extract turns an instance's series into readings, by a preset or by the user's selectors.
package extract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"stormwatch/collectors/internal/series"
)

// Extractor turns an instance's series into a reading and clients' holdings, wherever the series came from.
type Extractor struct {
	// Presets are the ones to look for, in order. With Chosen, the user asked for the first.
	Presets []*Preset
	Chosen  bool
	// Own holds the user's selectors, as the preset of a server that matches no other.
	Own *Preset
	// Mixed is set when there may be several kinds of server, so that Own need not fit them all.
	Mixed bool
	// Stored is set when Prometheus is read.
	Stored     bool
	Scope      series.Matchers
	maxStreams int64

	routes routes
	groups groups
	// seenFamilies has the subtracted counters that some instance has exported.
	seenFamilies sync.Map

	ClientVersion                        series.Selector
	ClientLabel, versionLabel, hashLabel string
}

// Options are the user's choices, as in collectors.Config.
type Options struct {
	Preset, Match                                              string
	Active, Accepted, Shed, Attempts, Abandoned, ServerVersion string
	Routes, By                                                 []string
	MaxStreams                                                 int

	ClientVersion, ClientLabel, VersionLabel, HashLabel string
	// Pages is the number of metrics URLs, and Stored is set when Prometheus is read.
	Pages  int
	Stored bool
}

// New checks the options. Its errors name the flag.
func New(o Options) (*Extractor, error) {
	e := &Extractor{
		Own:   &Preset{Started: series.Selector{{Family: "process_start_time_seconds"}}},
		Mixed: o.Pages > 1 || o.Stored, Stored: o.Stored,
		maxStreams: int64(o.MaxStreams), ClientLabel: cmp.Or(o.ClientLabel, "instance"),
		versionLabel: o.VersionLabel, hashLabel: o.HashLabel,
		routes: routes{given: o.Routes}, groups: groups{by: o.By},
	}
	texts := map[signal]string{
		signalActive: o.Active, signalAccepted: o.Accepted, signalShed: o.Shed,
		signalAttempts: o.Attempts, signalAbandoned: o.Abandoned, signalServerVersion: o.ServerVersion,
	}
	var err error
	for _, s := range signals {
		if *e.Own.selector(s), err = ParseSelector(string(s), texts[s]); err != nil {
			return nil, fmt.Errorf("--%s: %w", s, err)
		}
	}
	if e.ClientVersion, err = ParseSelector("client-version", o.ClientVersion); err != nil {
		return nil, fmt.Errorf("--client-version: %w", err)
	}
	if e.Scope, err = series.ParseMatchers(o.Match); err != nil {
		return nil, fmt.Errorf("--match: %w", err)
	}
	if o.Preset != "" {
		chosen, err := FindPreset(o.Preset)
		if err != nil {
			return nil, fmt.Errorf("--preset: %w", err)
		}
		e.Presets, e.Chosen = []*Preset{chosen}, true
	}
	switch {
	case !e.Chosen || o.Pages > 1:
		// Every API in a whole Prometheus would fit a generic preset, and so may an application with a gauge of its own.
		generic := len(e.Own.Active) == 0 && (!o.Stored || len(e.Scope) > 0)
		for _, p := range builtInPresets() {
			if p.Platform && o.Stored && !namesJobs(e.Scope) && !p.Resembles(e.Own.Active) {
				continue
			}
			if !p.Generic || generic || (p.Proxy && p.Resembles(e.Own.Active)) {
				e.Presets = append(e.Presets, p)
			}
		}
	case o.Pages == 0:
		e.Presets = append(e.Presets, e.FrontProxies()...)
	}
	return e, nil
}

var errSubtracts = errors.New("subtracts, which only a gauge such as active can: a counter must never fall")

// ParseSelector reads the value of a flag or key.
func ParseSelector(name, text string) (s series.Selector, err error) {
	if err = s.UnmarshalText([]byte(text)); err == nil && name != string(signalActive) && len(s.Subtracted()) > 0 {
		err = fmt.Errorf("%s %w", text, errSubtracts)
	}
	return s, err
}

// FrontProxies returns the proxies that could stand in front of servers that the user has named, by
// --preset or --active. There are none when the user has named a proxy.
func (e *Extractor) FrontProxies() (proxies []*Preset) {
	if (e.Chosen && e.Presets[0].Proxy) || (!e.Chosen && len(e.Own.Active) == 0) {
		return nil
	}
	for _, p := range builtInPresets() {
		if p.Proxy && p.Resembles(e.Own.Measures()) {
			return nil
		}
		if p.Proxy && (!p.Generic || len(e.NamedJobs()) > 1) {
			proxies = append(proxies, p)
		}
	}
	return proxies
}

// NamedJobs returns the jobs that --match spells out.
func (e *Extractor) NamedJobs() (jobs []string) {
	for _, m := range e.Scope {
		if m.Label == "job" && !m.Negative {
			jobs = append(jobs, strings.Split(strings.NewReplacer("(", "", ")", "", `\`, "").Replace(m.Value), "|")...)
		}
	}
	return jobs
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
	// Labels are those that discovery gave the instance.
	Labels series.Labels
	// own is set once the user's selectors have fitted the instance.
	own bool
	// exported has the signals that have had a series.
	exported map[signal]bool
	// alive is set once it has had the preset's sign of life.
	alive bool

	// held is set once it has had open streams.
	held bool

	live   liveCheck
	survey survey
	// handlers has the route that is counted in each group of nested routes.
	handlers map[string]string
	// streamRequests is set once the instance has told requests for streams from others.
	streamRequests bool
	front          frontSheds
}

// Recognise returns the selectors to read f by, or nil when it is not a server's.
func (e *Extractor) Recognise(f series.Frame, h *History) *Preset {
	var found *Preset
	for i, p := range e.Presets {
		if p.Detect.Any(f) || (i == 0 && e.Chosen && p.Measures().Named(f)) {
			found = p
			break
		}
	}
	own := e.Own.Measures()
	if found != nil && found != h.Preset {
		*h = History{Preset: found, Labels: h.Labels}
	}
	h.own = h.own || own.Named(f)
	switch {
	case found == nil && h.own && h.Preset == nil:
		return e.Own
	case found == nil:
		return nil
	case len(own) > 0 && (h.own || !e.Mixed || found.Resembles(own)):
		return found.With(e.Own)
	}
	return found
}
