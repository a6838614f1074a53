// Package drill runs game days: it reads a drill file, takes its steps against the reference server or the
// user's own, and judges what was observed. docs/drills.md describes the file.
package drill

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"stormwatch/internal/input"
	"stormwatch/internal/judge/verdict"
)

// Drill is a checked drill file.
type Drill struct {
	Name, Description string
	// text is the file as written.
	text string

	// Exactly one of server and target is set.
	server *serverSpec
	target *target
	fleet  []cohort

	steps, cleanup []step
	abortIf        *verdict.Condition
	expect         verdict.Expectations
}

// Load reads a drill file.
func Load(path string) (*Drill, error) {
	data, err := input.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse checks a whole drill, and touches nothing. An error names the file and the line.
func Parse(file string, data []byte) (*Drill, error) {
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
		text: string(data), server: keys.Server, target: keys.Target, fleet: keys.Fleet,
		steps: keys.Steps, cleanup: keys.Cleanup, abortIf: keys.AbortIf, expect: keys.Expect,
	}
	if d.server == nil && d.target == nil {
		d.server = defaultServer()
	}
	return d, d.validate(root)
}

// validate checks what no part can know by itself.
func (d *Drill) validate(root *input.Node) error {
	if err := d.validateSystem(root); err != nil {
		return err
	}
	if len(d.steps) == 0 {
		return root.Errorf("a drill needs steps: add some, such as '- drop: {fraction: 1}'")
	}
	s := scope{Drill: d}
	if d.server != nil {
		s.instances = d.server.instances
	}
	for _, step := range slices.Concat(d.steps, d.cleanup) {
		if err := step.fit(&s); err != nil {
			return step.node.Errorf("%w", err)
		}
	}
	if d.abortIf != nil && d.abortIf.Timeout != 0 {
		return d.abortIf.Node.Errorf("abort_if is in force for the whole drill: remove its timeout")
	}
	return d.expect.Validate(d.target == nil || len(d.target.Health) > 0)
}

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

// Files lists the values of the target, any of which may name a file that the drill reads.
func (d *Drill) Files() (paths []string) {
	if d.target == nil {
		return nil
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
