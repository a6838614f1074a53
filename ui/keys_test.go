package ui

import (
	"errors"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestKeysSendTheActionThatTheDialogShows(t *testing.T) {
	all, tenth, half := new(observe.Share(1)), new(observe.Share(0.1)), new(observe.Share(0.5))
	const five = observe.Duration(5 * time.Second)
	for _, c := range []struct {
		keys, question string
		want           observe.Action
	}{
		{"d", "Drop 1,600 of 1,600 streams on the test server?", observe.Action{Kind: "drop", Fraction: all, Mode: "reset"}},
		{"d right down right down right", "Drop 160 of 1,600", observe.Action{Kind: "drop", Fraction: tenth, Cohort: "sdk", Mode: "close"}},
		{"o", "refuse", observe.Action{Kind: "outage", Fraction: all, Status: 503, For: five}},
		{"o up up right", "for 5s", observe.Action{Kind: "outage", Fraction: all, Status: 503, RetryAfter: five, For: five}},
		{"o up right up left", "for 15s", observe.Action{Kind: "outage", Fraction: all, For: 3 * five}},
		{"b left", "Deliver nothing to 800 of 1,600", observe.Action{Kind: "blackhole", Fraction: half, For: five}},
		{"r right", "Switch 2,000 clients on the test server to fixed?", observe.Action{Kind: "profile", Profile: "fixed"}},
	} {
		s := newSession(t, recoveringScene(), 80, 24).keys(c.keys + " enter")
		s.expect(t, c.question)
		if len(s.world.actions) > 0 {
			t.Errorf("%s: Enter acted", c.keys)
		}
		if s.keys("y"); !reflect.DeepEqual(s.world.actions, []observe.Action{c.want}) {
			t.Errorf("%s y sent %v, want %v", c.keys, s.world.actions, c.want)
		}
		if err := c.want.Validate(); err != nil {
			t.Errorf("%s: %v", c.keys, err)
		}
	}
}

func TestKeysThatActWithoutADialog(t *testing.T) {
	for keys, want := range map[string][]observe.ActionKind{
		"p": {"publish"}, "x": {"heal"}, "d x": {"heal"}, "dy": {"drop"}, "y": nil, "d esc y": nil, "d n y": nil, "/ p x dy": nil,
	} {
		var got []observe.ActionKind
		for _, a := range newSession(t, steadyScene(), 80, 24).keys(keys).world.actions {
			got = append(got, a.Kind)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s sent %v, want %v", keys, got, want)
		}
	}
}

func TestPastedTextIsNeverKeys(t *testing.T) {
	s := newSession(t, steadyScene(), 80, 24)
	s.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("deploy"), Paste: true})
	s.keys("/").send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("sdk-1999\r\n"), Paste: true})
	if s.expect(t, "1–1 of 1"); len(s.world.actions) > 0 {
		t.Errorf("a paste sent %v", s.world.actions)
	}
}

func TestDialogWarnsOfRealClientsAndCountsLiveStreams(t *testing.T) {
	ambiguous := steadyScene()
	ambiguous.Clients = view.Clients{Ambiguous: "many streams share one id"}
	s := newSession(t, steadyScene(), 80, 24).keys("f")
	s.world.live = true
	s.send(recoveringScene())
	s.keys("d").expect(t, "These are real clients", "Drop 1,600 of 1,600", "FROZEN")
	newSession(t, ambiguous, 80, 24).keys("d left").expect(t, "Drop up to 1,000 of 2,000")
	newSession(t, noDataScene(), 80, 24).keys("d").expect(t, "an unknown number of streams")
}

func TestActionOutcomeIsShown(t *testing.T) {
	s := newSession(t, steadyScene(), 80, 24).keys("d left y")
	s.expect(t, "drop 50% (reset) hit 800 streams")
	s.world.err = errors.New("refused \x1b[2J")
	s.keys("p").expect(t, `publish failed: refused \x1b[2J`)
}

func everyKey() []string {
	keys := []string{"y", "shift+tab", "backspace", "é"}
	for _, b := range keyTable() {
		keys = append(keys, b.keys...)
	}
	return keys
}

func TestNoKeyActsWithoutAnActor(t *testing.T) {
	newSession(t, steadyScene(), 80, 24).readOnly().keys("d").expect(t, "READ-ONLY", "--allow-actions")
	for _, key := range everyKey() {
		s := newSession(t, steadyScene(), 80, 24).readOnly()
		s.send(keyMsg(key))
		if s.dialog != nil || len(s.keys("y").world.actions) > 0 {
			t.Errorf("%q acts on a read-only dashboard", key)
		}
	}
}

func (t *session) readOnly() *session {
	t.Actor = nil
	return t
}

