package clients

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func (c *client) row(now timeline.Instant) view.Client {
	g := c.group
	row := view.Client{
		ID: c.id, Cohort: g.cohort, Transport: g.transport, Status: g.status, Version: cmp.Or(g.version.String(), text.Plain(c.eventID)),
		Behind: c.behindFor(now), Attempts: int(c.attempts), LastError: c.lastError,
	}
	if !g.fresh {
		row.Transport, row.LastError = "", cmp.Or(c.lastError, "no fresh report from "+c.source.Name)
	} else if c.nextRetry != 0 {
		row.NextRetry = new(max(0, c.nextRetry.Since(now)))
	}
	if t := c.trouble; t != nil && g.fresh {
		row.Streams = t.streams
		if g.has(pending) {
			row.Pending = max(1, now.Since(t.pendingSince))
		}
		if g.has(empty | held) {
			row.Silent = max(1, now.Since(t.silentSince))
		}
	}
	return row
}

// Client returns one client with its history.
func (r *Roster) Client(id string) (view.ClientDetail, bool) {
	c := r.byID[id]
	if c == nil {
		return view.ClientDetail{}, false
	}
	return view.ClientDetail{Client: c.row(r.run.Now), Source: c.source.Name, Hash: c.group.hash, History: c.describe()}, true
}

// Clients returns a page of the client table. It takes one pass over the clients and sorts only the page.
func (r *Roster) Clients(q view.ClientQuery) view.ClientPage {
	matches, order := r.filter(q.Filter), tableOrder(q, r.run.Now)
	anchor := r.byID[q.Around]
	if anchor != nil && !matches(anchor) {
		anchor = nil
	}
	reach := max(q.Reach, 1)
	if anchor == nil {
		reach *= 2
	}
	before := nearest{keep: reach, order: func(a, b *client) int { return order(b, a) }}
	after := nearest{keep: reach, order: order}
	for _, c := range r.all {
		switch {
		case c == anchor || !matches(c):
		case anchor == nil && q.Last, anchor != nil && order(c, anchor) < 0:
			before.offer(c)
		default:
			after.offer(c)
		}
	}

	clients := before.sorted()
	slices.Reverse(clients)
	page := view.ClientPage{Offset: before.offered - len(clients), Matched: before.offered + after.offered}
	if anchor != nil {
		clients = append(clients, anchor)
		page.Matched++
	}
	for _, c := range append(clients, after.sorted()...) {
		page.Rows = append(page.Rows, c.row(r.run.Now))
	}
	return page
}

// nearest keeps the first few, in some order, of the clients that it is offered.
type nearest struct {
	keep, offered int
	order         func(a, b *client) int
	kept          []*client
	// limit is the last one kept at the latest pruning. Whatever sorts after it can be passed over.
	limit *client
}

func (n *nearest) offer(c *client) {
	n.offered++
	if n.limit != nil && n.order(c, n.limit) > 0 {
		return
	}
	if n.kept = append(n.kept, c); len(n.kept) >= 2*n.keep {
		n.limit = n.sorted()[n.keep-1]
	}
}

func (n *nearest) sorted() []*client {
	slices.SortFunc(n.kept, n.order)
	n.kept = n.kept[:min(n.keep, len(n.kept))]
	return n.kept
}

func tableOrder(q view.ClientQuery, now timeline.Instant) func(a, b *client) int {
	column := func(a, b *client) int {
		switch q.Sort {
		case view.ByStatus:
			return cmp.Compare(a.group.severity(), b.group.severity())
		case view.ByCohort:
			return strings.Compare(a.group.cohort, b.group.cohort)
		case view.ByTransport:
			return cmp.Compare(transportOrder(a.group.transport), transportOrder(b.group.transport))
		case view.ByVersion:
			return cmp.Or(a.group.version.compare(b.group.version), text.CompareNames(a.eventID, b.eventID))
		case view.ByBehind:
			return cmp.Compare(b.behindFor(now), a.behindFor(now))
		case view.ByAttempts:
			return cmp.Compare(b.attempts, a.attempts)
		case view.ByNextRetry:
			return cmp.Compare(cmp.Or(a.nextRetry, math.MaxInt64), cmp.Or(b.nextRetry, math.MaxInt64))
		case view.ByLastError:
			return strings.Compare(b.lastError, a.lastError)
		default:
			return 0
		}
	}
	return func(a, b *client) int {
		if q.Reverse {
			a, b = b, a
		}
		if order := column(a, b); order != 0 {
			return order
		}
		return text.CompareNames(a.id, b.id)
	}
}

func transportOrder(t observe.Transport) int {
	return slices.Index([]observe.Transport{observe.Gone, observe.Waiting, observe.Polling, observe.Streaming}, t)
}

func (r *Roster) filter(text string) func(*client) bool {
	words := strings.Fields(strings.ToLower(text))
	if len(words) == 0 {
		return func(c *client) bool { return !c.group.has(left) }
	}
	shared := make([]string, len(r.groups))
	for i, g := range r.groups {
		shared[i] = strings.ToLower(strings.Join([]string{g.cohort, string(g.transport), string(g.status), g.version.String()}, " "))
	}
	return func(c *client) bool {
		for _, word := range words {
			if !strings.Contains(shared[c.group.index], word) && !strings.Contains(strings.ToLower(c.eventID), word) &&
				!strings.Contains(strings.ToLower(c.id), word) && !strings.Contains(strings.ToLower(c.lastError), word) {
				return false
			}
		}
		return !c.group.has(left)
	}
}
