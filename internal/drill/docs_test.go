package drill

import (
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/judge/diagnose"
	"stormwatch/internal/testkit"
)

func TestTheManualListsWhatADrillCanSay(t *testing.T) {
	steps := slices.Clone(otherKinds)
	for _, kind := range actionKinds {
		steps = append(steps, strings.ReplaceAll(string(kind), "-", "_"))
	}
	targetKeys := append(testkit.YAMLKeys[targetKeys](), "metrics", "prometheus", "port", "probe", "health", "client_status")

	testkit.Tabulates(t, "docs/drills.md", "Target", targetKeys)
	testkit.Tabulates(t, "docs/drills.md", "Steps", steps)
	testkit.Tabulates(t, "docs/game-day.md", "Rehearse on the reference server", BuiltinNames()[2:])

	findings := slices.Concat(testkit.Tabulated(t, "docs/findings.md", "Findings"), testkit.Tabulated(t, "docs/client-findings.md", "Findings"))
	if slices.Sort(findings); !slices.Equal(slices.Compact(findings), diagnose.IDs()) {
		t.Errorf("the manual lists the findings\n%v\nand the code has\n%v", findings, diagnose.IDs())
	}
}
