// Package ui draws snapshots on a terminal and turns keys into actions.
package ui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
	"stormwatch/ui/internal/noquery"
)

func init() { noquery.Done() }

// ErrInterrupted is returned by [Run] after Ctrl-C.
var ErrInterrupted = errors.New("interrupted")

// Options say what the dashboard shows and what its keys may do.
type Options struct {
	Feed  Feed
	Theme themes.Theme
	// ASCII draws without box and block characters.
	ASCII bool
	// Actor is nil for a dashboard that only reads.
	Actor Actor
	// Mark puts a label on the timeline. It is nil when marks cannot be made.
	Mark func(label string)
	// AcceptLevel records that the present number of streams is normal. It is nil when that cannot be done.
	AcceptLevel func()
	// Save writes what is still in memory to a new file. It is nil when there is nothing to save to.
	Save func() (path string, err error)
	// Player is nil unless replaying.
	Player Player
}

// Feed is what the dashboard shows.
type Feed interface {
	// Snapshots holds only the newest snapshot, and is never closed.
	Snapshots() <-chan *view.Snapshot
	// Clients and Client may be slow: no frame waits for them.
	Clients(view.ClientQuery) view.ClientPage
	Client(id string) (view.ClientDetail, bool)
}

// Actor carries out actions.
type Actor interface {
	// Target names what an action of this kind would hit. It is live when that is somebody's real
	// clients, and not ok when nothing here can do it.
	Target(kind observe.ActionKind) (name string, live, ok bool)
	// Act returns once the action is done. Putting it in the event log is the Actor's job.
	Act(ctx context.Context, a observe.Action) (affected int, err error)
	// Profiles lists those that the fleet can switch to.
	Profiles() []string
}

// Player controls a replay. No method may block.
type Player interface {
	TogglePause()
	Step()
	Faster()
	Slower()
	Seek(by time.Duration)
	// Jump goes to the next or the previous storm or mark.
	Jump(forward bool)
	Position() Position
}

// Position is where a replay stands.
type Position struct {
	At, Length time.Duration
	Speed      float64
	Paused     bool
}

// framesPerSecond bounds the wait between a key and its frame. Only a frame that changed is written.
const framesPerSecond = 50

// Run shows the dashboard until q is pressed or ctx ends, and then returns nil. It leaves signals to the
// caller, and restores the terminal however it ends.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := newDashboard(ctx, o, lipgloss.NewRenderer(os.Stdout))
	_, err := tea.NewProgram(d, tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond)).Run()
	switch {
	case errors.Is(err, tea.ErrInterrupted):
		return ErrInterrupted
	case err != nil:
		return fmt.Errorf("dashboard: %w", err)
	}
	return nil
}
