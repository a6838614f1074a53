package model_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// liveLog folds the log of about 300 clients, of whom one leaves each second.
type liveLog struct {
	fold                    *model.Fold
	began, now              time.Time
	accepted, shed, visitor int64
	// server, if set, gives the reading of a server beside the log.
	server func() *observe.Reading
}

func calmLiveLog(server func() *observe.Reading) *liveLog {
	began := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	l := &liveLog{fold: model.NewFold(), began: began, now: began, visitor: 1000, server: server}
	for range 300 {
		l.second(l.visitorLeaves()...)
	}
	return l
}

func (l *liveLog) visitorLeaves() []observe.ClientEvent {
	l.visitor++
	return linesOf(int(l.visitor), 1, observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Left, Lifetime: 300_000})
}

func linesOf(first, clients int, e observe.ClientEvent) (events []observe.ClientEvent) {
	for id := first; id < first+clients; id++ {
		e.Client = strconv.Itoa(id)
		events = append(events, e)
	}
	return events
}

func cutLines(clients int) []observe.ClientEvent {
	return linesOf(0, clients, observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Reset, Lifetime: 300_000})
}

func refusalLines(clients, status int) []observe.ClientEvent {
	return linesOf(0, clients, observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Shed, Status: status})
}

func (l *liveLog) second(events ...observe.ClientEvent) *view.Snapshot {
	l.now = l.now.Add(time.Second)
	page := &observe.ProbePage{Kind: observe.ProbeLog, Epoch: "e", Now: observe.Millis(l.now.UnixMilli()), Events: events}
	page.LateAccepts, page.LinesFrom = true, observe.Millis(l.began.UnixMilli())
	for i := range events {
		if events[i].At = page.Now; events[i].Kind == observe.EventEnd {
			l.accepted++
		} else {
			l.shed++
		}
		page.Clients = append(page.Clients, observe.ClientReport{ID: events[i].Client})
	}
	page.Accepted, page.Shed, page.Ended, page.Attempts = l.accepted, l.shed, new(l.accepted), new(l.accepted+l.shed)
	up := &observe.Contact{State: observe.ContactUp, Every: 1000}
	l.fold.Apply(observe.Observation{At: l.now, Source: "log", Probe: page})
	l.fold.Apply(observe.Observation{At: l.now, Source: "log", Contact: up})
	if l.server != nil {
		l.fold.Apply(observe.Observation{At: l.now, Source: "pod", Reading: l.server()})
		l.fold.Apply(observe.Observation{At: l.now, Source: "pod", Contact: up})
	}
	l.fold.Apply(observe.Observation{At: l.now, Tick: true})
	return l.fold.Snapshot()
}

func TestALogIsUndecidedAfterALossUntilItShowsReturns(t *testing.T) {
	l := calmLiveLog(nil)
	if s := l.fold.Snapshot(); !s.AllClear || *s.Streams.Missing != (view.Range{}) {
		t.Fatalf("in calm: %s", s.Reason)
	}
	if s := l.second(cutLines(300)...); s.State != view.StateStorm {
		t.Fatalf("at the drop: %s, %s", s.State, s.Reason)
	}
	for i := range 1800 {
		s := l.second()
		if s.AllClear || s.Storm.Recovered != nil || (i > 10 && (s.State != view.StateSteady || !strings.Contains(s.Reason, "may be missing"))) {
			t.Fatalf("%d s after the drop: %s, %s", i, s.State, s.Reason)
		}
	}
	for id := range 290 {
		l.second(linesOf(id, 1, observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Left, Lifetime: observe.Millis(1799+id) * 1000})...)
	}
	if s := l.fold.Snapshot(); !s.AllClear || s.Storm.Number != 1 {
		t.Errorf("once nearly all were seen back: %s, %s", s.State, s.Reason)
	}
}

func TestWavesOfRetriesInALogAreOneStorm(t *testing.T) {
	l := calmLiveLog(nil)
	l.second(cutLines(300)...)
	for wave := range 20 {
		l.second(refusalLines(300-10*wave, 503)...)
		for range 9 {
			if s := l.second(); s.Storm.Number != 1 || s.AllClear || (wave > 0 && s.State == view.StateSteady) {
				t.Fatalf("after wave %d: storm %d, %s, %s", wave, s.Storm.Number, s.State, s.Reason)
			}
		}
	}
}

func TestRefusalsComeFromALogThatSawMoreThanTheServer(t *testing.T) {
	var throttled float64
	l := calmLiveLog(func() *observe.Reading {
		return &observe.Reading{Active: new(int64(300)), Shed: observe.Counters{"": throttled}}
	})
	l.second(refusalLines(65, 502)...)
	for range 10 {
		throttled += 34
		l.second(refusalLines(34, 503)...)
	}
	s := l.second()
	if *s.Shed.Total != 405 || s.Shed.Layer != "log" || s.Logged.Refusals[1] != (view.StatusCount{Status: 502, Count: 65}) {
		t.Errorf("%d refusals from %s: %+v", *s.Shed.Total, s.Shed.Layer, s.Logged)
	}
}
