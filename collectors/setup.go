package collectors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"stormwatch/collectors/internal/accesslog"
	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/promapi"
	"stormwatch/collectors/internal/scrape"
	"stormwatch/collectors/internal/source"
)

// setup is what the sources of one Config share.
type setup struct {
	Config
	extractor *extract.Extractor
	access    fetch.Access
	names     *source.Names
}

func (c Config) sources() ([]source.Source, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	s := setup{Config: c, names: &source.Names{}}
	var err error
	if s.extractor, err = extract.New(c.extraction()); err != nil {
		return nil, err
	}
	if s.access, err = c.access(); err != nil {
		return nil, err
	}
	var sources []source.Source
	for _, kind := range []struct {
		used  bool
		build func() (source.Source, error)
	}{
		{len(c.Metrics) > 0, s.metrics},
		{len(c.Ports) > 0, s.ports},
		{len(c.Probes) > 0, s.probes},
		{len(c.Health) > 0, s.health},
		{len(c.ClientStatus) > 0, s.clientStatus},
		{len(c.logs()) > 0, s.accessLog},
		{c.Prometheus != "", s.prometheus},
	} {
		if !kind.used {
			continue
		}
		built, err := kind.build()
		if err != nil {
			return nil, err
		}
		sources = append(sources, built)
	}
	return sources, nil
}

func (c Config) extraction() extract.Options {
	return extract.Options{
		Preset: c.Preset, Match: c.Match, MaxStreams: c.MaxStreams,
		Active: c.Active, Accepted: c.Accepted, Shed: c.Shed, ServerVersion: c.ServerVersion,
		Attempts: c.Attempts, Abandoned: c.Abandoned, Routes: listOf(c.Routes), By: c.Groups(),
		ClientVersion: c.ClientVersion, ClientLabel: c.ClientLabel, VersionLabel: c.VersionLabel, HashLabel: c.HashLabel,
		Pages: len(c.Metrics), Stored: c.Prometheus != "",
	}
}

func (s setup) directory(flag string, texts []string, defaultPath string, a fetch.Access) (*discovery.Directory, error) {
	d, err := discovery.NewDirectory(flag, texts, defaultPath, a, cmp.Or(s.Interval, directInterval), s.names)
	if err == nil {
		d.Narrow(s.extractor.Scope)
	}
	return d, err
}

func (s setup) metrics() (source.Source, error) {
	d, err := s.directory("metrics URL", s.Metrics, "/metrics", s.access)
	if err != nil {
		return nil, err
	}
	return &discovery.Pool{Directory: d, Open: scrape.New(s.extractor, d.Every)}, nil
}

// logs leaves out a blank path, which is how a script gives none.
func (c Config) logs() []string {
	return slices.DeleteFunc(slices.Clone(c.AccessLogs), func(path string) bool { return path == "" })
}

func (s setup) accessLog() (source.Source, error) {
	return accesslog.New(accesslog.Options{
		Paths: s.logs(), Alone: s.Prometheus == "", LookBack: s.LookBack, StreamPaths: s.StreamPaths, ClientID: s.ClientID,
		Every: cmp.Or(s.Interval, directInterval), Since: s.Since, Names: s.names,
	})
}

func (s setup) prometheus() (source.Source, error) {
	base, err := discovery.ParseAddress(s.Prometheus, "", s.access)
	if err != nil {
		return nil, fmt.Errorf("--prometheus: %w", err)
	}
	if base.By != "" {
		return nil, errors.New("--prometheus takes one plain URL: several would count the same servers twice")
	}
	beside, err := promapi.ParseQueries(s.Beside)
	if err != nil {
		return nil, fmt.Errorf("--beside: %w", err)
	}
	return promapi.New(promapi.Options{
		Name: s.names.Claim(base.URL.Host), Base: base.Endpoint, Extractor: s.extractor,
		Every: cmp.Or(s.Interval, prometheusInterval), Since: s.Since, LookBack: s.LookBack,
		Apart: len(s.Metrics) > 0, Beside: beside,
	}), nil
}
