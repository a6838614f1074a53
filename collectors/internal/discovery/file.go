package discovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/internal/input"
)

// targetGroup is one entry of a file in Prometheus's file_sd format.
type targetGroup struct {
	Targets []*input.Node          `yaml:"targets"`
	Labels  map[string]*input.Node `yaml:"labels"`
}

// readFile reads the targets of a file, in JSON or YAML.
func (a *Address) readFile() ([]target, error) {
	root, err := input.LoadYAML(a.file)
	if err != nil {
		return nil, err
	}
	if root.Empty() {
		// More likely caught while it is being written than meant.
		return nil, fmt.Errorf(`%s is empty: write it like [{"targets": ["host:port"]}]`, a.file)
	}
	var groups []targetGroup
	if err := root.Decode(&groups); err != nil {
		return nil, err
	}
	var found []target
	for _, group := range groups {
		targets, err := a.targetsOf(group)
		if err != nil {
			return nil, err
		}
		found = append(found, targets...)
	}
	return found, nil
}

func (a *Address) targetsOf(group targetGroup) (targets []target, err error) {
	var labels series.Labels
	for name, node := range group.Labels {
		value, err := node.Text()
		if err != nil {
			return nil, err
		}
		labels = append(labels, series.Label{Name: name, Value: value})
	}
	labels = series.SortLabels(labels)
	for _, node := range group.Targets {
		text, err := node.Text()
		if err != nil {
			return nil, err
		}
		if !strings.Contains(text, "://") {
			text = cmp.Or(labels.Get("__scheme__"), a.URL.Scheme) + "://" + text
		}
		u, err := input.URL(text)
		if err != nil {
			return nil, node.Errorf("%w", err)
		}
		t := target{Endpoint: fetch.Endpoint{URL: u, Client: a.Client}, labels: labels}
		u.Host = strings.ToLower(u.Host)
		t.usePath(cmp.Or(labels.Get("__metrics_path__"), a.URL.Path))
		targets = append(targets, t)
	}
	return targets, nil
}

// within keeps the targets that pass the matchers whose label any of them has. The other matchers are for
// the targets' series.
func within(targets []target, scope series.Matchers) []target {
	applying := slices.DeleteFunc(slices.Clone(scope), func(m series.Matcher) bool {
		return !slices.ContainsFunc(targets, func(t target) bool { return t.labels.Get(m.Label) != "" })
	})
	return slices.DeleteFunc(targets, func(t target) bool { return !applying.Accept(t.labels) })
}
