package drill

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"stormwatch/internal/input"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/internal/traffic/server"
	"stormwatch/model"
)

// server is the reference server's settings: the flags of serve, and two more.
type serverSpec struct {
	server.Config
	instances int
	webSocket bool
	// given holds the settings as written, for the plan and the report.
	given []string
	node  *input.Node
}

func defaultServer() *serverSpec { return &serverSpec{Config: server.DefaultConfig(), instances: 1} }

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
		if err == nil && (s.instances < 1 || s.instances > maxInstances) {
			return e.Value.Errorf("instances must be 1 to %d", maxInstances)
		}
		return err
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

// cohort is one item of fleet.
type cohort struct {
	fleet.Cohort
	// settings are its overrides of the profile, as key=value.
	settings []string
	node     *input.Node
}

func (c *cohort) UnmarshalNode(n *input.Node) error {
	c.node = n
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	profile := fleet.DefaultProfile
	var overrides []input.Entry
	for _, e := range entries {
		switch input.Key(e.Name) {
		case "name":
			err = e.Value.Decode(&c.Name)
		case "clients":
			err = e.Value.Decode(&c.Clients)
		case "profile":
			if err = e.Value.Decode(&profile); err == nil {
				_, err = fleet.LookupProfile(profile)
				err = placed(e.Value, err)
			}
		default:
			overrides = append(overrides, e)
		}
		if err != nil {
			return err
		}
	}
	if c.Profile, err = fleet.LookupProfile(profile); err != nil {
		return err
	}
	c.Name = cmp.Or(c.Name, c.Profile.Name())
	for _, e := range overrides {
		if err := c.override(e); err != nil {
			return err
		}
	}
	return c.Validate()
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
	return strings.Join(append([]string{fmt.Sprintf("--cohort=name=%s,clients=%d,profile=%s", c.Name, c.Clients, c.Profile.Name())}, c.settings...), ",")
}

func (c *cohort) String() string {
	return strings.Join(append([]string{model.CountOf(c.Clients, "client"), c.Profile.Name()}, c.settings...), ", ")
}

func (d *Drill) clients() (n int) {
	for _, c := range d.fleet {
		n += c.Clients
	}
	return n
}

func (d *Drill) validateSystem(root *input.Node) error {
	for i, c := range d.fleet {
		if slices.ContainsFunc(d.fleet[:i], func(other cohort) bool { return strings.EqualFold(other.Name, c.Name) }) {
			return c.node.Errorf("two cohorts are named %s: give each its own name", c.Name)
		}
	}
	switch t := d.target; {
	case t == nil && len(d.fleet) == 0:
		return root.Errorf("the reference server needs clients: add 'fleet: [{clients: 300}]'")
	case t == nil:
		return nil
	case d.server != nil:
		return t.node.Errorf("server runs the reference server and target names your own: keep one")
	case t.Stream == "" && len(d.fleet) > 0:
		return t.node.Errorf("the fleet has nowhere to connect: set target.stream")
	case t.Stream != "" && len(d.fleet) == 0:
		return t.node.Errorf("target.stream is for the drill's own clients: add a fleet, or remove it")
	case t.Stream == "" && t.Empty():
		return placed(t.node, errors.New("the target names nothing to read: set stream, metrics, prometheus or probe"))
	}
	return nil
}

// placed gives an error the line of a node.
func placed(n *input.Node, err error) error {
	if err == nil {
		return nil
	}
	return n.Errorf("%w", err)
}
