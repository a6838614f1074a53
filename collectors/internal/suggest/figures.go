package suggest

import (
	"maps"
	"slices"
	"strings"

	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model"
)

const perFigure = 3

// Figures suggests series for figures other than the open streams, by their names and declared types.
func Figures(f series.Frame, types map[string]string, figures []string) (suggestions []source.Figure) {
	families := slices.Sorted(maps.Keys(f))
	for _, figure := range figures {
		var found []source.Figure
		for _, family := range families {
			term, fits := termFor(figure, family, f[family], types[family])
			if total := valueOf(figure, series.Selector{term}.Pick(f)); fits && total >= 0 && total < 1<<53 {
				found = append(found, source.Figure{Name: figure, Value: model.Count(int64(total)), From: term.Query(nil)})
			}
		}
		suggestions = append(suggestions, found[:min(len(found), perFigure)]...)
	}
	return suggestions
}

func termFor(figure, family string, samples []series.Sample, declared string) (_ series.Term, fits bool) {
	term, n := series.Term{Family: family}, parseName(family)
	switch {
	case len(samples) == 0 || Irrelevant.MatchString(family):
	case strings.HasSuffix(figure, "-version"):
		return term, n.has(versionWords) && !slices.Contains(n, "build") && samples[0].Labels.Get("version") == ""
	case declared == "gauge":
	case figure == "accepted":
		return term, n.saysAccepted()
	case figure == "shed":
		if label := statusLabelOf(samples[0].Labels); label != "" && !n.saysRefused() && n.saysServed() {
			term.Matchers = series.Matchers{series.OneOf(label, refusalStatuses)}
		}
		return term, n.saysRefused() || term.Matchers != nil
	}
	return term, false
}

// valueOf adds counters up, and takes the highest of several versions.
func valueOf(figure string, samples []series.Sample) (total float64) {
	for _, s := range samples {
		if strings.HasSuffix(figure, "-version") {
			total = max(total, s.Value)
		} else {
			total += s.Value
		}
	}
	return total
}
