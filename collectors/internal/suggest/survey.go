// Package suggest finds the series that count a server's streams, by how they behave. Names are only a hint.
package suggest

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"stormwatch/collectors/internal/series"
)

// Survey is a sample of what a source exports.
type Survey struct {
	// Series all have a value for each of the same moments, oldest first.
	Series []Series
	// Types has "counter" or "gauge" for the families that a page declares.
	Types map[string]string
}

// Series is one series through time.
type Series struct {
	Name   string
	Labels series.Labels
	// Instance names the process that exports it.
	Instance string
	// Values has NaN where the series was absent.
	Values []float64
}

// Unknown returns n values, none of them known.
func Unknown(n int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) }

func known(value float64) bool { return !math.IsNaN(value) }

// frameOf returns the latest value of each series.
func frameOf(all []Series) series.Frame {
	f := series.Frame{}
	for _, s := range all {
		if last := s.Values[len(s.Values)-1]; known(last) {
			f.Add(series.Sample{Name: s.Name, Labels: s.Labels, Value: last})
		}
	}
	return f
}

// EnvironmentLabels tell apart the systems that share a job, as staging and production do under Kubernetes.
var EnvironmentLabels = []string{"cluster", "namespace", "kubernetes_namespace", "env", "environment"}

// job is the instances that may be added up.
type job struct {
	name     string
	match    series.Matchers
	series   []Series
	families map[string][]Series
	// restarts marks the moments at which each instance had a new start time. It lacks those that export none.
	restarts map[string][]bool
}

// jobs splits a survey by job, and a job by environment.
func (s Survey) jobs() (all []*job) {
	byJob := map[string][]Series{}
	for _, each := range s.Series {
		byJob[each.Labels.Get("job")] = append(byJob[each.Labels.Get("job")], each)
	}
	for _, name := range slices.Sorted(maps.Keys(byJob)) {
		labels := []string{"job"}
		for _, label := range EnvironmentLabels {
			if splitsInstances(byJob[name], label) {
				labels = append(labels, label)
			}
		}
		if len(byJob) == 1 && name == "" {
			labels = labels[1:] // a page has no job
		}
		all = append(all, split(byJob[name], labels)...)
	}
	return all
}

// splitsInstances reports whether each instance has one value of a label, and they do not all have the same.
func splitsInstances(all []Series, label string) bool {
	of, values := map[string]string{}, map[string]bool{}
	for _, s := range all {
		value := s.Labels.Get(label)
		if earlier, seen := of[s.Instance]; seen && earlier != value {
			return false
		}
		of[s.Instance], values[value] = value, true
	}
	return len(values) > 1
}

func split(all []Series, labels []string) (jobs []*job) {
	byKey := map[string]*job{}
	for _, s := range all {
		var match series.Matchers
		var values []string
		for _, label := range labels {
			match, values = append(match, series.Matcher{Label: label, Value: s.Labels.Get(label)}), append(values, s.Labels.Get(label))
		}
		key := strings.Join(values, "\x00")
		j := byKey[key]
		if j == nil {
			j = &job{name: strings.Trim(strings.Join(values, "/"), "/"), match: match, families: map[string][]Series{}, restarts: map[string][]bool{}}
			byKey[key], jobs = j, append(jobs, j)
		}
		j.series, j.families[s.Name] = append(j.series, s), append(j.families[s.Name], s)
		j.noteRestarts(s)
	}
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.name, b.name) })
	return jobs
}

// noteRestarts takes a series for a start time if it holds a date, in seconds or milliseconds, that seldom changes.
func (j *job) noteRestarts(s Series) {
	restarts, changes, last := make([]bool, len(s.Values)), 0, math.NaN()
	for i, value := range s.Values {
		if value >= 1e12 {
			value /= 1000
		}
		switch {
		case !known(value):
			continue
		case value < 1e9 || value > 4e9 || value < last-2:
			return
		case value > last+2:
			restarts[i] = true
			changes++
		}
		last = value
	}
	if known(last) && (changes <= len(s.Values)/4 || slices.Contains(parseName(s.Name), "start")) {
		for i, restarted := range j.restarts[s.Instance] { // an exporter has its own start time beside its server's
			restarts[i] = restarts[i] || restarted
		}
		j.restarts[s.Instance] = restarts
	}
}
