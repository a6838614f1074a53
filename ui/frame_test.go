package ui

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
)

var everyPage = []string{"", "1", "2", "3", "4", "5", "tab", "c", "c down", "c enter", "i", "w", "e", "v", "?", "o", "/ x"}

func (t *session) fits() error {
	rows := strings.Split(t.View(), "\n")
	if len(rows) != t.height {
		return fmt.Errorf("%d rows on a %dx%d terminal", len(rows), t.width, t.height)
	}
	for _, row := range rows {
		if width := ansi.StringWidth(row); width > t.width {
			return fmt.Errorf("%d columns on a %dx%d terminal: %s", width, t.width, t.height, row)
		}
	}
	return nil
}

func TestEverySizeShowsTheStateAndTheNumbers(t *testing.T) {
	t.Parallel()
	s := newSession(t, recoveringScene(), 30, 8)
	for width := 30; width <= 170; width++ {
		// Every width and every height is tried, and every seventh of their pairs.
		for height := 8 + width%7; height <= 50; height += 7 {
			s.resize(width, height)
			if err := s.fits(); err != nil {
				t.Fatal(err)
			}
			if s.expect(t, "RECOVERING", "ACTIONS ON", "1,600 streams", "140/s shed", "81% converged", "q quit"); t.Failed() {
				return
			}
		}
	}
}

func TestEveryPageFitsWithWideText(t *testing.T) {
	t.Parallel()
	scene := stuckScene()
	scene.Drill, scene.Verdict = verdictScene().Drill, verdictScene().Verdict
	more := brokenDownScene()
	scene.Groups, scene.Beside, scene.Deploy = more.Groups, more.Beside, deployScene().Deploy
	fillText(reflect.ValueOf(scene), strings.Repeat("東京e\u0301👩‍🚀 x", 12))
	for _, keys := range everyPage {
		s := newSession(t, scene, 80, 24)
		s.world.rows[0] = scene.Clients.Worst[0]
		s.keys(keys)
		for _, size := range [][2]int{{1, 1}, {7, 5}, {30, 8}, {31, 9}, {72, 12}, {80, 24}, {81, 25}, {111, 36}, {300, 90}} {
			s.resize(size[0], size[1])
			if err := s.fits(); err != nil {
				t.Errorf("keys %q: %v", keys, err)
			}
		}
	}
}

// fillText sets every field of free text.
func fillText(v reflect.Value, s string) {
	switch v.Kind() {
	case reflect.Pointer:
		fillText(v.Elem(), s)
	case reflect.Slice:
		for i := range v.Len() {
			fillText(v.Index(i), s)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fillText(field, s)
			}
		}
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(s)
		}
	}
}

func TestOnlyAllClearIsGreen(t *testing.T) {
	t.Parallel()
	unhealthy := verdictScene()
	unhealthy.AllClear, unhealthy.Verdict.Outcome = false, observe.Pass
	snapshots := []*view.Snapshot{unhealthy}
	for _, scene := range scenes {
		snapshots = append(snapshots, scene())
	}
	for _, snapshot := range snapshots {
		for _, keys := range everyPage {
			s := newSession(t, snapshot, 120, 40).keys(keys)
			s.View()
			green := false
			for _, c := range s.frame.cells {
				green = green || c.style%bold == good
			}
			if green != snapshot.AllClear {
				t.Errorf("keys %q: green is %t where all clear is %t:\n%s", keys, green, snapshot.AllClear, s.screen())
			}
		}
	}
}

func TestASCIIHasAStandInForEveryGlyph(t *testing.T) {
	t.Parallel()
	for name, scene := range scenes {
		for _, keys := range everyPage {
			for _, r := range newSession(t, scene(), 120, 40).keys(keys).screen() {
				if r != '?' && themes.ASCII(string(r)) == "?" {
					t.Fatalf("%s, keys %q: %q has no ASCII form", name, keys, r)
				}
			}
		}
	}
}

