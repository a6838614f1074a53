package ui

import (
	"fmt"
	"testing"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// foldFeed serves client pages from a real fold.
type foldFeed struct{ *model.Fold }

func (foldFeed) Snapshots() <-chan *view.Snapshot { return nil }

func foldOf(clients int) foldFeed {
	page := &observe.ProbePage{Kind: observe.ProbeFleet, Epoch: "1", Full: true, Now: 1000}
	for i := range clients {
		c := clientRow(i*7919%clients, clients/5)
		page.Clients = append(page.Clients, observe.ClientReport{
			ID: c.ID, Cohort: c.Cohort, Transport: c.Transport, Version: c.Version, Attempts: c.Attempts, LastError: c.LastError,
		})
	}
	f := model.NewFold()
	f.Apply(observe.Observation{At: onset, Source: "fleet", Probe: page})
	f.Apply(observe.Observation{At: onset, Source: "fleet", Contact: &observe.Contact{State: observe.ContactUp}})
	f.Apply(observe.Observation{At: onset, Tick: true})
	return foldFeed{f}
}

// BenchmarkFrame draws the open client table. The read that fills it runs beside the frames, and is measured apart.
func BenchmarkFrame(b *testing.B) {
	for _, clients := range []int{1000, 100_000} {
		feed := foldOf(clients)
		s := newSession(b, steadyScene(), 160, 48)
		s.Feed = feed
		s.with(feed.Snapshot()).keys("c down").expect(b, "of "+model.Count(clients))
		b.Run(fmt.Sprintf("clients=%d/draw", clients), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.View()
			}
		})
		b.Run(fmt.Sprintf("clients=%d/read", clients), func(b *testing.B) {
			for b.Loop() {
				feed.Clients(s.clients.query)
			}
		})
	}
}

func BenchmarkOverview(b *testing.B) {
	for _, size := range [][2]int{{80, 24}, {160, 48}} {
		s := newSession(b, recoveringScene(), size[0], size[1])
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.View()
			}
		})
	}
}
