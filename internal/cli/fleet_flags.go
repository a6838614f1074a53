package cli

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/model"
)

// fleetFlags describe test clients, for fleet and for watch --stream.
type fleetFlags struct {
	flags *pflag.FlagSet

	clients                             int
	profile, poll, idPrefix             string
	caFile, versionFrom, firstMessage   string
	settings, cohorts, headers, sources []string
	protocol                            protocolFlags
	seed                                uint64
	ramp                                time.Duration
}

func (f *fleetFlags) register(flags *pflag.FlagSet) {
	f.flags = flags
	flags.IntVar(&f.clients, "clients", 300, "`number` of test clients, in the cohort "+fleet.DefaultCohort)
	flags.StringVar(&f.profile, "profile", policy.DefaultProfile, "the way that test clients reconnect: a built-in `name`, or a YAML file of keys")
	flags.StringArrayVar(&f.settings, "set", nil, "override a profile `key=value`, such as jitter=none; repeatable")
	flags.StringArrayVar(&f.cohorts, "cohort", nil, "a group of test clients, by a `list` such as name=old,clients=100,profile=fixed,base=2s; repeatable")
	flags.StringVar(&f.poll, "poll", "", "`URL` to poll while refused a stream, or a path on the stream's host")
	flags.StringArrayVar(&f.headers, "header", nil, "`'Name: value'` for test clients to send; repeatable")
	f.protocol.register(flags)
	flags.StringVar(&f.firstMessage, "first-message", "", "`text` to send on each new WebSocket, to subscribe")
	flags.StringVar(&f.versionFrom, "version-from", "id", "`where` an event has its version: id, or json:PATH in its data")
	flags.StringVar(&f.caFile, "stream-ca", "", "PEM `file` of the authorities to trust for https and wss streams")
	flags.StringSliceVar(&f.sources, "source-address", nil, "local `IP` to connect from; repeat it for more ports")
	flags.StringVar(&f.idPrefix, "id-prefix", "", "`text` before each client's id; '' gives sdk-1, sdk-2 (default: random, unique to this process)")
	flags.Uint64Var(&f.seed, "seed", 0, "`number` that makes the clients' delays repeatable (default: random)")
	input.DurationFlag(flags, &f.ramp, "ramp", "time to spread the first connections over (default: 1s, more above 2,500 clients)")
}

func (f *fleetFlags) config(streamURL string) (config fleet.Config, err error) {
	for _, text := range []*string{&streamURL, &f.poll, &f.firstMessage} {
		if *text, err = input.Expand(*text); err != nil {
			return config, err
		}
	}
	config = fleet.Config{IDPrefix: strings.TrimSpace(f.idPrefix), FirstMessage: f.firstMessage}
	if !f.flags.Changed("id-prefix") {
		config.IDPrefix = strings.ToLower(rand.Text()[:6]) + "-"
	}
	if f.flags.Changed("seed") {
		config.Seed = &f.seed
	}
	if f.flags.Changed("ramp") {
		config.Ramp = &f.ramp
	}
	if config.Stream, err = input.URL(streamURL, fleet.Schemes...); err != nil {
		return config, fmt.Errorf("stream: %w", err)
	}
	if config.Poll, err = urlBeside(f.poll, config.Stream); err != nil {
		return config, fmt.Errorf("--poll: %w", err)
	}
	if config.Header, err = streamHeader(f.headers); err != nil {
		return config, fmt.Errorf("--header: %w", err)
	}
	if config.VersionPath, err = fleet.ParseVersionFrom(f.versionFrom); err != nil {
		return config, fmt.Errorf("--version-from: %w", err)
	}
	config.IDIsVersion = f.flags.Changed("version-from") && config.VersionPath == ""
	if err := f.protocol.apply(&config); err != nil {
		return config, err
	}
	if config.RootCAs, err = authorities(f.caFile); err != nil {
		return config, fmt.Errorf("--stream-ca: %w", err)
	}
	for _, text := range f.sources {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return config, fmt.Errorf("--source-address: %q is not an IP address, such as 127.0.0.2", text)
		}
		if !slices.Contains(config.SourceAddresses, address) {
			config.SourceAddresses = append(config.SourceAddresses, address)
		}
	}
	config.Cohorts, err = f.mix(cmp.Or(config.Protocol, fleet.ProtocolOfScheme(config.Stream.Scheme)))
	return config, err
}

// mix returns the cohorts. Beside --cohort, the default one exists only if --clients asks for it.
func (f *fleetFlags) mix(p *protocol.Protocol) ([]fleet.Cohort, error) {
	if p != nil && p.Profile != "" && !f.flags.Changed("profile") {
		f.profile = p.Profile
	}
	profile, err := policy.LoadProfile(f.profile)
	if err != nil {
		return nil, fmt.Errorf("--profile: %w", err)
	}
	if err := profile.SetAll(f.settings); err != nil {
		return nil, fmt.Errorf("--set: %w", err)
	}
	var cohorts []fleet.Cohort
	if len(f.cohorts) == 0 || f.flags.Changed("clients") {
		cohorts = []fleet.Cohort{{Name: fleet.DefaultCohort, Clients: f.clients, Profile: profile}}
		if err := cohorts[0].Validate(); err != nil {
			return nil, fmt.Errorf("--clients: %w", err)
		}
	}
	for _, text := range f.cohorts {
		cohort, err := fleet.ParseCohort(text, f.profile, f.settings)
		if err != nil {
			return nil, fmt.Errorf("--cohort %s: %w", model.Plain(text), err)
		}
		cohorts = append(cohorts, cohort)
	}
	return cohorts, nil
}

// urlBeside reads a URL, or a path on the stream's host.
func urlBeside(text string, stream *url.URL) (*url.URL, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return nil, nil
	case strings.HasPrefix(text, "/"):
		origin := url.URL{Scheme: strings.Replace(stream.Scheme, "ws", "http", 1), User: stream.User, Host: stream.Host}
		text = origin.String() + text
	}
	return input.URL(text)
}

func streamHeader(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, err := input.Header(line)
		if err != nil {
			return nil, fmt.Errorf("number %d: %w", i+1, err)
		}
		header.Add(name, value)
	}
	return header, nil
}
