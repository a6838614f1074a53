package ui

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// world stands for everything outside the dashboard, and records what is asked of it.
type world struct {
	rows    []view.Client
	queries []view.ClientQuery
	actions []observe.Action
	calls   []string
	live    bool
	err     error
}

func (*world) Snapshots() <-chan *view.Snapshot { return nil }

func (w *world) Clients(q view.ClientQuery) view.ClientPage {
	w.queries = append(w.queries, q)
	rows := slices.DeleteFunc(slices.Clone(w.rows), func(c view.Client) bool { return !strings.Contains(c.ID, q.Filter) })
	if q.Reverse {
		slices.Reverse(rows)
	}
	from, to := 0, 2*q.Reach
	if i := indexOf(view.ClientPage{Rows: rows}, q.Around); i >= 0 {
		from, to = i-q.Reach, i+q.Reach+1
	} else if q.Last {
		from, to = len(rows)-2*q.Reach, len(rows)
	}
	from, to = max(0, from), min(to, len(rows))
	return view.ClientPage{Rows: rows[from:to:to], Offset: from, Matched: len(rows)}
}

func (w *world) Client(id string) (view.ClientDetail, bool) {
	i := indexOf(view.ClientPage{Rows: w.rows}, id)
	if i < 0 {
		return view.ClientDetail{}, false
	}
	return view.ClientDetail{Client: w.rows[i], Source: "fleet", Hash: "9f2c41d0", History: []view.ClientMoment{
		{At: onset, Text: "stream reset"}, {At: after(3.25), Text: "shed 503, Retry-After 4s"},
	}}, true
}

func (w *world) Target(observe.ActionKind) (string, bool, bool) {
	return "the test server", w.live, true
}
func (*world) Profiles() []string { return []string{"recommended", "fixed"} }

func (w *world) Act(_ context.Context, a observe.Action) (int, error) {
	w.actions = append(w.actions, a)
	return a.Share().Of(1600), w.err
}

func (w *world) record(call ...any)    { w.calls = append(w.calls, fmt.Sprint(call...)) }
func (w *world) TogglePause()          { w.record("pause") }
func (w *world) Step()                 { w.record("step") }
func (w *world) Faster()               { w.record("faster") }
func (w *world) Slower()               { w.record("slower") }
func (w *world) Seek(by time.Duration) { w.record("seek ", by) }
func (w *world) Jump(forward bool)     { w.record("jump ", forward) }
func (*world) Position() Position {
	return Position{At: 52 * time.Second, Length: 10 * time.Minute, Speed: 2}
}

// session drives a dashboard as Bubble Tea would, but runs each command at once.
type session struct {
	*dashboard
	world *world
	// ended is the message that would have ended the program.
	ended tea.Msg
}

func newSession(tb testing.TB, s *view.Snapshot, width, height int) *session {
	tb.Helper()
	w := &world{}
	for i := range s.Clients.Total {
		w.rows = append(w.rows, clientRow(i, s.Clients.Behind))
	}
	terminal := lipgloss.NewRenderer(io.Discard, termenv.WithEnvironment(environment{}))
	terminal.SetColorProfile(termenv.TrueColor)
	theme, _ := themes.Lookup("dark")
	// With a context that has ended, commands that wait return at once.
	ctx, cancel := context.WithCancel(tb.Context())
	cancel()
	t := &session{dashboard: newDashboard(ctx, Options{Feed: w, Actor: w, Theme: theme}, terminal), world: w}
	t.receive(s)
	t.resize(width, height)
	return t
}

type environment map[string]string

func (e environment) Getenv(name string) string { return e[name] }
func (environment) Environ() []string           { return nil }

func (t *session) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case noticeExpired:
	case tea.QuitMsg, tea.InterruptMsg:
		t.ended = msg
	case tea.BatchMsg:
		for _, cmd := range msg {
			t.send(cmd())
		}
	default:
		if _, cmd := t.Update(msg); cmd != nil {
			t.send(cmd())
		}
	}
}

func (t *session) resize(width, height int) { t.send(tea.WindowSizeMsg{Width: width, Height: height}) }

// keys presses keys by their names, which spaces separate.
func (t *session) keys(names string) *session {
	for name := range strings.FieldsSeq(names) {
		t.send(keyMsg(name))
	}
	return t
}

func keyMsg(name string) tea.KeyMsg {
	if name == "space" {
		name = " "
	}
	for k := tea.KeyF20; k <= tea.KeyBackspace; k++ {
		if k != tea.KeyRunes && k.String() == name {
			return tea.KeyMsg{Type: k}
		}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}

func (t *session) screen() string { return ansi.Strip(t.View()) }

func (t *session) expect(tb testing.TB, wanted ...string) {
	tb.Helper()
	screen := t.screen()
	for _, want := range wanted {
		if !strings.Contains(screen, want) {
			tb.Errorf("the screen lacks %q:\n%s", want, screen)
		}
	}
}
