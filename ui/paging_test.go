package ui

import (
	"slices"
	"strings"
	"testing"

	"stormwatch/model/view"
)

// selection returns the selected client's id and its row on screen.
func (t *session) selection() (id string, row int) {
	for y, l := range strings.Split(t.screen(), "\n") {
		if rest, ok := strings.CutPrefix(l, "│▶"); ok {
			return strings.Fields(rest)[0], y
		}
	}
	return "", -1
}

func TestTableScrollsThroughEveryPage(t *testing.T) {
	s := newSession(t, recoveringScene(), 80, 24).keys("c")
	for _, step := range []struct{ keys, id, place string }{
		{"down", "sdk-0", "1–16 of 2,000"},
		{"up up", "sdk-0", "1–16 of"},
		{strings.Repeat("down ", 300), "sdk-300", "286–301 of"},
		{"up", "sdk-299", "286–301 of"},
		{"pgup pgup", "sdk-267", "268–283 of"},
		{"end", "sdk-1999", "1,985–2,000 of"},
		{"down k", "sdk-1998", "1,985–2,000 of"},
		{"home", "", "1–16 of"},
		{"R down", "sdk-1999", "status↑"},
		{"/ -77 enter G", "sdk-77", "1–11 of 11"},
		{"/ x enter", "", "No client matches"},
		{"esc", "", "1–16 of 2,000"},
	} {
		s.keys(step.keys).expect(t, step.place)
		if id, _ := s.selection(); id != step.id {
			t.Fatalf("after %.20s the selection is %q, want %q", step.keys, id, step.id)
		}
	}
}

func TestSelectionFollowsItsClient(t *testing.T) {
	s := newSession(t, recoveringScene(), 80, 24).keys("c down down down")
	id, row := s.selection()
	s.world.rows = slices.Concat(s.world.rows[1000:], s.world.rows[:1000])
	if gotID, gotRow := s.with(steadyScene()).selection(); gotID != id || gotRow != row {
		t.Errorf("%s on row %d became %s on row %d", id, row, gotID, gotRow)
	}
	s.expect(t, "1,001–1,016 of")
	s.keys("enter").expect(t, "Client "+id, "+3.2s  shed 503")
	s.world.rows = nil
	s.with(steadyScene()).expect(t, "no longer known")
}

func TestArrowsPickTheSortColumn(t *testing.T) {
	s := newSession(t, recoveringScene(), 80, 24).keys("c right right")
	if got := s.world.queries[len(s.world.queries)-1].Sort; got != view.ByBehind {
		t.Errorf("sorted by %v", got)
	}
	s.expect(t, "behind↓")
}

func TestKeysAndFramesNeverWaitForTheFeed(t *testing.T) {
	s := newSession(t, recoveringScene(), 80, 24)
	if s.with(steadyScene()); len(s.world.queries) > 0 {
		t.Error("clients were read for a page that does not show them")
	}
	s.keys("c")
	_, slowRead := s.Update(steadyScene()) // its command is held back
	reads := len(s.world.queries)
	s.keys("down down down").with(steadyScene())
	if id, _ := s.selection(); id != "sdk-2" || len(s.world.queries) != reads {
		t.Errorf("during a read the selection is %q, and %d more reads began", id, len(s.world.queries)-reads)
	}
	// The late answer is for another order, and must not be shown as this one.
	s.keys("R").send(slowRead())
	s.expect(t, "sdk-1999")
}
