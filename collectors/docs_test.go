package collectors

import (
	"testing"

	"stormwatch/internal/testkit"
)

func TestTheManualListsEveryPresetAndItsKeys(t *testing.T) {
	testkit.Tabulates(t, "docs/sources.md", "Known servers", PresetNames())
	testkit.Tabulates(t, "docs/sources.md", "Other servers", testkit.YAMLKeys[preset]())
}
