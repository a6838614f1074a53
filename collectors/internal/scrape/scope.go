package scrape

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"stormwatch/collectors/internal/series"
)

// scope applies --match to pages. Their series need not have its labels, which Prometheus would have added.
type scope struct {
	matchers series.Matchers
	// applied has the labels that any page or target has had.
	applied sync.Map
}

// narrow drops the series that fail a matcher.
func (s *scope) narrow(f series.Frame, target series.Labels) {
	if len(s.matchers) == 0 {
		return
	}
	for _, m := range s.matchers {
		found := target.Get(m.Label) != ""
		for _, samples := range f {
			found = found || slices.ContainsFunc(samples, func(each series.Sample) bool { return each.Labels.Get(m.Label) != "" })
		}
		if found {
			s.applied.Store(m.Label, true)
		}
	}
	for name, samples := range f {
		f[name] = slices.DeleteFunc(samples, func(each series.Sample) bool { return !s.matchers.Tolerate(each.Labels) })
	}
}

// idle warns of the matchers that have had nothing to narrow. Every page lacks job and instance.
func (s *scope) idle() (warnings []string) {
	for _, m := range s.matchers {
		if _, applied := s.applied.Load(m.Label); !applied && m.Label != "job" && m.Label != "instance" {
			warnings = append(warnings, fmt.Sprintf("--match %s applies to nothing, so everything is counted: no series or target has the label %s",
				strings.Trim(series.Matchers{m}.String(), "{}"), m.Label))
		}
	}
	return warnings
}
