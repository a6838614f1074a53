package extract

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"stormwatch/collectors/internal/source"
)

// noneYet stands for a counter of the user's that has no series, as one with labels has none until it first counts.
const noneYet = "none yet"

// AwaitsSeries reports whether an inspection has a counter that [Extractor.CheckSpelling] would look into.
func AwaitsSeries(in source.Inspection) bool {
	return slices.ContainsFunc(in.Figures, func(f source.Figure) bool { return f.Value == noneYet })
}

// CheckSpelling fails a counter that has no series, if the source has a family of nearly the same name.
func (e *Extractor) CheckSpelling(in *source.Inspection, families []string) {
	for i, figure := range in.Figures {
		if figure.Value != noneYet {
			continue
		}
		for _, term := range *e.Own.selector(signal(figure.Name)) {
			near := slices.IndexFunc(families, func(family string) bool { return misspells(term.Family, family) })
			if near >= 0 && !slices.Contains(families, term.Family) {
				in.Figures[i].Value, in.Unusable = "", true
				in.Notes = append(in.Notes, fmt.Sprintf("There is no %s. Did you mean %s?", term.Family, families[near]))
			}
		}
	}
}

// misspells takes names that differ in a digit, as responses_4xx and responses_5xx do, for different things.
func misspells(typed, family string) bool {
	digits := func(name string) string {
		return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsDigit(r) }), " ")
	}
	typed, family = strings.TrimSuffix(strings.ToLower(typed), "_total"), strings.TrimSuffix(strings.ToLower(family), "_total")
	return digits(typed) == digits(family) && levenshtein.ComputeDistance(typed, family) <= min(2, len(typed)/8)
}
