package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"stormwatch/model"
	"stormwatch/themes"
)

// Choice is a series that may count the streams.
type Choice struct {
	// Job is empty where the source has no jobs.
	Job, Gauge string
	// Why says what makes it likely, and Command is what would watch it.
	Why, Command string
	// History is its total, oldest first, with NaN where it is not known.
	History []float64
}

// PickerOptions say what the picker offers.
type PickerOptions struct {
	Source string
	// Choices has the best first, and Step is the time between the values of their histories.
	Choices []Choice
	Step    time.Duration
	// Latest, if set, returns the next value of each history.
	Latest func(context.Context) []float64
	// Save writes a choice to a new config file.
	Save  func(choice int) (path string, err error)
	Theme themes.Theme
	ASCII bool
}

// Pick lets the user choose what to watch. Nothing is chosen when they quit or ctx ends.
func Pick(ctx context.Context, o PickerOptions) (choice int, chosen bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := newPicker(ctx, o, lipgloss.NewRenderer(os.Stdout))
	_, err = tea.NewProgram(p, tea.WithAltScreen(), tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond)).Run()
	switch {
	case errors.Is(err, tea.ErrInterrupted):
		return 0, false, ErrInterrupted
	case err != nil:
		return 0, false, fmt.Errorf("picker: %w", err)
	}
	return p.order[p.cursor], p.chosen, nil
}

// longestHistory bounds the values of a history that grows.
const longestHistory = 300

// picker is the Bubble Tea model of [Pick].
type picker struct {
	PickerOptions
	ctx           context.Context
	palette       *palette
	width, height int
	// order lists the choices by job, and cursor is a place in it.
	order  []int
	cursor int
	chosen bool
	notice line
}

func newPicker(ctx context.Context, o PickerOptions, terminal *lipgloss.Renderer) *picker {
	o.Choices = slices.Clone(o.Choices)
	p := &picker{PickerOptions: o, ctx: ctx, palette: newPalette(terminal, o.Theme)}
	for i := range o.Choices {
		p.order = append(p.order, i)
	}
	bestOfJob := func(i int) int {
		return slices.IndexFunc(o.Choices, func(c Choice) bool { return c.Job == o.Choices[i].Job })
	}
	slices.SortStableFunc(p.order, func(a, b int) int { return bestOfJob(a) - bestOfJob(b) })
	return p
}

// latestValues has the next value of each history.
type latestValues []float64

// Init implements [tea.Model].
func (p *picker) Init() tea.Cmd { return p.awaitValues }

func (p *picker) awaitValues() tea.Msg {
	var due <-chan time.Time
	if p.Latest != nil {
		due = time.After(p.Step)
	}
	select {
	case <-due:
		return latestValues(p.Latest(p.ctx))
	case <-p.ctx.Done():
		return tea.Quit()
	}
}

// Update implements [tea.Model].
func (p *picker) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		p.width, p.height = cmp.Or(msg.Width, 80), cmp.Or(msg.Height, 24)
	case latestValues:
		for i, value := range msg {
			history := p.Choices[i].History
			p.Choices[i].History = append(slices.Clip(history[max(0, len(history)-longestHistory):]), value)
		}
		return p, p.awaitValues
	case tea.KeyMsg:
		keys := []string{msg.String()}
		if msg.Type == tea.KeyRunes && !msg.Paste && !msg.Alt { // keys that are typed quickly arrive together
			keys = strings.Split(msg.String(), "")
		}
		for _, key := range keys {
			if cmd := p.press(key); cmd != nil {
				return p, cmd
			}
		}
	}
	return p, nil
}

func (p *picker) press(key string) tea.Cmd {
	if p.chosen {
		return nil // a key that was typed ahead must not change the choice
	}
	p.notice = nil
	switch key {
	case "up", "k":
		p.cursor = max(0, p.cursor-1)
	case "down", "j":
		p.cursor = min(len(p.order)-1, p.cursor+1)
	case "enter":
		p.chosen = true
		return tea.Quit
	case "s":
		if path, err := p.Save(p.order[p.cursor]); err != nil {
			p.notice = text(bad, model.Plain("not saved: "+err.Error()))
		} else {
			p.notice = text(good, "saved: next time, run stormwatch watch --config "+path)
		}
	case "q", "esc":
		return tea.Quit
	case "ctrl+c":
		return tea.Interrupt
	}
	return nil
}

// View implements [tea.Model].
func (p *picker) View() string {
	frame := canvas{}.resized(p.width, p.height)
	p.draw(frame)
	return frame.render(p.palette, p.ASCII)
}
