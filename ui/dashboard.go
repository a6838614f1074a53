package ui

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"stormwatch/model"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// page is what fills the screen between the headline numbers and the keys.
type page int

const (
	overviewPage page = iota
	streamsPage
	shedPage
	arrivalsPage
	convergencePage
	besidePage
	groupsPage
	clientsPage
	clientPage
	instancesPage
	findingsPage
	eventsPage
	drillPage
	helpPage
)

// dashboard is the Bubble Tea model. It has no timer for drawing: a frame follows a snapshot, a key or
// an answer, and whatever can block runs in a command.
type dashboard struct {
	Options
	ctx      context.Context
	terminal *lipgloss.Renderer
	palette  *palette
	keys     []binding
	frame    canvas

	width, height int
	// shown is the snapshot on screen. It is the latest one unless the view is frozen.
	shown, latest *view.Snapshot
	frozen        bool
	// window is the length of time that charts show; 0 lets it follow the storm.
	window time.Duration

	page page
	// scroll is the first line shown of a page of text.
	scroll int
	// label is the one picked for the breakdown, if any.
	label   string
	clients clientTable
	dialog  *dialog
	prompt  *prompt
	notice  notice
	marks   int
}

func newDashboard(ctx context.Context, o Options, terminal *lipgloss.Renderer) *dashboard {
	first := model.NewFold().Snapshot()
	return &dashboard{
		Options: o, ctx: ctx, terminal: terminal, palette: newPalette(terminal, o.Theme), keys: keyTable(),
		shown: first, latest: first,
	}
}

// Init implements [tea.Model].
func (d *dashboard) Init() tea.Cmd { return d.awaitSnapshot }

func (d *dashboard) awaitSnapshot() tea.Msg {
	select {
	case s := <-d.Feed.Snapshots():
		return s
	case <-d.ctx.Done():
		return tea.Quit()
	}
}

// Update implements [tea.Model].
func (d *dashboard) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case *view.Snapshot:
		d.receive(msg)
		cmd = d.awaitSnapshot
	case tea.WindowSizeMsg:
		// A pty that nobody gave a size reports 0 by 0.
		d.width, d.height = cmp.Or(msg.Width, 80), cmp.Or(msg.Height, 24)
		d.clients.stale = true
	case tea.KeyMsg:
		cmd = d.press(msg)
	case clientsRead:
		d.clients.accept(msg)
	case outcome:
		cmd = d.say(msg.style, msg.text)
	case noticeExpired:
		if d.notice.number == int(msg) {
			d.notice.text = nil
		}
	case crash:
		panic(string(msg))
	}
	return d, guard(tea.Batch(cmd, d.readClients()))
}

// crash is a panic in a command, with its stack.
type crash string

// guard hands a command's panic to Update. Bubble Tea would print it on the alternate screen, where it
// is lost; one in Update it prints after restoring the terminal.
func guard(cmd tea.Cmd) tea.Cmd {
	if cmd == nil {
		return nil
	}
	return func() (msg tea.Msg) {
		defer func() {
			if r := recover(); r != nil {
				msg = crash(fmt.Sprintf("%v\n\n%s", r, debug.Stack()))
			}
		}()
		msg = cmd()
		batch, _ := msg.(tea.BatchMsg)
		for i := range batch {
			batch[i] = guard(batch[i])
		}
		return msg
	}
}

func (d *dashboard) receive(s *view.Snapshot) {
	d.latest = s
	if !d.frozen {
		d.shown, d.clients.stale = s, true
	}
}

// View implements [tea.Model].
func (d *dashboard) View() string {
	d.frame = d.frame.resized(d.width, d.height)
	d.draw(d.frame)
	return d.frame.render(d.palette, d.ASCII)
}

// open shows a page, or goes back to the overview when it is already shown.
func (d *dashboard) open(p page) {
	if d.page == p {
		p = overviewPage
	}
	d.page, d.scroll = p, 0
	d.clients.stale = d.clients.stale || !d.frozen || p == clientPage
}

func (d *dashboard) back() {
	switch {
	case d.page == clientPage:
		d.open(clientsPage)
	case d.page == clientsPage && d.clients.query.Filter != "":
		d.clients.filter("")
	default:
		d.open(overviewPage)
	}
}

func (d *dashboard) toggleFreeze() {
	d.frozen = !d.frozen
	d.receive(d.latest)
}

func (d *dashboard) timeWindow() time.Duration { return cmp.Or(d.window, autoWindow(d.shown)) }

func (d *dashboard) stepWindow(by int) tea.Cmd {
	d.window = windows[clamp(slices.Index(windows, d.timeWindow())+by, 0, len(windows)-1)]
	return d.say(normal, "showing the last "+briefSpan(d.window)+"; 0 follows the storm again")
}

func (d *dashboard) nextTheme() tea.Cmd {
	names := themes.Names()
	d.Theme, _ = themes.Lookup(names[(slices.Index(names, d.Theme.Name)+1)%len(names)]) // a listed name is known
	d.palette = newPalette(d.terminal, d.Theme)
	if d.terminal.Output().EnvNoColor() {
		return d.say(normal, "NO_COLOR is set, so every theme is mono")
	}
	return d.say(normal, "theme "+d.Theme.Name)
}
