package sim

import (
	"fmt"
	"slices"

	"stormwatch/model/observe"
)

// A tap calls a client gone after this long a silence.
const goneAfter observe.Millis = 45_000

// visit lets visitors close their pages, each to be replaced by a new one. A tap sees only those that had a stream.
func (w *World) visit() {
	if w.Stay == 0 {
		return
	}
	w.clients = slices.DeleteFunc(w.clients, func(c *client) bool { return c.closed && c.sent == c.report && c.report.Transport == observe.Gone })
	for _, c := range w.clients {
		if c.closed || c.report.Attempts == 0 || w.rand.Float64()*float64(w.Stay) > float64(w.Interval) {
			continue
		}
		if c.closed, c.due = true, 0; c.report.Transport == observe.Streaming {
			w.Active, w.left = w.Active-1, w.left+1
			c.report.Transport, c.report.Left = observe.Waiting, true
			w.events = append(w.events, observe.ClientEvent{
				Kind: observe.EventEnd, Client: c.report.ID, At: w.now, Outcome: observe.Left, Lifetime: w.now - c.opened,
			})
		}
		w.visitors++
		report := observe.ClientReport{ID: fmt.Sprint("visitor-", w.visitors), Cohort: c.Name, Transport: observe.Waiting}
		w.clients = append(w.clients, &client{
			Cohort: c.Cohort, profile: c.profile, report: report, newcomer: true, due: w.now + 1 + observe.Millis(w.rand.IntN(int(w.Interval))),
		})
	}
}

// feed moves some of the private feeds on, or one that has no id yet.
func (w *World) feed(c *client) {
	switch {
	case !w.PrivateFeeds || c.report.Transport != observe.Streaming:
	case c.holds == 0:
		c.holds = 1 + w.rand.IntN(2)*w.rand.IntN(10_000)
	case w.rand.IntN(20_000) < int(w.Interval):
		c.holds++
	}
}
