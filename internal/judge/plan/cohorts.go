package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/fleet"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const mostCohorts = 64

// Cohort is clients that behave alike.
type Cohort struct {
	Name string
	// Weight sets its part of the question's clients, against the other cohorts' weights.
	Weight float64
	// Profile has had Overrides applied. ProfileName is its name or file.
	Profile     policy.Profile
	ProfileName string
	Overrides   Settings
	// Visit is how long a client stays on average. 0 is for ever.
	Visit time.Duration
}

func (c *Cohort) useProfile(name string) (err error) {
	if c.Profile, err = policy.LoadProfile(name); err == nil && policy.IsProfileFile(name) {
		name, err = filepath.Abs(name) // a drill file that is printed may be saved anywhere
	}
	c.ProfileName, c.Overrides = name, nil
	return err
}

func (c *Cohort) set(key, value string) error {
	c.Overrides = append(slices.Clip(c.Overrides), ofClients(key, value))
	return c.Profile.Set(key, value)
}

// setAll applies settings that are written key=value.
func (c *Cohort) setAll(settings []string) error {
	for _, setting := range settings {
		key, value, found := strings.Cut(setting, "=")
		if !found {
			return fmt.Errorf("%q has no value: write it like base=2s", setting)
		}
		if err := c.set(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

// sizes deals the clients to the cohorts.
func (q *Question) sizes() []int {
	var total, soFar float64
	for _, c := range q.Cohorts {
		total += c.Weight
	}
	sizes, dealt := make([]int, len(q.Cohorts)), 0
	for i, c := range q.Cohorts {
		soFar += c.Weight
		sizes[i] = int(math.Round(soFar/total*float64(q.Clients))) - dealt
		dealt += sizes[i]
	}
	return sizes
}

func (q *Question) simulatedCohorts() (cohorts []simulator.Cohort) {
	for i, size := range q.sizes() {
		c := &q.Cohorts[i]
		cohorts = append(cohorts, simulator.Cohort{Name: c.Name, Clients: size, Profile: c.Profile, Visit: c.Visit})
	}
	return cohorts
}

func (q *Question) anyProfile(has func(*policy.Profile) bool) bool {
	return slices.ContainsFunc(q.Cohorts, func(c Cohort) bool { return has(&c.Profile) })
}

func (q *Question) hasVisitors() bool {
	return slices.ContainsFunc(q.Cohorts, func(c Cohort) bool { return c.Visit > 0 })
}

// unlearnedKeysInUse lists the keys that an audit did not learn, and that decided something in a run.
func (q *Question) unlearnedKeysInUse(o Outcome) (keys []string) {
	retried := float64(o.Attempts) > q.displaced()
	inUse := map[string]bool{
		"base": true, "jitter": true, "stop_on_reset": q.Drain == 0, "on_close": q.Drain > 0 || (retried && q.Pacing.ShedWith == policy.ShedRetry),
		"multiplier": retried, "ceiling": retried, "max_attempts": retried, "retry_on": retried, "retry_after": retried,
		"reset_after": q.Event == Deploy, "connect_timeout": q.Limits.HandshakeTime+q.Limits.RefusalTime > 0 || q.WhileDown == policy.DownHangs,
	}
	for _, c := range q.Cohorts {
		keys = append(keys, slices.DeleteFunc(slices.Clone(c.Profile.NotLearned), func(key string) bool { return !inUse[key] })...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// ClientFlags are the flags that describe the clients, as they were typed.
type ClientFlags struct {
	// Profile is empty unless it was given.
	Profile           string
	Settings, Cohorts []string
}

func (f ClientFlags) given() bool { return f.Profile != "" || len(f.Settings)+len(f.Cohorts) > 0 }

// asSettings is how an answer names the flags.
func (f ClientFlags) asSettings() (list Settings) {
	if f.Profile != "" {
		list = append(list, ofClients("profile", f.Profile))
	}
	for _, setting := range f.Settings {
		key, value, _ := strings.Cut(setting, "=")
		list = append(list, ofClients(strings.TrimSpace(key), strings.TrimSpace(value)))
	}
	if len(f.Cohorts) > 0 {
		list = append(list, ofClients("cohort", strings.Join(f.Cohorts, " ")))
	}
	return list
}

// Describe gives a question its cohorts. As in a fleet, its own clients are one more cohort beside those of --cohort.
func (f ClientFlags) Describe(q *Question) error {
	own := Cohort{Name: fleet.DefaultCohort, Weight: float64(q.Clients)}
	if err := f.applyShared(&own, cmp.Or(f.Profile, policy.DefaultProfile)); err != nil {
		return err
	}
	cohorts, err := f.newCohorts(0)
	if q.Clients != 0 || len(cohorts) == 0 {
		cohorts = slices.Insert(cohorts, 0, own)
	}
	q.Cohorts, q.Clients = cohorts, 0
	for _, c := range cohorts {
		q.Clients += int(c.Weight)
	}
	return cmp.Or(err, checkNames(cohorts))
}

// change returns the cohorts of an incident as the flags would have them. A --cohort with the name of one changes
// that one. Otherwise they take the place of all.
func (f ClientFlags) change(fitted []Cohort) ([]Cohort, error) {
	cohorts := slices.Clone(fitted)
	for i := range cohorts {
		if err := f.applyShared(&cohorts[i], f.Profile); err != nil {
			return nil, err
		}
	}
	for _, text := range f.Cohorts {
		var probe Cohort
		if err := f.applyCohort(&probe, policy.DefaultProfile, text); err != nil {
			return nil, err
		}
		at := slices.IndexFunc(cohorts, func(c Cohort) bool { return strings.EqualFold(c.Name, probe.Name) })
		if at < 0 || probe.Weight > 0 {
			cohorts, err := f.newCohorts(fitted[0].Visit)
			if errors.Is(err, errNoClients) {
				err = fmt.Errorf("%w, or name one of the incident's cohorts: %s", err, strings.Join(names(fitted), ", "))
			}
			return cohorts, cmp.Or(err, checkNames(cohorts))
		}
		if err := f.applyCohort(&cohorts[at], "", text); err != nil {
			return nil, err
		}
	}
	return cohorts, nil
}

var errNoClients = errors.New("say how many there are, as in clients=100")

func (f ClientFlags) newCohorts(visit time.Duration) (cohorts []Cohort, _ error) {
	for _, text := range f.Cohorts {
		c := Cohort{Visit: visit}
		if err := f.applyCohort(&c, cmp.Or(f.Profile, policy.DefaultProfile), text); err != nil {
			return nil, err
		}
		c.Name = cmp.Or(c.Name, c.Profile.Name())
		if c.Weight == 0 {
			return nil, fmt.Errorf("--cohort %s: %w", model.Plain(text), errNoClients)
		}
		if err := (fleet.Cohort{Name: c.Name, Clients: 1, Profile: c.Profile}).Validate(); err != nil {
			return nil, fmt.Errorf("--cohort: %w", err)
		}
		cohorts = append(cohorts, c)
	}
	return cohorts, nil
}

// applyShared gives a cohort a profile, unless that is empty, and then the keys of --set.
func (f ClientFlags) applyShared(c *Cohort, profile string) error {
	if profile != "" {
		if err := c.useProfile(profile); err != nil {
			return fmt.Errorf("--profile: %w", err)
		}
	}
	if err := c.setAll(f.Settings); err != nil {
		return fmt.Errorf("--set: %w", err)
	}
	return nil
}

// applyCohort applies one --cohort. If it names no profile, the cohort takes the one given here, or else keeps its own.
func (f ClientFlags) applyCohort(c *Cohort, profile, text string) error {
	settings, err := fleet.CohortSettings(text)
	var keys []string
	for i := 0; i < len(settings) && err == nil; i++ {
		key, value, _ := strings.Cut(settings[i], "=")
		switch value = strings.TrimSpace(value); input.Key(strings.TrimSpace(key)) {
		case "name":
			c.Name = value
		case "profile":
			profile = value
		case "clients":
			var clients int
			clients, err = input.Count(value)
			c.Weight = float64(clients)
		case "visit":
			if err = (*observe.Duration)(&c.Visit).UnmarshalText([]byte(value)); err == nil && (c.Visit < time.Second || c.Visit > 24*time.Hour) {
				err = errors.New("visit must be 1s to 24h")
			}
		default:
			keys = append(keys, settings[i])
		}
	}
	if err == nil && profile != "" {
		err = c.useProfile(profile)
		keys = slices.Concat(f.Settings, keys)
	}
	if err == nil {
		err = c.setAll(keys)
	}
	if err != nil {
		return fmt.Errorf("--cohort %s: %w", model.Plain(text), err)
	}
	return nil
}

func names(cohorts []Cohort) (list []string) {
	for _, c := range cohorts {
		list = append(list, c.Name)
	}
	return list
}

func checkNames(cohorts []Cohort) error {
	if len(cohorts) > mostCohorts {
		return fmt.Errorf("a plan has %d cohorts at most", mostCohorts)
	}
	for i, c := range cohorts {
		if slices.ContainsFunc(cohorts[:i], func(other Cohort) bool { return strings.EqualFold(other.Name, c.Name) }) {
			return fmt.Errorf("two cohorts are named %s: give each its own, as in --cohort name=web,clients=100", c.Name)
		}
	}
	return nil
}
