// Package collectors reads the outside world as observations: metrics and status pages, Prometheus,
// access logs, local ports, fleets and taps, health endpoints and applications' own status.
//
// Observations are raw. Resets, totals and storms are the business of [model.Fold].
package collectors

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/promapi"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// Sink takes observations from any number of goroutines, and is the clock that they are timed by.
type Sink = source.Sink

// Collector reads some sources until its context ends. A failed read is an observation, never an error.
type Collector interface {
	Run(ctx context.Context, sink Sink)
}

// Backfiller is a [Collector] that can also read the past.
type Backfiller interface {
	// Backfill returns what happened up to now, oldest first. Call it once, before Run, which carries on
	// from there.
	Backfill(ctx context.Context, now time.Time) []observe.Observation
}

// Config says what to read. Each tag is the name of a flag and of a key in a config file.
type Config struct {
	// Metrics, Probes, Health and ClientStatus list URLs, any of which may stand for many:
	// dns+http://name:port, dnssrv+http://_service._tcp.name or file:targets.json.
	Metrics      []string `yaml:"metrics"`
	Probes       []string `yaml:"probe"`
	Health       []string `yaml:"health"`
	ClientStatus []string `yaml:"client_status"`
	// Ports lists local TCP ports, whose sockets are read from the kernel.
	Ports []string `yaml:"port"`
	// Token is the probes' control token.
	Token string `yaml:"-"`
	// Probed, if set, learns each probe's kind when it first answers, and an empty kind once it is no longer read.
	Probed func(address *url.URL, kind observe.ProbeKind) `yaml:"-"`
	// Interval is the time between reads. Zero means 1s, and 5s for Prometheus.
	Interval time.Duration `yaml:"interval"`

	Prometheus string `yaml:"prometheus"`
	// Since is how much of the past is read. With LookBack, Prometheus is read from the last time that was calm for so long.
	Since    time.Duration `yaml:"since"`
	LookBack bool          `yaml:"-"`
	// Match is a list of label matchers that narrows every selector.
	Match string `yaml:"match"`

	// AccessLogs are the paths of proxies' access logs, or "-" for standard input. StreamPaths are the prefixes of
	// their streams' paths, detected when empty, and ClientID is header:NAME, query:NAME, cookie:NAME or ip.
	AccessLogs  []string `yaml:"access_log"`
	StreamPaths []string `yaml:"stream_path"`
	ClientID    string   `yaml:"client_id"`

	// Routes are the backends, handlers or entry points of a proxy that carry the streams. Empty means that they are detected.
	Routes []string `yaml:"route"`
	// By lists the labels to break figures down by. See [Config.Groups].
	By []string `yaml:"by"`
	// Beside lists queries for Prometheus to draw beside the storm, each written NAME=QUERY.
	Beside []string `yaml:"beside"`

	// Preset is the name of a built-in preset or the path of a file. Empty means that it is detected.
	Preset string `yaml:"preset"`
	// These selectors take the place of the preset's.
	Active        string `yaml:"active"`
	Accepted      string `yaml:"accepted"`
	Shed          string `yaml:"shed"`
	Attempts      string `yaml:"attempts"`
	Abandoned     string `yaml:"abandoned"`
	ServerVersion string `yaml:"server_version"`
	// MaxStreams is the cap of each instance that exports none.
	MaxStreams int `yaml:"max_streams"`

	// ClientVersion selects one series for each client, which ClientLabel names; empty means "instance".
	ClientVersion string `yaml:"client_version"`
	ClientLabel   string `yaml:"client_label"`
	// VersionLabel holds the version, where it is not the series' value.
	VersionLabel string `yaml:"version_label"`
	HashLabel    string `yaml:"hash_label"`
	// VersionPath and HashPath say where a client's JSON status has them. An empty VersionPath means "version".
	VersionPath string `yaml:"version_path"`
	HashPath    string `yaml:"hash_path"`

	Auth
}

const (
	directInterval     = time.Second
	prometheusInterval = 5 * time.Second
	minInterval        = 10 * time.Millisecond
	maxSince           = 24 * time.Hour
)

// Empty reports whether c names no source.
func (c Config) Empty() bool {
	return len(c.Metrics)+len(c.Ports)+len(c.Probes)+len(c.Health)+len(c.ClientStatus) == 0 && c.Prometheus == "" && len(c.logs()) == 0
}

// New returns the collectors for c, without touching the network. Its errors are mistakes in c.
func New(c Config) ([]Collector, error) {
	sources, err := c.sources()
	collectors := make([]Collector, len(sources))
	for i, s := range sources {
		collectors[i] = s
	}
	return collectors, err
}

func (c Config) validate() error {
	switch {
	case c.Interval != 0 && c.Interval < minInterval:
		return fmt.Errorf("--interval %s would be a load of its own: use %s or more", c.Interval, minInterval)
	case c.Since < 0 || c.Since > maxSince:
		return fmt.Errorf("--since %s is out of range: use 24h or less", c.Since)
	case c.MaxStreams < 0:
		return errors.New("--max-streams is negative: give the cap of one instance")
	case c.ClientVersion != "" && len(c.Metrics) == 0 && c.Prometheus == "":
		return errors.New("--client-version has nowhere to look: give metrics URLs or --prometheus")
	case len(c.StreamPaths) > 0 && len(c.logs()) == 0:
		return errors.New("--stream-path picks the streams in a log: give --access-log too")
	case len(c.Beside) > 0 && c.Prometheus == "":
		return errors.New("--beside is a query for Prometheus: give --prometheus too")
	case c.HashPath != "" && len(c.ClientStatus) == 0:
		return errors.New("--hash-path is for --client-status: name a series' hash with --hash-label")
	case c.HashLabel != "" && c.ClientVersion == "" && len(c.ClientStatus) > 0 && c.HashPath == "":
		return errors.New("--hash-label is for series: name the hash in a client's status with --hash-path")
	}
	if err := checkLabels(c.Groups()); err != nil {
		return fmt.Errorf("--by: %w", err)
	}
	return nil
}

// Validate checks one value of a [Config] by itself, so that a file can report a mistake at its line. key
// is the field's tag. Any other key passes.
func Validate(key, value string) (err error) {
	switch key {
	case "active", "accepted", "shed", "attempts", "abandoned", "server_version", "client_version":
		_, err = extract.ParseSelector(key, value)
	case "beside":
		_, err = promapi.ParseQueries([]string{value})
	case "by":
		err = checkLabels(listOf([]string{value}))
	case "port":
		_, err = parsePorts([]string{value})
	case "match":
		_, err = series.ParseMatchers(value)
	case "preset":
		if value != "" {
			_, err = extract.FindPreset(value)
		}
	case "metrics", "probe", "health", "client_status", "prometheus":
		if value != "" || key != "prometheus" {
			_, err = discovery.ParseAddress(value, "", fetch.Access{})
		}
	}
	return err
}

// PresetNames lists the servers whose metric names are built in.
func PresetNames() []string { return extract.PresetNames() }

// IsPresetFile reports whether a value of [Config.Preset] is the path of a file, and not a name.
func IsPresetFile(preset string) bool { return extract.IsPresetFile(preset) }

// FileOf returns the path in an address that is written file:PATH.
func FileOf(address string) (path string, isFile bool) { return discovery.FileOf(address) }
