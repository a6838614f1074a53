package fleet

import "stormwatch/internal/policy"

// DefaultProfile is [policy.DefaultProfile].
const DefaultProfile = policy.DefaultProfile

// These are the policy's, under the names that the commands use.
var (
	LookupProfile = policy.LookupProfile
	ProfileNames  = policy.ProfileNames
)
