package model_test

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model"
	"stormwatch/model/observe"
)

func anyProbePage(r *rapid.T, kind model.ProbeKind, now model.Millis) model.ProbePage {
	page := model.ProbePage{Kind: kind, Full: oneOf(r, false, false, false, true), More: oneOf(r, false, false, false, true)}
	for range rapid.IntRange(0, 4).Draw(r, "reports") {
		page.Clients = append(page.Clients, model.ClientReport{
			ID: oneOf(r, "a", "b", "c"), Cohort: oneOf(r, "x", "x", "y"), Version: oneOf(r, "", "1", "2"),
			Transport: oneOf(r, model.Streaming, model.Streaming, model.Waiting, model.Polling, model.Gone),
			VersionIs: oneOf(r, "", observe.VersionEventID), Left: oneOf(r, false, false, true), Attempts: oneOf(r, 1, 2),
			PendingSince: oneOf[model.Millis](r, 0, 1), SilentSince: oneOf[model.Millis](r, 0, 1), Held: oneOf(r, false, true), Encoding: oneOf(r, "", "gzip"), Streams: oneOf(r, 0, 2),
		})
	}
	for range rapid.IntRange(0, 4).Draw(r, "events") {
		e := oneOf(r,
			model.ClientEvent{Kind: model.EventAttempt, Outcome: model.Accepted}, model.ClientEvent{Kind: model.EventAttempt, Outcome: model.Rejected, Status: 403},
			model.ClientEvent{Kind: model.EventAttempt, Outcome: model.Expired}, model.ClientEvent{Kind: model.EventAttempt, Outcome: model.Failed, Abandoned: true},
			model.ClientEvent{Kind: model.EventEnd, Outcome: model.Closed, Lifetime: 10}, model.ClientEvent{Kind: model.EventEnd, Outcome: model.Silent, Lifetime: 9000, Idle: 4000},
			model.ClientEvent{Kind: model.EventEnd, Outcome: model.Left, Idle: 5}, model.ClientEvent{Kind: model.EventEnd, Outcome: observe.Ended},
			model.ClientEvent{Kind: model.EventPoll, Outcome: model.Shed, Status: 503}, model.ClientEvent{Kind: model.EventForget})
		e.Client, e.At = oneOf(r, "a", "b", "c"), now-oneOf[model.Millis](r, 0, 0, 900, 20_000)
		for range oneOf(r, 1, 1, 7) {
			page.Events = append(page.Events, e)
		}
	}
	return page
}

func TestClientCountsHoldWhateverAProbeSays(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		s, twin, kind := newScript(t), newScript(t), oneOf(r, model.ProbeFleet, model.ProbeTap, observe.ProbeLog)
		for range rapid.IntRange(1, 25).Draw(r, "pages") {
			s.now = s.now.Add(oneOf(r, 0, 0, 6*time.Second, 25*time.Second))
			twin.now = s.now
			page := anyProbePage(r, kind, s.offset())
			got := s.probed(page)
			c, rows := got.Clients, s.Clients(model.ClientQuery{Reach: 5}).Matched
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
