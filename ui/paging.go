package ui

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"stormwatch/model/view"
)

// clientTable is the part of the client table that has been read. Keys move within it at once, and the
// rows around the selection are read again in the background, so no frame depends on how many clients there are.
type clientTable struct {
	// query.Around is the selected client. With none selected the table stays at its top.
	query view.ClientQuery
	page  view.ClientPage
	// row is the selection's place on screen, which it keeps while the rows around it re-sort.
	row int
	// detail is nil until the selected client's history is read, and empty when the client is no longer known.
	detail *view.ClientDetail

	stale, reading bool
}

// clientsRead is the feed's answer to one query.
type clientsRead struct {
	query  view.ClientQuery
	page   view.ClientPage
	detail *view.ClientDetail
}

// readClients asks the feed for what is on screen, if that is out of date. One read runs at a time.
func (d *dashboard) readClients() tea.Cmd {
	t, feed := &d.clients, d.Feed
	visible := d.page == clientsPage || d.page == clientPage || d.page == overviewPage && d.roomy()
	if !visible || !t.stale || t.reading {
		return nil
	}
	t.stale, t.reading = false, true
	t.query.Reach = 3 * d.pageRows()
	query := t.query
	if d.page == clientPage {
		return func() tea.Msg {
			detail, _ := feed.Client(query.Around)
			return clientsRead{query: query, detail: &detail}
		}
	}
	return func() tea.Msg { return clientsRead{query: query, page: feed.Clients(query)} }
}

func (t *clientTable) accept(read clientsRead) {
	t.reading = false
	if read.detail != nil {
		if read.query.Around == t.query.Around {
			t.detail = read.detail
		}
		return
	}
	// The keys may have moved on meanwhile. The rows still serve if they are in the wanted order and hold the selection.
	asked := read.query
	asked.Around = t.query.Around
	moved := asked != read.query
	if asked != t.query || moved && indexOf(read.page, t.query.Around) < 0 {
		t.stale = true
		return
	}
	t.page = read.page
	if t.query.Last && len(t.page.Rows) > 0 {
		t.query.Around = t.page.Rows[len(t.page.Rows)-1].ID
	}
	if t.query.Last = false; t.selected() < 0 {
		t.query.Around = ""
	}
}

func indexOf(page view.ClientPage, id string) int {
	return slices.IndexFunc(page.Rows, func(c view.Client) bool { return c.ID == id })
}

// selected is the selection's index in the page, or -1.
func (t *clientTable) selected() int { return indexOf(t.page, t.query.Around) }

// top is the index in the page of the first row on screen.
func (t *clientTable) top(rows int) int {
	rows = max(1, rows) // a screen may have room for none
	return clamp(t.selected()-min(t.row, rows-1), 0, len(t.page.Rows)-rows)
}

// toEnd is a move that is longer than any table.
const toEnd = 1 << 30

// move takes the selection up or down on a screen of some rows.
func (t *clientTable) move(by, rows int) {
	n, rows := len(t.page.Rows), max(1, rows)
	if n == 0 {
		return
	}
	moreAbove, moreBelow := t.page.Offset > 0, t.page.Offset+n < t.page.Matched
	if by == -toEnd || by == toEnd && moreBelow {
		t.query.Around, t.query.Last, t.row = "", by > 0, rows-1
		t.stale = t.stale || by > 0 || moreAbove
		return
	}
	top, to := t.top(rows), clamp(t.selected()+by, 0, n-1)
	t.query.Around, t.query.Last, t.row = t.page.Rows[to].ID, false, clamp(to-top, 0, rows-1)
	t.stale = t.stale || moreAbove && to < 2*rows || moreBelow && n-to <= 2*rows
}

// sortBy moves the sort to a neighboring column.
func (t *clientTable) sortBy(step int) {
	i := slices.IndexFunc(clientColumns, func(c clientColumn) bool { return c.order == t.query.Sort })
	t.query.Sort, t.query.Reverse = clientColumns[(i+step+len(clientColumns))%len(clientColumns)].order, false
	t.restart()
}

func (t *clientTable) reverse() {
	t.query.Reverse = !t.query.Reverse
	t.restart()
}

func (t *clientTable) filter(words string) {
	t.query.Filter = words
	t.restart()
}

// restart goes back to the top, where a new order or filter puts what was asked for.
func (t *clientTable) restart() { t.query.Around, t.query.Last, t.stale = "", false, true }
