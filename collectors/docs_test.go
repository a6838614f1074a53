package collectors

import (
	"testing"

	"stormwatch/collectors/internal/extract"
	"stormwatch/internal/testkit"
)

func TestTheManualListsEveryPresetAndItsKeys(t *testing.T) {
	testkit.Tabulates(t, "docs/sources.md", "Known servers", extract.PresetNames())
	testkit.Tabulates(t, "docs/sources.md", "Other servers", testkit.YAMLKeys[extract.Preset]())
}
