package export

import (
	"regexp"
	"testing"

	"stormwatch/internal/testkit"
)

// A figure is absent from a scrape while it is unknown, so the names are taken from where they are declared.
func TestContractOfMetrics(t *testing.T) {
	var names []string
	for _, match := range regexp.MustCompile(`= gauge\("(\w+)"`).FindAllStringSubmatch(testkit.Doc(t, "internal/output/export/metrics.go"), -1) {
		names = append(names, "stormwatch_"+match[1])
	}
	testkit.HoldsContract(t, "export-metric", names)
}
