package gate

import (
	"fmt"
	"slices"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Baseline rules on whether enough has been read for a deploy to start. It never fails. Streams that are
// estimated must have been watched for a while, which shows how fast visitors come and go.
func (c Condition) Baseline(s *view.Snapshot, while time.Duration) Ruling {
	if c.Recovered == 0 {
		// The deploy may be what starts the clients, or makes them report a version.
		if why := unreliable(s); why != "" {
			return Ruling{observe.Inconclusive, why}
		}
		return Ruling{observe.Pass, "the sources answer"}
	}
	missing, expected := s.Streams.Missing, expectedStreams(s)
	switch why := unreliable(s); {
	case why != "":
		return Ruling{observe.Inconclusive, why}
	case s.Clients.Ramping:
		return Ruling{observe.Inconclusive, "the fleet is still starting"}
	case missing == nil || expected == 0:
		return Recovery(s, c.Recovered)
	}
	if s.Clients.Followed() == 0 && (len(s.History) == 0 || s.Time.Sub(s.History[0].From) < while) {
		return Ruling{observe.Inconclusive, fmt.Sprintf("watching the streams for %s, to see how they come and go", observe.ToMillis(while))}
	}
	reason := model.CountOf(expected-missing.Estimate, "stream") + " open"
	if missing.Low > 0 {
		reason += ", " + missing.String()
	}
	return Ruling{observe.Pass, reason}
}

// EarlierLoss describes the clients that had given up before a deploy began, which are not held against it. It
// is empty when there are none, and while a loss is still going on: that may be the deploy's own start.
func EarlierLoss(s *view.Snapshot) string {
	if !stranded(s) || s.State != view.StateStuck || s.Deploy != nil || s.Streams.Missing == nil {
		return ""
	}
	return fmt.Sprintf("%s had given up before the command, and are not counted", model.CountOf(s.Streams.Missing.Estimate, "client"))
}

// ServersLackVersion reports whether every source has been read, and none of them says which version is right.
func ServersLackVersion(s *view.Snapshot) bool {
	return unread(s) == "" && !HasServerVersion(s)
}

// HasServerVersion reports whether some server says which version it holds.
func HasServerVersion(s *view.Snapshot) bool {
	return slices.ContainsFunc(s.Instances, func(in view.Instance) bool { return in.Version != "" })
}
