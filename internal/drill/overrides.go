package drill

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/input"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/model"
)

// overrideFleet applies --cohort and --profile. Beside --cohort, --profile is for the cohorts that name none.
func (d *Drill) overrideFleet() error {
	o := d.options
	if len(o.Cohorts) > 0 {
		d.fleet = nil
	}
	for _, text := range o.Cohorts {
		c, err := d.cohortOfFlag(text)
		if err != nil {
			return fmt.Errorf("--cohort %s: %w", model.Plain(text), err)
		}
		d.fleet = append(d.fleet, c)
	}
	d.followProtocol()
	switch {
	case o.Profile == "" || len(o.Cohorts) > 0:
		return nil
	case len(d.fleet) == 0:
		return errors.New("--profile is for the drill's own clients, and it has no fleet: leave it out")
	}
	for i := range d.fleet {
		if err := d.fleet[i].useProfile(o.Profile, filepath.Clean); err != nil {
			return fmt.Errorf("--profile: %w", err)
		}
	}
	return nil
}

// lineOfFlag starts an error in a cohort that came from a flag, where a line number means nothing.
var lineOfFlag = regexp.MustCompile(`^--cohort, line \d+: `)

// cohortOfFlag reads the flag as if it were an item of the file's fleet, so that both take the same keys.
func (d *Drill) cohortOfFlag(text string) (c cohort, err error) {
	settings, err := fleet.CohortSettings(text)
	if err != nil {
		return c, err
	}
	var item strings.Builder
	named := false
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&item, "%q: %q\n", strings.TrimSpace(key), strings.TrimSpace(value))
		named = named || input.Key(strings.TrimSpace(key)) == "profile"
	}
	if !named && d.options.Profile != "" {
		fmt.Fprintf(&item, "profile: %q\n", d.options.Profile)
	}
	node, err := input.ParseYAML("--cohort", []byte(item.String()))
	if err == nil {
		err = c.UnmarshalNode(node)
	}
	if err != nil {
		return c, errors.New(lineOfFlag.ReplaceAllString(err.Error(), ""))
	}
	return c, nil
}

// overrideServer applies --while-down and --refusal-time.
func (d *Drill) overrideServer() error {
	o, s := d.options, d.server
	switch {
	case o.WhileDown == nil && o.RefusalTime == nil:
		return nil
	case s == nil:
		return errors.New("--while-down and --refusal-time are for the reference server, and this drill has a target: leave them out")
	}
	if o.WhileDown != nil {
		s.whileDown = *o.WhileDown
		s.show("while_down", s.whileDown.String())
	}
	if o.RefusalTime != nil {
		s.RefusalTime = *o.RefusalTime
		s.show("refusal_time", s.RefusalTime.String())
	}
	return s.Validate()
}

// show lists a setting for the plan and the report, in place of what the file said.
func (s *serverSpec) show(key, value string) {
	s.given = append(slices.DeleteFunc(s.given, func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return input.Key(name) == input.Key(key)
	}), key+"="+value)
}
