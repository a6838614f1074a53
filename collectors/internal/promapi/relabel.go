package promapi

import (
	"cmp"
	"maps"
	"slices"

	"stormwatch/collectors/internal/series"
)

// keepNames gives relabelled series the names that they had, so that their counts are not taken for new arrivals.
// That is needed when the target's own labels stay, as with metric_relabel_configs or samples that are pushed.
//
// A family was relabelled when all of its series were replaced at once, by as many that have counted no less.
func (t *target) keepNames(s scrape) {
	maps.DeleteFunc(t.formerNames, func(key, _ string) bool { return !s.series[key] })
	inOrder := func(samples []series.Sample) []series.Sample {
		return slices.SortedFunc(slices.Values(samples), func(a, b series.Sample) int { return cmp.Compare(a.Labels.String(), b.Labels.String()) })
	}
	for family, samples := range s.frame {
		if before := t.frame[family]; len(before) == len(samples) && !slices.ContainsFunc(samples, func(each series.Sample) bool { return t.series[each.Key] }) {
			t.rename(inOrder(before), inOrder(samples))
		}
		for i, each := range samples {
			samples[i].Key = cmp.Or(t.formerNames[each.Key], each.Key)
		}
	}
}

func (t *target) rename(before, after []series.Sample) {
	if !slices.EqualFunc(before, after, func(a, b series.Sample) bool { return a.Value <= b.Value }) {
		return
	}
	if t.formerNames == nil {
		t.formerNames = map[string]string{}
	}
	for i := range after {
		t.formerNames[after[i].Key] = before[i].Key
	}
}
