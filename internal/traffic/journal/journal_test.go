package journal_test

import (
	"maps"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/internal/traffic/journal"
	"stormwatch/model/observe"
)

func takePage(r *rapid.T, mirror map[string]observe.ClientReport, page observe.ProbePage, limit int) {
	if len(page.Clients) > limit || len(page.Events) > limit {
		r.Fatalf("a page of %d clients and %d events", len(page.Clients), len(page.Events))
	}
	for _, report := range page.Clients {
		mirror[report.ID] = report
	}
	for _, e := range page.Events {
		if _, known := mirror[e.Client]; !known {
			r.Fatalf("an event of %s came before its report", e.Client)
		}
	}
}

// However slow a paged reader is, it ends with every client, and never hears of one before its report.
func TestPagedReaderCatchesUp(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		j := journal.New(observe.ProbeFleet, rapid.IntRange(1, 20).Draw(r, "capacity"))
		limit, entries := rapid.IntRange(1, 4).Draw(r, "limit"), make([]journal.Entry, 10)
		truth, mirror := map[string]observe.ClientReport{}, map[string]observe.ClientReport{}
		page := j.Page("", "", limit)
		recorded := 0
		read := func() {
			if page = j.Page(page.Epoch, page.Cursor, limit); page.Full {
				clear(mirror)
			}
			takePage(r, mirror, page, limit)
			recorded -= len(page.Events) + page.Lost
		}
		for range rapid.IntRange(0, 60).Draw(r, "steps") {
			if i := rapid.IntRange(-3, 9).Draw(r, "client"); i < 0 {
				read()
			} else {
				report := observe.ClientReport{ID: strconv.Itoa(i), Attempts: rapid.IntRange(0, 2).Draw(r, "attempts")}
				j.Update(&entries[i], report, observe.ClientEvent{Kind: observe.EventPoll})
				truth[report.ID] = report
				recorded++
			}
		}
		for read(); page.More; {
			read()
		}
		if !maps.Equal(mirror, truth) || recorded != 0 {
			r.Fatalf("read %v, want %v; %d events unaccounted for", mirror, truth, recorded)
		}
	})
}

func TestIncrementalReaderEndsWithEveryClientAndCountsWhatItMissed(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		j := journal.New(observe.ProbeFleet, rapid.IntRange(1, 8).Draw(r, "capacity"))
		entries := make([]journal.Entry, 4)
		truth, mirror := map[string]observe.ClientReport{}, map[string]observe.ClientReport{}
		page := j.Read("", "")
		unread := 0
		r.Repeat(map[string]func(*rapid.T){
			"update": func(r *rapid.T) {
				i := rapid.IntRange(0, 3).Draw(r, "client")
				report := observe.ClientReport{ID: strconv.Itoa(i), Attempts: rapid.IntRange(0, 2).Draw(r, "attempts")}
				j.Update(&entries[i], report, observe.ClientEvent{Kind: observe.EventPoll})
				truth[report.ID] = report
				unread++
			},
			"forget": func(r *rapid.T) {
				i := rapid.IntRange(0, 3).Draw(r, "client")
				if _, tracked := truth[strconv.Itoa(i)]; tracked {
					unread++
				}
				j.Forget(&entries[i])
				delete(truth, strconv.Itoa(i))
			},
			"read": func(r *rapid.T) {
				if page = j.Read(page.Epoch, page.Cursor); page.Full {
					clear(mirror)
				}
				for _, e := range page.Events {
					if e.Kind == observe.EventForget {
						delete(mirror, e.Client)
					}
				}
				for _, report := range page.Clients {
					mirror[report.ID] = report
				}
				if !maps.Equal(mirror, truth) || len(page.Events)+page.Lost != unread {
					r.Fatalf("reader has %v and %d+%d events, want %v and %d", mirror, len(page.Events), page.Lost, truth, unread)
				}
				unread = 0
			},
		})
	})
}

func TestAnotherEpochGetsEverything(t *testing.T) {
	j := journal.New(observe.ProbeTap, 10)
	j.Update(&journal.Entry{}, observe.ClientReport{ID: "a"}, observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Accepted})
	page := j.Read("before a restart", j.Read("", "").Cursor)
	if !page.Full || len(page.Clients) != 1 || len(page.Events) != 1 || page.Streams != 1 {
		t.Errorf("page = %+v", page)
	}
}
