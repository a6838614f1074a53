package journal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/model/observe"
)

// position is how far a reader has come. Its text is a page's cursor.
type position struct {
	// changes and events count those that the reader has seen.
	changes, events uint64
	// more is set in the middle of a paged answer, and relist when the reader is owed the whole list after it.
	more, relist bool
}

const cursorFormat = "%d-%d"

func (p position) String() string {
	text := fmt.Sprintf(cursorFormat, p.changes, p.events)
	if p.more {
		text += "m"
	}
	if p.relist {
		text += "r"
	}
	return text
}

func parsePosition(cursor string) (p position, ok bool) {
	_, err := fmt.Sscanf(cursor, cursorFormat, &p.changes, &p.events)
	p.more, p.relist = strings.Contains(cursor, "m"), strings.Contains(cursor, "r")
	return p, err == nil
}

// Read returns what is new since the page that gave epoch and cursor. With any other epoch or cursor
// it returns every client and every event still kept.
func (j *Journal) Read(epoch, cursor string) observe.ProbePage { return j.Page(epoch, cursor, 0) }

// Page is Read with at most limit reports and limit events; 0 is no limit. Events wait until the reports
// are through, so that a reader knows the client of each.
func (j *Journal) Page(epoch, cursor string, limit int) observe.ProbePage {
	limit = cmp.Or(limit, math.MaxInt)
	j.mu.Lock()
	defer j.mu.Unlock()
	page := observe.ProbePage{
		Kind: j.kind, Epoch: j.epoch, Now: j.Offset(time.Now()), ProbeState: j.state,
		Streams: j.streams, Accepted: j.accepted, Shed: j.shed,
		Pending: new(j.pending), Attempts: new(j.attempts), Abandoned: new(j.abandoned), Left: new(j.left),
	}
	oldest := j.recorded - min(j.recorded, j.capacity)
	at, ok := parsePosition(cursor)
	switch {
	case !ok || epoch != j.epoch || at.changes > j.changes || at.events > j.recorded:
		at = position{events: oldest, relist: true}
	case at.events < oldest:
		// A lost event may have been a forget, so the reader needs the whole list again.
		page.Lost, at.events, at.relist = int(oldest-at.events), oldest, true
	}
	// Starting over in the middle of an answer, a slow reader would never get to its end.
	if at.relist && !at.more {
		page.Full, at.changes, at.relist = true, 0, false
	}

	page.Clients, at.changes = j.changedSince(at.changes, limit)
	due := min(j.recorded-at.events, uint64(limit))
	if at.changes < j.changes {
		due = 0
	}
	page.Events = make([]observe.ClientEvent, due)
	for i := range page.Events {
		page.Events[i] = *j.event(at.events)
		at.events++
	}
	at.more = at.changes < j.changes || at.events < j.recorded
	page.More, page.Cursor = at.more, at.String()
	return page
}

// changedSince returns the first reports that changed after seen, and the change that they reach up to.
func (j *Journal) changedSince(seen uint64, limit int) (reports []observe.ClientReport, reached uint64) {
	var changed []*Entry
	for element := j.clients.Back(); element != nil; element = element.Prev() {
		e, _ := element.Value.(*Entry)
		if e.change <= seen {
			break
		}
		changed = append(changed, e)
	}
	slices.Reverse(changed)
	if reached = j.changes; len(changed) > limit {
		changed, reached = changed[:limit], changed[limit-1].change
	}
	reports = make([]observe.ClientReport, len(changed))
	for i, e := range changed {
		reports[i] = e.report
	}
	return reports, reached
}
