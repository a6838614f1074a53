package fleet

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model"
)

// DefaultCohort names the clients of a fleet that has only one kind.
const DefaultCohort = "sdk"

const (
	maxClients = 100_000
	maxCohorts = 256
)

// Config describes a fleet. In all that a client sends, {client} becomes its id and {token} its token.
type Config struct {
	// Stream is http or https for SSE, and ws or wss for WebSocket, or one of the other [Schemes].
	Stream *url.URL
	// Poll is nil for a server that has no polling route.
	Poll    *url.URL
	Header  http.Header
	Cohorts []Cohort

	// IDPrefix goes before each id, which is the cohort's name and a number from 1.
	IDPrefix string
	// Seed makes every client's delays repeatable. Nil picks one.
	Seed *uint64
	// Ramp is the time that first attempts are spread over. Nil scales it to the fleet.
	Ramp *time.Duration
	// SourceAddresses are local addresses for clients to take in turn.
	SourceAddresses []netip.Addr
	// RootCAs replaces the system's authorities.
	RootCAs *x509.CertPool
	// VersionPath is where an event's JSON holds the version, in gjson syntax. Empty uses the event's id.
	VersionPath string
	// FirstMessage is sent on each new WebSocket.
	FirstMessage string
	// IDIsVersion is the user's word that event ids can be compared between clients.
	IDIsVersion bool

	// Protocol is spoken above the socket. With none, Plain says that the server has none, whatever it looks like.
	Protocol       *protocol.Protocol
	Plain          bool
	Subscribe      []string
	ConnectPayload string
	Login          *Login

	// Method, Body and HTTP2 say how an SSE stream is asked for. A body makes the method POST by default.
	Method, Body string
	HTTP2        bool

	// resolver is nil for the system's, except in tests.
	resolver *net.Resolver
	// joinGrace replaces protocol.JoinGrace in tests.
	joinGrace time.Duration
}

// Cohort is clients that behave alike.
type Cohort struct {
	Name    string
	Clients int
	Profile policy.Profile
}

// CohortSettings splits "name=legacy,clients=100,retry_on=429,503" into its settings, each written key=value.
func CohortSettings(text string) (settings []string, _ error) {
	for part := range strings.SplitSeq(text, ",") {
		switch {
		case strings.Contains(part, "="):
			settings = append(settings, part)
		case strings.TrimSpace(part) == "":
		case settings == nil:
			return nil, errors.New("write it like name=legacy,clients=100,profile=fixed")
		default:
			settings[len(settings)-1] += "," + part // a list goes on, as in retry_on=429,503
		}
	}
	return settings, nil
}

// ParseCohort reads "name=legacy,clients=100,profile=fixed,base=2s". The profile defaults to the one
// named, and takes the shared settings before the cohort's own.
func ParseCohort(text, profile string, shared []string) (Cohort, error) {
	settings, err := CohortSettings(text)
	if err != nil {
		return Cohort{}, err
	}
	var cohort Cohort
	var own []string
	for _, setting := range settings {
		switch key, value, _ := strings.Cut(setting, "="); word(key) {
		case "name":
			cohort.Name = strings.TrimSpace(value)
		case "profile":
			profile = value
		case "clients":
			if cohort.Clients, err = input.Count(word(value)); err != nil {
				return Cohort{}, fmt.Errorf("clients: %q is not a count: write it like 1200", strings.TrimSpace(value))
			}
		default:
			own = append(own, setting)
		}
	}
	if cohort.Profile, err = policy.LoadProfile(profile); err != nil {
		return Cohort{}, err
	}
	if cohort.Name == "" {
		cohort.Name = cohort.Profile.Name()
	}
	if err = cohort.Profile.SetAll(slices.Concat(shared, own)); err != nil {
		return Cohort{}, err
	}
	return cohort, cohort.Validate()
}

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// Ids go into URLs and headers as they are.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9._-]{1,100}$`)

const nameRule = "use up to 100 letters, digits, dots, dashes and underscores"

// Validate says what is wrong with the cohort's name or size.
func (c Cohort) Validate() error {
	switch {
	case !namePattern.MatchString(c.Name):
		return fmt.Errorf("cohort name %q: %s", c.Name, nameRule)
	case c.Clients < 1 || c.Clients > maxClients:
		return fmt.Errorf("cohort %s has %s: use 1 to %s", c.Name, model.CountOf(c.Clients, "client"), model.Count(maxClients))
	case c.Profile.Name() == "":
		return fmt.Errorf("cohort %s has no profile", c.Name)
	}
	return nil
}

func (c *Config) validate() error {
	switch {
	case len(c.Cohorts) == 0 || len(c.Cohorts) > maxCohorts:
		return fmt.Errorf("a fleet has 1 to %d cohorts", maxCohorts)
	case c.IDPrefix != "" && !namePattern.MatchString(c.IDPrefix):
		return fmt.Errorf("id prefix %q: %s", c.IDPrefix, nameRule)
	case c.Ramp != nil && *c.Ramp > policy.Longest:
		return errors.New("the ramp is longer than a day")
	case c.FirstMessage != "" && !c.webSocket():
		return errors.New("a first message needs a WebSocket: start the stream's URL with ws:// or wss://")
	}
	named := map[string]bool{}
	for _, cohort := range c.Cohorts {
		if err := cohort.Validate(); err != nil {
			return err
		}
		if named[word(cohort.Name)] {
			return fmt.Errorf("two cohorts are named %s: give each its own name", cohort.Name)
		}
		named[word(cohort.Name)] = true
	}
	if c.size() > maxClients {
		return fmt.Errorf("one fleet has %s clients at most: run several agents", model.Count(maxClients))
	}
	return c.validateProtocol()
}

func (c *Config) webSocket() bool { return c.Stream.Scheme == "ws" || c.Stream.Scheme == "wss" }

func (c *Config) size() (clients int) {
	for _, cohort := range c.Cohorts {
		clients += cohort.Clients
	}
	return clients
}

// sockets is the most that the fleet can have open.
func (c *Config) sockets() (sockets int) {
	for _, cohort := range c.Cohorts {
		if sockets += cohort.Clients; cohort.Profile.Duplicates > 0 {
			sockets += cohort.Clients
		}
	}
	return sockets
}

// ramp defaults to 500 clients a second for a small fleet, rising to 2,500 a second for a large one.
func (c *Config) ramp() time.Duration {
	if c.Ramp != nil {
		return *c.Ramp
	}
	oneASecond := time.Duration(c.size()) * time.Second
	return max(min(oneASecond/500, time.Second), oneASecond/2500)
}

// ParseTokenFrom reads "body" or "json:PATH" as a [Login.TokenPath].
func ParseTokenFrom(text string) (string, error) {
	if word(text) == "body" {
		return "", nil
	}
	if path, _ := ParseVersionFrom(text); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("%q is not body or json:PATH, such as json:access_token", text)
}

// ParseVersionFrom reads "id" or "json:PATH" as a [Config.VersionPath].
func ParseVersionFrom(text string) (string, error) {
	kind, path, _ := strings.Cut(text, ":")
	kind, path = strings.ToLower(strings.TrimSpace(kind)), strings.TrimLeft(strings.TrimSpace(path), "$.")
	if (kind == "id" && path == "") || (kind == "json" && path != "") {
		return path, nil
	}
	return "", fmt.Errorf("%q is not id or json:PATH, such as json:data.version", text)
}
