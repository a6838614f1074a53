// Package drill runs game days: it reads a drill file, takes its steps against the reference server or the
// user's own, and judges what was observed. docs/drills.md describes the file.
package drill

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/judge/verdict"
	"stormwatch/internal/policy"
)

// Drill is a checked drill file.
type Drill struct {
	Name, Description string
	// text is the file as written.
	text    string
	options Options

	// Exactly one of server and target is set.
	server *serverSpec
	target *target
	fleet  []cohort

	steps, cleanup []step
	abortIf        *verdict.Condition
	expect         verdict.Expectations
}

// Options say how a drill is to be run, which bears on what its file may hold.
type Options struct {
	Simulate bool
	// Unrecorded promises that no subscriber keeps an observation, which spares a simulation most of its garbage.
	Unrecorded bool
	// Seed makes the clients' delays repeatable. With nil a simulation takes [DefaultSeed], and a real run a new one.
	Seed *uint64
	// Profile is a name or a file that takes the place of every cohort's profile and overrides.
	Profile string
	// Cohorts take the place of the file's fleet. Each is written as for the --cohort flag.
	Cohorts []string
	// WhileDown and RefusalTime, unless nil, take the place of the server's settings.
	WhileDown   *policy.WhileDown
	RefusalTime *time.Duration
}

// Load reads a drill file.
func (o Options) Load(path string) (*Drill, error) {
	data, err := input.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return o.Parse(path, data)
}

// Load is [Options.Load] for a run on real sockets.
func Load(path string) (*Drill, error) { return Options{}.Load(path) }

// Parse is [Options.Parse] for a run on real sockets.
func Parse(file string, data []byte) (*Drill, error) { return Options{}.Parse(file, data) }

// Parse checks a whole drill, and touches nothing. An error names the file and the line.
func (o Options) Parse(file string, data []byte) (*Drill, error) {
	root, err := input.ParseYAML(file, data)
	if err != nil {
		return nil, err
	}
	var keys struct {
		Name        string               `yaml:"name"`
		Description string               `yaml:"description"`
		Server      *serverSpec          `yaml:"server"`
		Target      *target              `yaml:"target"`
		Fleet       []cohort             `yaml:"fleet"`
		Steps       []step               `yaml:"steps"`
		Cleanup     []step               `yaml:"cleanup"`
		AbortIf     *verdict.Condition   `yaml:"abort_if"`
		Expect      verdict.Expectations `yaml:"expect"`
	}
	if err := root.Decode(&keys); err != nil {
		return nil, err
	}
	d := &Drill{
		Name: cmp.Or(keys.Name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))), Description: keys.Description,
		text: string(data), options: o, server: keys.Server, target: keys.Target, fleet: keys.Fleet,
		steps: keys.Steps, cleanup: keys.Cleanup, abortIf: keys.AbortIf, expect: keys.Expect,
	}
	if d.server == nil && d.target == nil {
		d.server = defaultServer()
	}
	if err := cmp.Or(d.overrideFleet(), d.overrideServer()); err != nil {
		return nil, err
	}
	return d, d.validate(root)
}

func (d *Drill) clients() (n int) {
	for _, c := range d.fleet {
		n += c.Clients
	}
	return n
}

func (d *Drill) hasVisitors() bool {
	return slices.ContainsFunc(d.fleet, func(c cohort) bool { return c.visit > 0 })
}

func (d *Drill) seed() uint64 { return *cmp.Or(d.options.Seed, new(uint64(DefaultSeed))) }

// ramp is how long real clients must take over their first connections, or the fleet's start would be a
// storm of its own. It is 0 when the server sets no pace.
func (d *Drill) ramp() time.Duration {
	if d.server == nil || d.options.Simulate {
		return 0
	}
	each := d.server.HandshakeTime.Seconds()
	if rate := d.server.AcceptRate; rate > 0 {
		each = max(each, 1/rate)
	}
	if each == 0 {
		return 0
	}
	const margin = 1.25
	return time.Duration(max(margin*each/float64(d.server.instances), 1.0/readyRate) * float64(d.clients()) * float64(time.Second))
}

// Simulated reports whether the drill runs on virtual time, and with how many clients.
func (d *Drill) Simulated() (clients int, simulated bool) { return d.clients(), d.options.Simulate }

// Reach says what the drill does outside Stormwatch's own processes. It is empty when that is nothing.
func (d *Drill) Reach() string {
	if d.target != nil {
		return "acts on " + d.target.name()
	}
	for _, step := range slices.Concat(d.steps, d.cleanup) {
		switch step.task.(type) {
		case *command:
			return "runs commands"
		case *request:
			return "sends HTTP requests"
		}
	}
	return ""
}

// Files lists the profiles and the values of the target, any of which may name a file that the drill reads.
func (d *Drill) Files() (paths []string) {
	for _, c := range d.fleet {
		paths = append(paths, c.profile)
	}
	if d.target == nil {
		return paths
	}
	entries, _ := d.target.node.Entries() // they were read when the file was parsed
	for _, e := range entries {
		for _, item := range e.Value.Items() {
			if text, err := item.Text(); err == nil {
				paths = append(paths, item.Beside(strings.TrimPrefix(text, "file:")))
			}
		}
	}
	return paths
}
