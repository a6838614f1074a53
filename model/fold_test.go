package model_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// hostile is in every string that the outside world can set.
const hostile = "\x1b[2J\u202e"

func oneOf[T any](r *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(r, "") }

func anyText(r *rapid.T) string { return oneOf(r, "", "1", "2", "x", hostile) }

func anyMillis(r *rapid.T) observe.Millis {
	return oneOf[observe.Millis](r, 0, 1, -5, 900, 5000, 1<<40, 1<<62, -1<<62)
}

func anyCount(r *rapid.T) *int64 {
	return oneOf(r, nil, new(int64(0)), new(int64(30)), new(int64(5000)), new(int64(-1)))
}

func anyCounters(r *rapid.T) observe.Counters {
	return oneOf(r, nil, observe.Counters{}, observe.Counters{anyText(r): oneOf(r, 0, 50, 1e6, -3, 1e300)})
}

func anyPage(r *rapid.T) *observe.ProbePage {
	page := &observe.ProbePage{
		Kind: oneOf(r, observe.ProbeFleet, observe.ProbeTap), Epoch: oneOf(r, "e", "e", "f"), Now: anyMillis(r), Full: oneOf(r, false, true),
		Streams: oneOf[int64](r, 0, 100), Accepted: oneOf[int64](r, 0, 100), ProbeState: observe.ProbeState{Ambiguous: oneOf(r, "", "", "", hostile)},
	}
	for range oneOf(r, 0, 1, 4) {
		page.Clients = append(page.Clients, observe.ClientReport{
			ID: anyText(r), Cohort: anyText(r), Version: anyText(r), Hash: anyText(r), LastError: anyText(r), NextRetry: anyMillis(r),
			Transport: oneOf(r, observe.Streaming, observe.Polling, observe.Waiting, observe.Gone, hostile),
		})
	}
	for range oneOf(r, 0, 1, 8) {
		page.Events = append(page.Events, observe.ClientEvent{
			Kind: oneOf(r, observe.EventAttempt, observe.EventEnd, observe.EventPoll, observe.EventForget, hostile), Client: anyText(r),
			Outcome: oneOf(r, observe.Accepted, observe.Shed, observe.Expired, observe.Local, observe.Reset, observe.Left, hostile),
			At:      anyMillis(r), Planned: anyMillis(r), RetryAfter: anyMillis(r), Lifetime: anyMillis(r), Cursor: anyText(r),
		})
	}
	return page
}

func anyObservation(r *rapid.T, at time.Time) observe.Observation {
	o := observe.Observation{At: at, Source: oneOf(r, "a", "b", hostile)}
	switch oneOf(r, "tick", "tick", "contact", "reading", "probe", "probe", "census", "acted", "settings") {
	case "tick":
		o.Tick = true
	case "contact":
		state := oneOf(r, observe.ContactUp, observe.ContactUp, observe.ContactDown, observe.ContactPending, observe.ContactRemoved)
		o.Contact = &observe.Contact{State: state, Every: anyMillis(r), Error: anyText(r), Warning: anyText(r)}
	case "reading":
		o.Reading = &observe.Reading{
			Instance: anyText(r), Down: oneOf(r, "", "", "", hostile), Removed: oneOf(r, false, false, false, true),
			Preset: anyText(r), Proxy: oneOf(r, false, true), Every: anyMillis(r), Active: anyCount(r), Cap: anyCount(r),
			Accepted: anyCounters(r), Shed: anyCounters(r), Started: oneOf(r, time.Time{}, at), Version: anyText(r), Hash: anyText(r),
		}
	case "probe":
		o.Probe = anyPage(r)
	case "census":
		o.Census = &observe.Census{}
		for range oneOf(r, 0, 3) {
			o.Census.Clients = append(o.Census.Clients, observe.Holding{ID: anyText(r), Cohort: anyText(r), Version: anyText(r), Error: oneOf(r, "", hostile)})
		}
	case "acted":
		kind := oneOf(r, observe.ActionDrop, observe.ActionOutage, observe.ActionPublish, observe.ActionHeal, hostile)
		o.Acted = &observe.Acted{Action: observe.Action{Kind: kind, Cohort: anyText(r)}, Target: anyText(r), Affected: oneOf(r, 0, 5)}
	default:
		o.Settings = &observe.Settings{Target: anyText(r), Want: anyText(r)}
	}
	return o
}

// Observations come from other people's servers and from files, so the fold has to take any at all.
func TestFoldHoldsItsInvariantsOnAnyObservations(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		f, twin, at := model.NewFold(), model.NewFold(), sim.Start
		for range rapid.IntRange(1, 60).Draw(r, "observations") {
			at = at.Add(oneOf(r, 0, 0, 250*time.Millisecond, time.Second, -time.Second, 2*time.Minute))
			o := anyObservation(r, at)
			f.Apply(o)
			twin.Apply(o)

			s, table := f.Snapshot(), f.Clients(view.ClientQuery{Reach: 50})
			if c := s.Clients; c.Converged+c.Behind+c.Diverged+c.Unknown+c.Unversioned != c.Total || (o.Tick && table.Matched != c.Total+c.Logged) {
				r.Fatalf("counts do not add up: %+v, with %d rows", c.Tally, table.Matched)
			}
			if c := s.Clients; s.AllClear && (s.State != view.StateSteady || c.Behind > c.Waiting+c.Polling || c.Unknown+c.Diverged+c.Gone > 0) {
				r.Fatalf("all clear while %s with %+v", s.State, c.Tally)
			}
			text, other := asJSON(r, s, s.Log, table), asJSON(r, twin.Snapshot(), twin.Snapshot().Log, twin.Clients(view.ClientQuery{Reach: 50}))
			if text != other {
				r.Fatalf("two folds of the same observations differ:\n%s\n%s", text, other)
			}
			if strings.Contains(text, `\u001b`) || strings.Contains(text, "\u202e") {
				r.Fatalf("outside text got through: %s", text)
			}
			f.Evidence()
		}
	})
}

func asJSON(r *rapid.T, values ...any) string {
	text, err := json.Marshal(values)
	if err != nil {
		r.Fatal(err)
	}
	return string(text)
}

func TestSnapshotIsNeverChangedOnceHandedOut(t *testing.T) {
	f := model.NewFold()
	printed := map[*view.Snapshot]string{}
	describe := func(s *view.Snapshot) string {
		text, _ := json.Marshal(s)
		return fmt.Sprint(string(text), s.History, s.Log, s.EarlierArrivals.First)
	}
	w := sim.New(1, func(o observe.Observation) {
		if f.Apply(o); o.Tick {
			printed[f.Snapshot()] = describe(f.Snapshot())
		}
	}, sim.Cohort{Name: "sdk", Clients: 100, Delay: sim.Jittered(2000, 0)})
	for range 3 {
		w.Run(8 * time.Second)
		w.Outage(time.Second)
		w.Publish()
	}
	for s, before := range printed {
		equal(t, "snapshot", describe(s), before)
	}
}
