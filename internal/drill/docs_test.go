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
	targetKeys := append(testkit.YAMLKeys[targetKeys](), "metrics", "prometheus", "probe", "health", "client_status")

	testkit.Tabulates(t, "docs/drills.md", "Target", targetKeys)
	testkit.Tabulates(t, "docs/drills.md", "Steps", steps)
	testkit.Tabulates(t, "docs/game-day.md", "Rehearse on the reference server", BuiltinNames()[2:])
	testkit.Tabulates(t, "docs/findings.md", "Findings", diagnose.IDs())
}
