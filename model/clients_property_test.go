package model_test

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func anyProbePage(r *rapid.T, kind observe.ProbeKind, now observe.Millis) observe.ProbePage {
	page := observe.ProbePage{Kind: kind, Full: oneOf(r, false, false, false, true), More: oneOf(r, false, false, false, true)}
	for range rapid.IntRange(0, 4).Draw(r, "reports") {
		page.Clients = append(page.Clients, observe.ClientReport{
			ID: oneOf(r, "a", "b", "c"), Cohort: oneOf(r, "x", "x", "y"), Version: oneOf(r, "", "1", "2"),
			Transport: oneOf(r, observe.Streaming, observe.Streaming, observe.Waiting, observe.Polling, observe.Gone),
			VersionIs: oneOf(r, "", observe.VersionEventID), Left: oneOf(r, false, false, true), Attempts: oneOf(r, 1, 2),
			PendingSince: oneOf[observe.Millis](r, 0, 1), SilentSince: oneOf[observe.Millis](r, 0, 1), Held: oneOf(r, false, true), Encoding: oneOf(r, "", "gzip"), Streams: oneOf(r, 0, 2),
		})
	}
	for range rapid.IntRange(0, 4).Draw(r, "events") {
		e := oneOf(r,
			observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Accepted}, observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Rejected, Status: 403},
			observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Expired}, observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Failed, Abandoned: true},
			observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Closed, Lifetime: 10}, observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Silent, Lifetime: 9000, Idle: 4000},
			observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Left, Idle: 5}, observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Ended},
			observe.ClientEvent{Kind: observe.EventPoll, Outcome: observe.Shed, Status: 503}, observe.ClientEvent{Kind: observe.EventForget})
		e.Client, e.At = oneOf(r, "a", "b", "c"), now-oneOf[observe.Millis](r, 0, 0, 900, 20_000)
		for range oneOf(r, 1, 1, 7) {
			page.Events = append(page.Events, e)
		}
	}
	return page
}

func TestClientCountsHoldWhateverAProbeSays(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		s, twin, kind := newScript(t), newScript(t), oneOf(r, observe.ProbeFleet, observe.ProbeTap, observe.ProbeLog)
		for range rapid.IntRange(1, 25).Draw(r, "pages") {
			s.now = s.now.Add(oneOf(r, 0, 0, 6*time.Second, 25*time.Second))
			twin.now = s.now
			page := anyProbePage(r, kind, s.offset())
			got := s.probed(page)
			c, rows := got.Clients, s.Clients(view.ClientQuery{Reach: 5}).Matched
			if c.Converged+c.Behind+c.Diverged+c.Unknown+c.Unversioned != c.Total || rows != c.Total+c.Logged || c.Left < 0 {
				r.Fatalf("counts do not add up: %+v, with %d rows", c, rows)
			}
			if got.AllClear && c.Unknown+c.Gone+c.Diverged+c.Polling > 0 {
				r.Fatalf("all clear with %+v", c.Tally)
			}
			if other := twin.probed(page); !reflect.DeepEqual(c, other.Clients) || !reflect.DeepEqual(s.Evidence().Cohorts, twin.Evidence().Cohorts) {
				r.Fatalf("one input gave %+v and %+v", c, other.Clients)
			}
		}
	})
}
