package drill

import (
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/judge/diagnose"
	"stormwatch/internal/testkit"
)

func TestTheManualListsWhatADrillCanSay(t *testing.T) {
	steps, tests := slices.Clone(otherKinds), []string{"state", "finding"}
	for _, kind := range actionKinds {
		steps = append(steps, strings.ReplaceAll(string(kind), "-", "_"))
	}
	for _, f := range figures {
		tests = append(tests, f.name+"_at_least", f.name+"_at_most")
	}
	var checks []string
	for _, kind := range expectationKinds {
		checks = append(checks, kind.name)
	}
	targetKeys := append(testkit.YAMLKeys[targetKeys](), "metrics", "prometheus", "probe", "health", "client_status")

	testkit.Tabulates(t, "docs/drills.md", "Target", targetKeys)
	testkit.Tabulates(t, "docs/drills.md", "Steps", steps)
	testkit.Tabulates(t, "docs/drills.md", "Conditions", tests)
	testkit.Tabulates(t, "docs/drills.md", "Expectations", checks)
	testkit.Tabulates(t, "docs/game-day.md", "Rehearse on the reference server", BuiltinNames()[2:])
	testkit.Tabulates(t, "docs/findings.md", "Findings", diagnose.IDs())
}
