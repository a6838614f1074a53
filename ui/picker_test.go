package ui

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
)

func testPicker(t *testing.T) *picker {
	t.Helper()
	o := PickerOptions{Source: "prom:9090", Step: 30 * time.Second, Save: func(int) (string, error) { return "", errors.New("read-only") }}
	for i := range 10 {
		o.Choices = append(o.Choices, Choice{
			Job: fmt.Sprint("job", i%4), Gauge: fmt.Sprint("gauge", i, "\x1b[2J界"), Why: "It moves.",
			Command: "stormwatch watch" + strings.Repeat(" --flag value", 3*i), History: []float64{math.NaN(), 0, 2400, float64(1000 * i)},
		})
	}
	return newPicker(t.Context(), o, lipgloss.NewRenderer(io.Discard))
}

func TestThePickerFitsEveryTerminalAndShowsItsSelection(t *testing.T) {
	for _, size := range [][2]int{{1, 1}, {10, 3}, {40, 6}, {40, 10}, {80, 24}, {160, 48}} {
		p := testPicker(t)
		p.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
		for _, i := range p.order {
			frame := p.View()
			rows := strings.Split(frame, "\n")
			if len(rows) > size[1] || strings.Contains(frame, "\x1b[2J") || (size[0] >= 40 && !strings.Contains(frame, fmt.Sprint("> gauge", i))) {
				t.Fatalf("at %v, on choice %d:\n%s", size, i, frame)
			}
			for _, row := range rows {
				if ansi.StringWidth(row) > size[0] {
					t.Fatalf("at %v, a row is too wide: %s", size, row)
				}
			}
			p.Update(tea.KeyMsg{Type: tea.KeyDown})
		}
	}
}

func TestThePickerListsByJobAndChoosesOnlyOnEnter(t *testing.T) {
	p := testPicker(t)
	p.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	p.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("jjks")})
	if frame := p.View(); p.chosen || !strings.Contains(frame, "not saved: read-only") || !strings.Contains(frame, "4,000") {
		t.Fatal(frame)
	}
	p.Update(tea.KeyMsg{Type: tea.KeyEnter})
	p.Update(tea.KeyMsg{Type: tea.KeyDown})
	if !p.chosen || p.order[p.cursor] != 4 {
		t.Errorf("it chose %d, and not the second of the best job", p.order[p.cursor])
	}
}
