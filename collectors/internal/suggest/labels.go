package suggest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	prommodel "github.com/prometheus/common/model"

	"stormwatch/collectors/internal/series"
)

const (
	// fewValues is the most that a label may have to be offered, and fewLabels the most that are offered.
	fewValues = 12
	fewLabels = 3
)

var (
	placeWords = strings.Fields("zone az region datacenter dc")
	// processWords name one process or one copy of the monitoring. Instances have a table of their own.
	processWords = strings.Fields("instance pod node host hostname ip id pid uid hash replica prometheus")
)

// groupingLabels returns the labels of a gauge that have a few values in use, those with the fewest first.
func groupingLabels(gauge *trace, match series.Matchers) (labels []string) {
	type pair struct{ instance, value string }
	values, pairs, instances := map[string]map[string]bool{}, map[string]map[pair]bool{}, map[string]bool{}
	for _, s := range gauge.series {
		if highest(s.Values) == 0 {
			continue
		}
		instances[s.Instance] = true
		for _, l := range s.Labels {
			if values[l.Name] == nil {
				values[l.Name], pairs[l.Name] = map[string]bool{}, map[pair]bool{}
			}
			values[l.Name][l.Value], pairs[l.Name][pair{s.Instance, l.Value}] = true, true
		}
	}
	for _, label := range slices.Sorted(maps.Keys(values)) {
		n, words := len(values[label]), parseName(label)
		namesInstance := n == len(instances) && n == len(pairs[label]) && !words.has(placeWords)
		matched := slices.ContainsFunc(match, func(m series.Matcher) bool { return m.Label == label })
		if n > 1 && n <= fewValues && !namesInstance && !matched && !words.has(processWords) && prommodel.LegacyValidation.IsValidLabelName(label) {
			labels = append(labels, label)
		}
	}
	slices.SortStableFunc(labels, func(a, b string) int { return cmp.Compare(len(values[a]), len(values[b])) })
	return labels[:min(len(labels), fewLabels)]
}
