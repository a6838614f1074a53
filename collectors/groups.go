package collectors

import (
	"fmt"
	"slices"
	"strings"

	"stormwatch/collectors/internal/extract"
)

// maxLabels bounds --by, as each label repeats every figure of every reading.
const maxLabels = 8

// Groups returns the labels that figures are broken down by: those of By, and of a "sum by" in Active.
func (c Config) Groups() []string {
	labels := slices.Clone(c.By)
	active, _ := extract.ParseSelector("active", c.Active) // New reports a mistake
	for _, term := range active {
		labels = append(labels, term.By...)
	}
	return listOf(labels)
}

// listOf splits values at their commas, and drops blanks and repeats.
func listOf(values []string) (names []string) {
	for name := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func checkLabels(labels []string) error {
	if len(labels) > maxLabels {
		return fmt.Errorf("%d labels are too many: give %d at most", len(labels), maxLabels)
	}
	for _, label := range labels {
		if strings.ContainsAny(label, "=\"'{}()$ ") {
			return fmt.Errorf("%s is not a label's name: list names alone, such as zone,tenant, and narrow with --match", label)
		}
	}
	return nil
}
