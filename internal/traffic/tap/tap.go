// Package tap is a reverse proxy that watches real clients of a real server, and injects faults and
// remedies between them. It keeps no payload and no credential.
package tap

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/traffic/fault"
	"stormwatch/model/observe"
)

const sweepInterval = 250 * time.Millisecond

// Config is a tap's settings. Start from [DefaultConfig].
type Config struct {
	// Upstream is an http, https, ws or wss URL.
	Upstream *url.URL
	// RootCAs verify the upstream. Nil means the system's.
	RootCAs *x509.CertPool
	// KeepHost sends the client's Host header instead of the upstream's name.
	KeepHost bool
	// TLS is served to clients if it is not nil.
	TLS *tls.Config

	ClientID Identity
	// PollPath is the path whose requests are reported as polls.
	PollPath string
	// Protocol is followed on every WebSocket. With none the tap follows those that it recognises, unless Plain is set.
	Protocol *protocol.Protocol
	Plain    bool
	// VersionPath is where an event's payload has the version. Without one, IDIsVersion says that ids can be compared.
	VersionPath string
	IDIsVersion bool

	// Heartbeat is the silence after which a stream gets one from the tap; 0 is never.
	Heartbeat time.Duration
	fault.Pacing
}

// DefaultConfig has every remedy off, and no upstream.
func DefaultConfig() Config {
	return Config{ClientID: Identity{inHeader, flagset.HeaderClient}, Pacing: fault.DefaultPacing()}
}

// addsBytes reports whether a remedy writes into streams, which it cannot do to compressed ones.
func (c *Config) addsBytes() bool { return c.Heartbeat > 0 || c.Hint() > 0 }

// Tap is a proxy and a probe.
type Tap struct {
	config     Config
	upstream   *upstream
	streams    *fault.Registry
	routes     streamRoutes
	roster     *roster
	metrics    http.Handler
	longPolls  longPolls
	recognised atomic.Pointer[protocol.Protocol]
}

// New returns a tap that does not listen yet.
func New(config Config) (*Tap, error) {
	if config.Upstream.User != nil || config.Upstream.RawQuery != "" {
		return nil, errors.New("give the upstream URL without credentials or a query: the tap passes on what each client sends")
	}
	if err := config.Validate(config.Heartbeat); err != nil {
		return nil, err
	}
	if path := strings.TrimSpace(config.PollPath); path != "" {
		if strings.Contains(path, "://") || strings.Contains(path, "?") {
			return nil, errors.New("poll-path is only a path: write it like /flags/poll")
		}
		config.PollPath = "/" + strings.TrimPrefix(path, "/")
	}
	if config.Protocol != nil {
		config.VersionPath = cmp.Or(config.VersionPath, config.Protocol.VersionPath)
	}
	t := &Tap{
		config: config, upstream: newUpstream(config),
		streams: fault.NewRegistry(policy.Limits{}), roster: newRoster(config.ClientID),
	}
	if t.roster.versionsInPayload = config.VersionPath != ""; t.roster.versionsInPayload || config.IDIsVersion {
		t.roster.versionIs = observe.VersionShared
	}
	t.metrics = t.newMetrics()
	return t, nil
}

// Serve proxies on listener until ctx ends, and then resets every stream: a clean end would stop some
// clients for good. It takes over the listener, and may be called once.
func (t *Tap) Serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer t.upstream.transport.CloseIdleConnections()
	go func() {
		ticker := time.NewTicker(sweepInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				t.roster.sweep(time.Now(), t.streams.Down() || t.OutOfFiles() || t.streams.PortError() != nil)
				t.roster.reviewHolds(time.Now(), t.streams.InForce(observe.ActionBlackhole))
			case <-ctx.Done():
				return
			}
		}
	}()
	return t.streams.Serve(ctx, listener, http.HandlerFunc(t.proxy), t.config.TLS)
}

// OutOfFiles reports whether connections are waiting because the process can open no more files.
func (t *Tap) OutOfFiles() bool { return t.streams.OutOfFiles() }

// Act implements control.Target.
func (t *Tap) Act(action observe.Action) (int, error) { return t.streams.Act(action) }

// Metrics implements control.Target.
func (t *Tap) Metrics() http.Handler { return t.metrics }

// Clients implements control.Probe.
func (t *Tap) Clients(epoch, cursor string) observe.ProbePage { return t.Page(epoch, cursor, 0) }

// Page implements control.PagedProbe. Faults are read last, so that no loss is listed without its cause.
func (t *Tap) Page(epoch, cursor string, limit int) observe.ProbePage {
	journal := t.roster.journal
	page := journal.Page(epoch, cursor, limit)
	if err := t.streams.PortError(); err != nil {
		page.Error = "the tap cannot get its port back: " + err.Error()
	}
	for _, f := range t.streams.History() {
		page.Faults = append(page.Faults, observe.FaultReport{
			Number: f.Number, Action: f.Action, Affected: f.Affected, From: journal.Offset(f.From), Until: journal.Offset(f.Until),
		})
	}
	return page
}

// newMetrics uses names apart from the server's, so that a sum over both cannot count a stream twice.
func (t *Tap) newMetrics() http.Handler {
	registry := prometheus.NewRegistry()
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "stormwatch_tap_streams_active", Help: "Streams open through the tap."},
		func() float64 {
			return float64(t.roster.streams.Load())
		})
	registry.MustRegister(t.roster.attempts)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
