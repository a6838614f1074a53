package drill

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/model/observe"
)

// target is the user's own system. Its keys are named after the flags of fleet and watch.
type target struct {
	targetKeys
	node *input.Node
}

type targetKeys struct {
	Stream        string   `yaml:"stream"`
	Poll          string   `yaml:"poll"`
	Header        headers  `yaml:"header"`
	FirstMessage  string   `yaml:"first_message"`
	VersionFrom   string   `yaml:"version_from"`
	StreamCA      string   `yaml:"stream_ca"`
	SourceAddress []string `yaml:"source_address"`

	Protocol       string   `yaml:"protocol"`
	Subscribe      []string `yaml:"subscribe"`
	ConnectPayload string   `yaml:"connect_payload"`
	Method         string   `yaml:"method"`
	Body           string   `yaml:"body"`
	HTTP2          bool     `yaml:"http2"`
	Login          string   `yaml:"login"`
	LoginHeader    headers  `yaml:"login_header"`
	LoginBody      string   `yaml:"login_body"`
	TokenFrom      string   `yaml:"token_from"`

	collectors.Config
	ServerControl []string `yaml:"server_control"`
	Publish       *step    `yaml:"publish"`
}

func (t *target) UnmarshalNode(n *input.Node) error {
	t.node = n
	if err := n.Decode(&t.targetKeys); err != nil {
		return err
	}
	t.anchorFiles()
	entries, _ := n.Entries() // Decode has read them
	for _, e := range entries {
		for _, item := range e.Value.Items() {
			if text, err := item.Text(); err == nil {
				if err := t.validate(e.Name, text); err != nil {
					return item.Errorf("%s: %w", e.Name, err)
				}
			}
		}
	}
	if _, err := collectors.New(t.Config); err != nil {
		return err
	}
	if t.Publish == nil {
		return nil
	}
	switch hook := t.Publish.task.(type) {
	case *request:
	case *command:
		if hook.Background {
			return t.Publish.node.Errorf("a publish cannot run in the background: the drill has to know when it is done")
		}
	default:
		return t.Publish.node.Errorf("publish is one http or exec step, such as 'publish: {exec: ./flip-flag}'")
	}
	return placed(t.Publish.node, t.Publish.fit(nil))
}

// anchorFiles makes relative paths start at the drill file's folder, so that it works from anywhere.
func (t *target) anchorFiles() {
	for _, path := range []*string{&t.StreamCA, &t.BearerTokenFile, &t.BasicAuthFile, &t.CAFile, &t.CertFile, &t.KeyFile, &t.HTTPConfigFile} {
		*path = t.node.Beside(*path)
	}
	if fleet.IsFile(t.Protocol) {
		t.Protocol = t.node.Beside(t.Protocol)
	}
	t.Preset = t.anchored("preset", t.Preset)
	for _, list := range [][]string{t.Metrics, t.Probes, t.Health, t.ClientStatus} {
		for i := range list {
			list[i] = t.anchored("", list[i])
		}
	}
}

func (t *target) anchored(key, text string) string {
	if path, isFile := collectors.FileOf(text); isFile {
		return "file:" + t.node.Beside(path)
	}
	if key == "preset" && collectors.IsPresetFile(text) {
		return t.node.Beside(text)
	}
	return text
}

func (t *target) validate(key, text string) (err error) {
	is := func(name string) bool { return input.Key(name) == input.Key(key) }
	switch {
	case is("stream"):
		_, err = expandedURL(text, fleet.Schemes...)
	case (is("poll") || is("login")) && !strings.HasPrefix(text, "/"), is("server_control"):
		_, err = expandedURL(text)
	case is("poll"), is("login"), is("first_message"), is("subscribe"), is("connect_payload"), is("body"), is("login_body"):
		_, err = input.Expand(text)
	case is("version_from"):
		_, err = fleet.ParseVersionFrom(text)
	case is("token_from"):
		_, err = fleet.ParseTokenFrom(text)
	case is("protocol"):
		_, err = fleet.LoadProtocol(t.Protocol)
	case is("stream_ca"):
		_, err = os.Stat(t.StreamCA)
	case is("since"):
		err = errors.New("a drill judges only what happens while it runs: remove the key")
	}
	sourceKeys := []string{
		"metrics", "port", "probe", "health", "client_status", "prometheus", "match", "preset", "active", "accepted", "shed", "server_version", "client_version",
		"attempts", "abandoned", "by", "beside",
	}
	if i := slices.IndexFunc(sourceKeys, is); i >= 0 {
		return collectors.Validate(sourceKeys[i], t.anchored(sourceKeys[i], text))
	}
	return err
}

func expandedURL(text string, also ...string) (*url.URL, error) {
	text, err := input.Expand(text)
	if err != nil {
		return nil, err
	}
	return input.URL(text, also...)
}

// name is the host of the first address. A whole URL could hold a secret.
func (t *target) name() string {
	for _, text := range slices.Concat([]string{t.Stream}, t.Metrics, []string{t.Prometheus}, t.Probes, t.ClientStatus) {
		if u, err := expandedURL(text, append([]string{"dns+http", "dns+https", "dnssrv+http", "dnssrv+https"}, fleet.Schemes...)...); err == nil {
			return u.Host
		}
	}
	return cmp.Or(t.PortsName(), "the target")
}

// takes says why nothing in the target could carry out an action. What a probe can do is known only once it answers.
func (t *target) takes(kind observe.ActionKind, ownFleet bool) error {
	switch probes, servers := len(t.Probes) > 0, len(t.ServerControl) > 0; {
	case kind == observe.ActionPublish && t.Publish == nil && !servers:
		return errors.New("the drill does not know how to publish: set target.publish to an http or exec step")
	case kind == observe.ActionProfile && !ownFleet && !probes:
		return errors.New("only a fleet has a profile: add one, or list agents under target.probe")
	case kind == observe.ActionPublish, probes, servers:
	case !ownFleet || !slices.Contains([]observe.ActionKind{observe.ActionDrop, observe.ActionProfile, observe.ActionHeal}, kind):
		return fmt.Errorf("nothing here can cause a %s: list a tap under target.probe, or use an exec or http step", kind)
	}
	return nil
}

// fleetArgs leaves ${NAME} for the fleet to fill in, so that no secret shows in a list of processes.
func (t *target) fleetArgs() []string {
	args := []string{t.Stream}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, "--"+flag+"="+value)
			}
		}
	}
	add("poll", t.Poll)
	add("header", t.Header...)
	add("first-message", t.FirstMessage)
	add("version-from", t.VersionFrom)
	add("stream-ca", t.StreamCA)
	add("source-address", t.SourceAddress...)
	add("protocol", t.Protocol)
	add("subscribe", t.Subscribe...)
	add("connect-payload", t.ConnectPayload)
	add("method", t.Method)
	add("body", t.Body)
	add("login", t.Login)
	add("login-header", t.LoginHeader...)
	add("login-body", t.LoginBody)
	add("token-from", t.TokenFrom)
	if t.HTTP2 {
		args = append(args, "--http2")
	}
	return args
}
