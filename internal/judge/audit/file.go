package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// ProfileFile returns what was learned as YAML that policy.ParseProfile reads.
func (r *Result) ProfileFile() []byte {
	var b strings.Builder
	fmt.Fprintf(&b, "# Measured by stormwatch audit. A key that is missing comes from this profile:\n%s: %s\n\n", policy.StartKey, policy.BareProfile)
	for _, key := range slices.Sorted(maps.Keys(r.Profile)) {
		fmt.Fprintf(&b, "%s: %s\n", key, r.Profile[key])
	}
	if len(r.NotLearned) > 0 {
		fmt.Fprintf(&b, "\n%s: [%s]\n", policy.NotLearnedKey, strings.Join(r.NotLearned, ", "))
	}
	for _, c := range r.Checks {
		if strings.Contains(c.Measured, "not learned") {
			fmt.Fprintf(&b, "# %s: %s\n", c.Name, c.Measured)
		}
	}
	return []byte(b.String())
}

// missingKeys lists the keys that the profile needs and lacks. A check that does not apply needs none.
func (in *inference) missingKeys() []string {
	outcomes := map[string]observe.Result{}
	for _, c := range in.Checks {
		outcomes[c.Name] = c.Outcome
	}
	applies := func(check string) bool { return outcomes[check] != "" }
	// These pass by showing that the key's default is right.
	doubted := func(checks ...string) bool {
		return slices.ContainsFunc(checks, func(check string) bool { return applies(check) && outcomes[check] != observe.Pass })
	}
	hasSteps := in.Profile["steps"] != ""
	needed := map[string]bool{
		"stop_on_reset": doubted("reconnect", "resubscribe"), "max_attempts": doubted("attempt-limit") || outcomes["refused-port"] == observe.Fail,
		"base": !hasSteps, "multiplier": !hasSteps && in.Profile["jitter"] != "decorrelated", "jitter": true,
		"ceiling": applies("ceiling"), "reset_after": applies("backoff-reset"), "on_close": true, "retry_on": applies("statuses") && in.traits.Carrier != TCP,
		"retry_after": applies("retry-after"), "resume": applies("resume"), "on_expired": applies("expired-cursor"),
		"on_connect_refusal": in.traits.CanSayBusy, "connect_timeout": true, "read_timeout": true, "duplicate": doubted("one-stream"),
	}
	missing := []string{}
	for _, key := range slices.Sorted(maps.Keys(needed)) {
		if needed[key] && in.Profile[key] == "" {
			missing = append(missing, key)
		}
	}
	return missing
}
