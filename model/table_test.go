package model_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// midStorm has clients in every state.
func midStorm(clients int) *model.Fold {
	f := model.NewFold()
	w := sim.New(1, f.Apply,
		sim.Cohort{Name: "sdk", Clients: clients * 9 / 10, Delay: sim.Jittered(2000, 0)},
		sim.Cohort{Name: "Browser", Clients: clients / 10, Delay: sim.Fixed(200), StopsOnRefusal: true})
	w.Run(2 * time.Second)
	w.Outage(500 * time.Millisecond)
	w.Publish()
	w.Run(1500 * time.Millisecond)
	return f
}

func ids(page view.ClientPage) (ids []string) {
	for _, row := range page.Rows {
		ids = append(ids, row.ID)
	}
	return ids
}

func TestTableSortsAndFilters(t *testing.T) {
	f := midStorm(200)
	if got, want := ids(f.Clients(view.ClientQuery{Sort: view.ByID, Filter: "SDK", Around: "sdk-9", Reach: 1})), []string{"sdk-8", "sdk-9", "sdk-10"}; !slices.Equal(got, want) {
		t.Errorf("rows = %v, want %v", got, want)
	}
	equal(t, "worst row", f.Clients(view.ClientQuery{Reach: 1}).Rows[0].Transport, observe.Gone)
	equal(t, "matches of two words", f.Clients(view.ClientQuery{Filter: " browser  gone"}).Matched, 20)

	detail, _ := f.Client("Browser-0")
	equal(t, "last moment", detail.History[len(detail.History)-1].Text, "attempt shed (503)")
}

func TestEveryPageIsASliceOfTheWholeTable(t *testing.T) {
	f := midStorm(200)
	testkit.Property(t, func(r *rapid.T) {
		q := view.ClientQuery{
			Sort:    view.ClientColumn(rapid.IntRange(0, int(view.ByLastError)).Draw(r, "sort")),
			Reverse: rapid.Bool().Draw(r, "reverse"), Filter: rapid.SampledFrom([]string{"", "behind", "-1"}).Draw(r, "filter"), Reach: 1000,
		}
		whole := ids(f.Clients(q))
		place := rapid.IntRange(0, len(whole)-1).Draw(r, "place")
		q.Around, q.Reach = whole[place], rapid.IntRange(1, 30).Draw(r, "reach")
		page, from := f.Clients(q), max(0, place-q.Reach)
		if want := whole[from:min(len(whole), place+q.Reach+1)]; !slices.Equal(ids(page), want) || page.Offset != from || page.Matched != len(whole) {
			r.Fatalf("page = %v at %d of %d, want %v at %d of %d", ids(page), page.Offset, page.Matched, want, from, len(whole))
		}
	})
}

func BenchmarkClientPage(b *testing.B) {
	for _, clients := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(clients), func(b *testing.B) {
			f := midStorm(clients)
			for b.Loop() {
				f.Clients(view.ClientQuery{Around: "sdk-500", Reach: 100})
			}
		})
	}
}
