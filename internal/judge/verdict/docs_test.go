package verdict

import (
	"testing"

	"stormwatch/internal/testkit"
)

func TestTheManualListsEveryConditionAndCheck(t *testing.T) {
	tests := []string{"state", "finding"}
	for _, f := range figures {
		tests = append(tests, f.name+"_at_least", f.name+"_at_most")
	}
	var checks []string
	for _, kind := range expectationKinds {
		checks = append(checks, kind.name)
	}
	testkit.Tabulates(t, "docs/drills.md", "Conditions", tests)
	testkit.Tabulates(t, "docs/drills.md", "Expectations", checks)
}
