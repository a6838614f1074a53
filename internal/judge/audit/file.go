package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"stormwatch/internal/policy"
)

// ProfileFile returns what was learned as YAML that policy.ParseProfile reads.
func (r *Result) ProfileFile() []byte {
	var b strings.Builder
	fmt.Fprintf(&b, "# Measured by stormwatch audit. A key that is missing was not learned, and comes from this profile:\n%s: %s\n\n", policy.StartKey, policy.BareProfile)
	for _, key := range slices.Sorted(maps.Keys(r.Profile)) {
		fmt.Fprintf(&b, "%s: %s\n", key, r.Profile[key])
	}
	gap := "\n"
	for _, c := range r.Checks {
		if strings.Contains(c.Measured, "not learned") {
			fmt.Fprintf(&b, "%s# %s: %s\n", gap, c.Name, c.Measured)
			gap = ""
		}
	}
	return []byte(b.String())
}
