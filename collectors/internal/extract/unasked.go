package extract

import (
	"slices"

	"stormwatch/collectors/internal/series"
)

// Unasked returns the presets of servers that are not looked for unless the user asks, for a search to offer.
func (e *Extractor) Unasked() []*Preset {
	return slices.DeleteFunc(slices.Clone(builtInPresets()), func(p *Preset) bool {
		return slices.Contains(e.Presets, p) || p.Proxy || p.OwnStreams > 0
	})
}

// namesJobs reports whether a scope picks jobs, and does not only narrow the search to a cluster or leave some out.
func namesJobs(scope series.Matchers) bool {
	return slices.ContainsFunc(scope, func(m series.Matcher) bool {
		return !m.Negative && slices.Contains([]string{"job", "instance", "pod", "service", "component"}, m.Label)
	})
}

// LeavesChoiceOfServer reports whether the user has said nothing of which server to read.
func (e *Extractor) LeavesChoiceOfServer() bool {
	return !e.Chosen && len(e.Own.Active) == 0 && !namesJobs(e.Scope)
}
