package drill

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/internal/traffic/server"
	"stormwatch/model"
)

// serverSpec is the reference server's settings: the flags of serve, and a few more.
type serverSpec struct {
	server.Config
	instances, zones int
	networkDelay     input.Span
	webSocket        bool
	whileDown        policy.WhileDown
	// given holds the settings as written, for the plan and the report.
	given []string
	node  *input.Node
}

func defaultServer() *serverSpec {
	return &serverSpec{Config: server.DefaultConfig(), instances: 1, zones: 1}
}

func (s *serverSpec) UnmarshalNode(n *input.Node) error {
	*s = *defaultServer()
	s.node = n
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		text, err := flagText(e.Value)
		if err == nil {
			err = s.set(e, text)
		}
		if err != nil {
			return err
		}
		if text != "" {
			s.given = append(s.given, e.Name+"="+text)
		}
	}
	return s.Validate()
}

func (s *serverSpec) set(e input.Entry, text string) error {
	switch input.Key(e.Name) {
	case "instances":
		err := e.Value.Decode(&s.instances)
		if err == nil && s.instances < 1 {
			return e.Value.Errorf("instances must be 1 or more")
		}
		return err
	case "zones":
		err := e.Value.Decode(&s.zones)
		if err == nil && (s.zones < 1 || s.zones > maxZones) {
			return e.Value.Errorf("zones must be 1 to %d", maxZones)
		}
		return err
	case input.Key("network_delay"):
		err := e.Value.Decode(&s.networkDelay)
		if err == nil && s.networkDelay.Max > time.Minute {
			return e.Value.Errorf("network_delay must be a minute at most")
		}
		return err
	case input.Key("while_down"):
		return e.Value.Decode(&s.whileDown)
	case "transport":
		transport, err := e.Value.OneOf("transport", []string{"sse", "websocket"})
		s.webSocket = transport == "websocket"
		return err
	case "drain":
		return e.Value.Errorf("drain is not a setting here: give it to a restart or remove_instance step")
	case "break":
		if text == "" {
			return nil
		}
	}
	if err := s.Set(e.Name, text); err != nil {
		return e.Value.Errorf("%w", err)
	}
	return nil
}

// Zones are named by letters.
const maxZones = 26

// zoneOf deals the instances to the zones in turn.
func (s *serverSpec) zoneOf(number int) string { return string(rune('a' + (number-1)%s.zones)) }

// cohort is one item of fleet.
type cohort struct {
	fleet.Cohort
	// settings are its overrides of the profile, as key=value.
	settings []string
	// profile is its name or file, as the fleet command takes it.
	profile string
	// chosen is set when the file names the profile, and named when it names the cohort.
	chosen, named bool
	visit         time.Duration
	node          *input.Node
}

func (c *cohort) UnmarshalNode(n *input.Node) error {
	c.node = n
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	if err := c.useProfile(policy.DefaultProfile, n.Beside); err != nil {
		return err
	}
	var overrides []input.Entry
	for _, e := range entries {
		switch input.Key(e.Name) {
		case "name":
			err = e.Value.Decode(&c.Name)
		case "clients":
			err = e.Value.Decode(&c.Clients)
		case "profile":
			var profile string
			c.chosen = true
			if err = e.Value.Decode(&profile); err == nil {
				err = placed(e.Value, c.useProfile(profile, n.Beside))
			}
		case "visit":
			if err = e.Value.Decode(&c.visit); err == nil && (c.visit < time.Second || c.visit > 24*time.Hour) {
				err = e.Value.Errorf("visit must be 1s to 24h")
			}
		default:
			overrides = append(overrides, e)
		}
		if err != nil {
			return err
		}
	}
	c.named, c.Name = c.Name != "", cmp.Or(c.Name, c.Profile.Name())
	for _, e := range overrides {
		if err := c.override(e); err != nil {
			return err
		}
	}
	one := c.Cohort // how many there may be depends on whether they are simulated
	one.Clients = min(one.Clients, 1)
	return one.Validate()
}

// useProfile takes a built-in's name or a file, whose path anchor completes.
func (c *cohort) useProfile(text string, anchor func(string) string) (err error) {
	if policy.IsProfileFile(text) {
		text = anchor(text)
	}
	c.Profile, err = policy.LoadProfile(text)
	c.profile, c.settings = text, nil
	return err
}

func (c *cohort) override(e input.Entry) error {
	text, err := flagText(e.Value)
	if err != nil {
		return err
	}
	c.settings = append(c.settings, e.Name+"="+text)
	return placed(e.Value, c.Profile.Set(e.Name, text))
}

// flag is the cohort as the fleet command takes it.
func (c *cohort) flag() string {
	return strings.Join(append([]string{fmt.Sprintf("--cohort=name=%s,clients=%d,profile=%s", c.Name, c.Clients, c.profile)}, c.settings...), ",")
}

func (c *cohort) String() string {
	words := append([]string{model.CountOf(c.Clients, "client"), c.Profile.Name()}, c.settings...)
	if c.visit > 0 {
		words = append(words, "visit="+c.visit.String())
	}
	return strings.Join(words, ", ")
}

// placed gives an error the line of a node.
func placed(n *input.Node, err error) error {
	if err == nil {
		return nil
	}
	return n.Errorf("%w", err)
}

// followProtocol gives a cohort that names no profile that of the target's protocol, as the fleet command does.
func (d *Drill) followProtocol() {
	if d.target == nil {
		return
	}
	scheme, _, _ := strings.Cut(d.target.Stream, "://")
	p := fleet.ProtocolOfScheme(scheme)
	if d.target.Protocol != "" {
		p, _ = fleet.LoadProtocol(d.target.Protocol) // the target has been checked
	}
	for i := range d.fleet {
		c := &d.fleet[i]
		if settings := c.settings; p != nil && p.Profile != "" && !c.chosen && c.useProfile(p.Profile, c.node.Beside) == nil {
			c.settings, _ = settings, c.Profile.SetAll(settings) // and so have these
			if !c.named {
				c.Name = c.Profile.Name()
			}
		}
	}
}
