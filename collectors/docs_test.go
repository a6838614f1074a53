package collectors

import (
	"testing"

	"stormwatch/collectors/internal/extract"
	"stormwatch/internal/testkit"
)

func TestTheManualListsEveryPresetAndItsKeys(t *testing.T) {
	testkit.Tabulates(t, "docs/servers.md", "Known servers", extract.PresetNames())
	testkit.Tabulates(t, "docs/presets.md", "Keys", testkit.YAMLKeys[extract.Preset]())
}