func TestAnyKeysAndResizesLeaveAFrameThatFits(t *testing.T) {
	names := []string{"no-data", "stuck", "storm", "patchy", "verdict", "broken-down", "deploy", "tap", "private-feeds"}
	// Most mistakes are at the smallest sizes.
	size := func(most int) *rapid.Generator[int] {
		return rapid.OneOf(rapid.IntRange(1, 8), rapid.IntRange(1, most))
	}
	testkit.Property(t, func(r *rapid.T) {
		s := newSession(t, steadyScene(), size(170).Draw(r, "width"), size(50).Draw(r, "height"))
		s.AcceptLevel = func() {}
		s.Mark, s.Save = func(string) {}, func() (string, error) { return "a.jsonl", nil }
		if rapid.Bool().Draw(r, "replay") {
			s.readOnly().Player = s.world
		}
		s.keys(rapid.SampledFrom(everyPage).Draw(r, "page"))
		for range 25 {
			switch rapid.IntRange(0, 5).Draw(r, "event") {
			case 0:
				s.resize(size(170).Draw(r, "width"), size(50).Draw(r, "height"))
			case 1:
				s.send(scenes[rapid.SampledFrom(names).Draw(r, "scene")]())
			default:
				s.send(keyMsg(rapid.SampledFrom(everyKey()).Draw(r, "key")))
			}
			if err := s.fits(); err != nil {
				r.Fatal(err)
			}
		}
	})
}

func TestReplayKeys(t *testing.T) {
	s := newSession(t, steadyScene(), 80, 24).readOnly()
	s.Player = s.world
	s.keys("space . > < ] [ n N").expect(t, "REPLAY 2x 52s/10m00s", "space pause")
	want := []string{"pause", "step", "faster", "slower", "seek 10s", "seek -10s", "jump true", "jump false"}
	if !slices.Equal(s.world.calls, want) {
		t.Errorf("got %q, want %q", s.world.calls, want)
	}
}

func TestMarkAndSave(t *testing.T) {
	s := newSession(t, steadyScene(), 80, 24)
	s.Mark = func(label string) { s.world.record(label) }
	s.keys("m M quit space now! backspace enter M lost esc")
	if want := []string{"mark 1", "quit now"}; !slices.Equal(s.world.calls, want) || s.ended != nil {
		t.Errorf("marked %q, want %q; ended with %v", s.world.calls, want, s.ended)
	}
	s.Save = func() (string, error) { return "storm.jsonl", s.world.err }
	s.keys("s").expect(t, "saved storm.jsonl")
	s.world.err = errors.New("disk full")
	s.keys("s").expect(t, "not saved: disk full")
}

func TestFreezeHoldsTheViewUntilReleased(t *testing.T) {
	s := newSession(t, stormScene(), 80, 24).keys("f")
	s.send(steadyScene())
	s.expect(t, "FROZEN", "STORM", "14:02:11")
	s.keys("f").expect(t, "STEADY", "14:02:34")
}

func TestTimeWindow(t *testing.T) {
	s := newSession(t, stuckScene(), 80, 24)
	s.expect(t, " -1m ")
	s.keys("+ +").expect(t, " -5m ", " -2m30s ")
	s.keys("- - - - -").expect(t, " -30s ", " -15s ")
	s.keys("0").expect(t, " -1m ")
}

func TestQuitAndInterrupt(t *testing.T) {
	for keys, want := range map[string]tea.Msg{
		"q": tea.QuitMsg{}, "c q": tea.QuitMsg{}, "d q": nil, "ctrl+c": tea.InterruptMsg{}, "d ctrl+c": tea.InterruptMsg{}, "/ ctrl+c": tea.InterruptMsg{},
	} {
		if got := newSession(t, steadyScene(), 80, 24).keys(keys).ended; got != want {
			t.Errorf("%s ended with %#v, want %#v", keys, got, want)
		}
	}
}

func TestNoKeyIsBoundTwice(t *testing.T) {
	keys := everyKey()
	slices.Sort(keys)
	if len(slices.Compact(slices.Clone(keys))) != len(keys) {
		t.Errorf("a key is repeated in %q", keys)
	}
}

func TestDocumentedKeysAreTheKeyTable(t *testing.T) {
	manual, err := os.ReadFile("../docs/dashboard.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "## Keys")
	section, _, _ = strings.Cut(section, "\n## ")
	var documented, bound []string
	for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]+`) \\|").FindAllStringSubmatch(section, -1) {
		documented = append(documented, strings.ReplaceAll(row[1], "`", ""))
	}
	for _, b := range keyTable() {
		bound = append(bound, b.label)
	}
	if !slices.Equal(documented, bound) {
		t.Errorf("the manual lists\n%q\nand the key table\n%q", documented, bound)
	}
}
