package audit

import (
	"slices"

	"stormwatch/internal/input"
	"stormwatch/model/observe"
)

var runsOfRefusals = []Situation{FirstDelay, Refusals, LateRefusals, StatusRun, ResetsInRow}

// checks lists each check, in the order of the result, with its judge and the situations that it needs.
var checks = []struct {
	name  string
	judge func(*inference)
	needs []Situation
}{
	{"reconnect", (*inference).reconnects, []Situation{FirstDelay, LateRefusals}},
	{"resubscribe", (*inference).resubscribes, []Situation{Subscriptions}},
	{"stays-connected", (*inference).staysConnected, []Situation{Steady}},
	{"jitter", (*inference).jitter, []Situation{FirstDelay, Refusals, LateRefusals, Recovery}},
	{"backoff", (*inference).backoff, runsOfRefusals},
	{"ceiling", (*inference).ceiling, runsOfRefusals},
	{"attempt-limit", (*inference).attemptLimit, runsOfRefusals},
	{"backoff-reset", (*inference).backoffReset, []Situation{FirstDelay, Refusals, Recovery, ResetsInRow}},
	{"clean-close", (*inference).cleanClose, []Situation{CleanClose}},
	{"statuses", (*inference).statuses, []Situation{OneStatus, BusyServer}},
	{"refused-port", (*inference).refusedPort, []Situation{ClosedPort}},
	{"retry-after", (*inference).retryAfter, []Situation{RetryAfter, OneStatus, ResetsInRow}},
	{"resume", (*inference).resume, []Situation{Cursor, ResetsInRow}},
	{"expired-cursor", (*inference).expiredCursor, []Situation{Cursor, ResetsInRow}},
	{"connect-timeout", (*inference).connectTimeout, []Situation{Unanswered}},
	{"read-timeout", (*inference).readTimeout, []Situation{Silent}},
	{"one-stream", (*inference).oneStream, []Situation{ResetsInRow, Silent, Unanswered}},
}

// CheckNames returns the checks that a user has named, however they are spelt.
func CheckNames(typed []string) (names []string, _ error) {
	var known []string
	for _, c := range checks {
		known = append(known, c.name)
	}
	for _, name := range typed {
		at := slices.IndexFunc(known, func(check string) bool { return input.Key(check) == input.Key(name) })
		if at < 0 {
			return nil, input.Unknown("check", name, known)
		}
		names = append(names, known[at])
	}
	return names, nil
}

// needed reports whether any of the checks needs a situation. With none named, all are needed.
func needed(situation Situation, only []string) bool {
	for _, c := range checks {
		if slices.Contains(only, c.name) && slices.Contains(c.needs, situation) {
			return true
		}
	}
	return len(only) == 0
}

// Narrow drops all but the checks in only, if it has any. A check in waived stays, and no longer counts for the outcome.
func (r *Result) Narrow(only, waived []string) {
	if len(only) > 0 {
		r.Checks = slices.DeleteFunc(r.Checks, func(c Check) bool { return !slices.Contains(only, c.Name) })
		r.Notes = slices.DeleteFunc(r.Notes, func(n Note) bool { return !slices.Contains(only, n.Name) })
	}
	r.Outcome = observe.Pass
	if len(r.Checks) == 0 {
		r.Outcome = observe.Inconclusive // none of them applies to this client, so nothing was tested
	}
	for i := range r.Checks {
		c := &r.Checks[i]
		c.Waived = c.Outcome != observe.Pass && slices.Contains(waived, c.Name)
		if c.Outcome != observe.Pass && !c.Waived && r.Outcome != observe.Fail {
			r.Outcome = c.Outcome
		}
	}
}
