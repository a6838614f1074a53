package report

import (
	"cmp"
	"maps"
	"slices"

	"stormwatch/model/view"
)

// This file has the sections that say what was read, and how.

func (r *Run) instances() section {
	if len(r.last.Instances) < 2 {
		return section{} // one instance says what the figures of the whole run say
	}
	t := &table{Columns: []column{{"Instance", prose}, {"Layer", word}, {"At the end", prose}, {"Streams", number}, {"Cap", number}, {"Restarts", number}, {"Version", prose}}}
	for _, in := range downFirst(r.last.Instances, func(in view.Instance) bool { return in.Up }) {
		t.add(text(in.Name), text(in.Layer), health(in.Up, in.Error, ""), optional(in.Active), optional(in.Cap), amount(in.Restarts, warn), text(in.Version))
	}
	return section{Title: "Instances", Table: t, Footnote: leftOut(len(r.last.Instances), "instance")}
}

func (r *Run) sourceSection(stateHeading string) section {
	if len(r.last.Sources) == 0 {
		return section{}
	}
	t := &table{Columns: []column{{"Source", prose}, {stateHeading, prose}}}
	for _, s := range downFirst(r.last.Sources, func(s view.Source) bool { return s.Up }) {
		t.add(text(s.Name), health(s.Up, s.Error, s.Warning))
	}
	return section{Title: "Sources", Table: t, Footnote: leftOut(len(r.last.Sources), "source")}
}

func downFirst[T any](list []T, up func(T) bool) []T {
	sorted := slices.Concat(slices.DeleteFunc(slices.Clone(list), up), slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !up(item) }))
	return sorted[:min(len(sorted), maxRows)]
}

func health(up bool, failure, warning string) cell {
	switch {
	case !up:
		return cell{"down: " + cmp.Or(failure, "not read yet"), bad}
	case warning != "":
		return cell{"up: " + warning, warn}
	}
	return text("up")
}

func (r *Run) settings() section {
	settings := r.settingsByName()
	if len(settings) == 0 {
		return section{}
	}
	t := &table{Columns: []column{{"Setting", prose}, {"Value", prose}}}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		t.add(text(name), text(settings[name]))
	}
	return section{Title: "Settings", Table: t}
}

func (r *Run) settingsByName() map[string]string {
	s := r.last.Settings
	settings := map[string]string{"target": s.Target, "want": s.Want}
	if s.ForgetAfter != 0 {
		settings["forget-after"] = s.ForgetAfter.String()
	}
	maps.Copy(settings, s.Shown)
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return settings
}