func TestNoColorAndMonoWriteNoColor(t *testing.T) {
	colored := regexp.MustCompile(`\x1b\[[0-9;]*\d\d[0-9;]*m`)
	s := newSession(t, stuckScene(), 80, 24)
	if !colored.MatchString(s.View()) {
		t.Error("the dark theme has no color")
	}
	if s.keys("t t t").expect(t, "theme mono"); colored.MatchString(s.View()) {
		t.Errorf("mono has color: %q", s.View())
	}
	s.terminal = lipgloss.NewRenderer(io.Discard, termenv.WithTTY(true), termenv.WithEnvironment(environment{"NO_COLOR": "1", "TERM": "xterm-256color"}))
	if view := s.keys("t").View(); colored.MatchString(view) || !strings.Contains(view, "7m STUCK") {
		t.Errorf("NO_COLOR should leave reverse video and no color: %q", view)
	}
}

// calm is an hour of 100 streams and no shedding.
func calm() *view.Snapshot {
	s := steadyScene()
	s.Storm, s.Log, s.History = nil, nil, nil
	for at := s.Time.Add(-time.Hour); at.Before(s.Time); at = at.Add(time.Second) {
		s.History = append(s.History, view.Point{From: at, To: at.Add(time.Second), ActiveLow: 100, ActiveHigh: 100, Cap: math.NaN()})
	}
	return s
}

// plotRows returns what a zoomed chart has on each row, right of its scale.
func plotRows(s *session) []string {
	var rows []string
	for _, row := range strings.Split(s.screen(), "\n")[5:22] {
		rows = append(rows, strings.Trim(string([]rune(row)[2+gutter:78]), " ░"))
	}
	return rows
}

func TestOneSecondOfTroubleShowsInAnHour(t *testing.T) {
	s := calm()
	s.History[1000].ActiveLow, s.History[1000].ActiveHigh = 0, 160
	s.History[2000].Shed, s.History[3000].Shed = 8000, 0.5
	if rows := plotRows(newSession(t, s, 80, 24).keys("+ 1")); rows[0] == "" || rows[16] == "" {
		t.Errorf("the spike or the dip in streams is hidden:\n%s", strings.Join(rows, "\n"))
	}
	if rows := plotRows(newSession(t, s, 80, 24).keys("+ 2")); rows[0] == "" || !strings.HasSuffix(rows[15], "╭╮") {
		t.Errorf("the spike or the trickle of sheds is hidden:\n%s", strings.Join(rows, "\n"))
	}
}

func TestOneBusyBinShowsAtFullHeight(t *testing.T) {
	for bin := 0; bin < 1200; bin += 109 {
		s := steadyScene()
		s.Arrivals.First, s.Arrivals.Retries = make([]int, 1200), make([]int, 1200)
		s.Arrivals.First[bin] = 2000
		if top := plotRows(newSession(t, s, 80, 24).keys("3"))[0]; top != "█" {
			t.Errorf("with bin %d busy, the top row is %q", bin, top)
		}
	}
}

func TestUnmeasurableValuesAreGaps(t *testing.T) {
	s := calm()
	for i := range s.History {
		p := &s.History[i]
		p.ActiveLow, p.ActiveHigh, p.Cap, p.Shed = math.NaN(), math.NaN(), math.Inf(1), math.Inf(1)
	}
	newSession(t, s, 80, 24).keys("1").expect(t, "Nothing was measured")
	newSession(t, s, 80, 24).keys("2").expect(t, "Nothing was measured")
	s.History[3500].ActiveLow, s.History[3500].ActiveHigh = -5, 1e18
	if err := newSession(t, s, 80, 24).fits(); err != nil {
		t.Error(err)
	}
}

func TestOneStaleClientIsNeverRoundedAway(t *testing.T) {
	s := stuckScene()
	s.Clients.Tally = view.Tally{Total: 1_000_000, Converged: 999_999, Behind: 1}
	s.Clients.Delivered = false
	newSession(t, &view.Snapshot{}, 80, 24).with(s).expect(t, "99.99% converged", "1 behind", "■□ 99.99%")
}

func (t *session) with(s *view.Snapshot) *session {
	t.send(s)
	return t
}

func TestBrief(t *testing.T) {
	for n, want := range map[float64]string{0: "0", 7: "7", 950: "950", 999.6: "1k", 2400: "2.4k", 12500: "12.5k", 999_999: "1M", 1.5e6: "1.5M"} {
		if got := brief(n); got != want {
			t.Errorf("brief(%v) = %q, want %q", n, got, want)
		}
	}
}
