package diagnose

import (
	"cmp"
	"slices"

	"stormwatch/model/view"
)

// Needs says what a run lacks for a finding to be possible at all, so that its silence is not taken for
// health. It is empty when nothing is known to be lacking. Give it a snapshot from before the storm.
func Needs(id string, s *view.Snapshot) string {
	largest := 0
	for _, c := range s.Clients.Cohorts {
		largest = max(largest, c.Streaming+c.Polling+c.Waiting+c.Gone)
	}
	unless := func(met bool, lack string) string {
		if met {
			return ""
		}
		return lack
	}
	cohortOf := func(n int) string {
		return unless(largest >= n, "a fleet or tap with "+clients(n)+" in one cohort")
	}
	switch id {
	case "lockstep", "narrow-jitter", "burst", "backoff-ratchet":
		if s.Clients.Delivered && id != "backoff-ratchet" {
			return cohortOf(minObserved)
		}
		return cohortOf(minPlanned)
	case "no-backoff", "retry-after-echo":
		return cohortOf(minRefused)
	case "periodic-drop":
		return cohortOf(minHint)
	case "no-resume":
		return cohortOf(minResumable)
	case "retry-after-ignored", "resume-loop":
		return cohortOf(notable(0))
	case "generator-limited", "silent-streams", "refused-loop", "fallback-failing", "id-takeover", "no-connect-timeout", "never-subscribed":
		return cohortOf(1)
	case "split-brain":
		return cmp.Or(cohortOf(1), unless(s.Clients.Reference != nil, "a version that clients share"))
	case "duplicate-streams":
		return unless(largest > 0 || s.Streams.Active != nil, "open streams, or a fleet or tap")
	case "flapping":
		return unless(largest > 0 || (s.Streams.Active != nil && s.Accepted.Total != nil), "open and accepted streams, or a fleet or tap")
	case "retry-overload":
		return unless(s.Attempts.Total != nil || s.Abandoned.Total != nil || s.Streams.Pending != nil, "a count of attempts, of abandoned ones or of pending ones")
	case "cap-exceeded", "cap-too-low":
		return unless(s.Streams.Cap != nil, "the cap")
	case "health-check-shed":
		return unless(s.Health != nil, "a health endpoint")
	case "resync-stampede", "scale-flap", "imbalance":
		return unless(slices.ContainsFunc(s.Instances, func(in view.Instance) bool { return in.Active != nil }), "the servers' metrics")
	}
	return ""
}

// FromMetrics reports whether a finding rests on the servers' figures even when a probe follows the clients.
func FromMetrics(id string) bool {
	return slices.Contains([]string{"cap-exceeded", "cap-too-low", "health-check-shed", "resync-stampede", "scale-flap", "imbalance", "retry-overload"}, id)
}
