package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"stormwatch/internal/output/plain"
	"stormwatch/model/view"
	"stormwatch/themes"
	"stormwatch/ui"
)

// outputFlags choose how demo, watch, drill and replay show a run.
type outputFlags struct {
	json, ascii bool
	theme       string
}

func (o *outputFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&o.json, "json", false, "no screen: print one snapshot per line")
	flags.StringVar(&o.theme, "theme", themes.Names()[0], "`name` of the colours: "+strings.Join(themes.Names(), ", "))
	flags.BoolVar(&o.ascii, "ascii", false, "draw without box and block characters")
}

// display shows snapshots on the screen, as JSON, or without a terminal as plain lines.
type display struct {
	outputFlags
	out    io.Writer
	screen bool
	colors themes.Theme
	lines  plain.Lines
	// every is the least time between lines of JSON, and printed the time of the last.
	every   time.Duration
	printed time.Time
	// from is where a past window starts. What comes before it is only folded.
	from time.Time
	// sparse prints a plain line only when something happened, and once a minute. shown is the last printed.
	sparse bool
	shown  *view.Snapshot
}

func (o *outputFlags) open(command *cobra.Command) (*display, error) {
	colors, err := themes.Lookup(o.theme)
	if err != nil {
		return nil, fmt.Errorf("--theme: %w", err)
	}
	screen := !o.json && isTerminal(os.Stdout)
	return &display{outputFlags: *o, out: command.OutOrStdout(), screen: screen, colors: colors}, nil
}

// follow shows a feed until ctx ends, the user quits, or the output fails.
func (d *display) follow(ctx context.Context, o ui.Options) error {
	if d.screen {
		o.Theme, o.ASCII = d.colors, d.ascii
		return ui.Run(ctx, o)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case s := <-o.Feed.Snapshots():
			if err := d.print(s); err != nil {
				return err
			}
		}
	}
}

// print shows one snapshot without a screen.
func (d *display) print(s *view.Snapshot) error {
	if !d.json {
		if d.sparse && d.shown != nil && uneventful(d.shown, s) {
			return nil
		}
		d.shown = s
		return d.lines.Print(d.out, s)
	}
	if s.Time.Sub(d.printed) < d.every {
		return nil
	}
	d.printed = s.Time
	return json.NewEncoder(d.out).Encode(s)
}

func uneventful(before, now *view.Snapshot) bool {
	return now.State == before.State && now.AllClear == before.AllClear && now.Time.Sub(before.Time) < time.Minute && slices.Equal(now.Log, before.Log)
}

// printAll shows the whole of a run that each goes through, without a screen.
func (d *display) printAll(each func(visit func(*view.Snapshot) error) error) error {
	// Each snapshot is printed once the next is known, because the last one is printed differently.
	var held *view.Snapshot
	err := each(func(s *view.Snapshot) error {
		previous := held
		if held = s; previous == nil || previous.Time.Before(d.from) {
			return nil
		}
		return d.print(previous)
	})
	if err == nil {
		return d.finish(held)
	}
	if held != nil && !held.Time.Before(d.from) {
		_ = d.print(held) // the first error is the one to tell
	}
	return err
}

// finish ends the output with a run's last snapshot, which print has not had.
func (d *display) finish(last *view.Snapshot) error {
	if d.json {
		return json.NewEncoder(d.out).Encode(last)
	}
	if !d.screen {
		if err := d.lines.Print(d.out, last); err != nil {
			return err
		}
		fmt.Fprintln(d.out)
	}
	return plain.Summary(d.out, last)
}

// quitting drops the errors that are only ways of leaving a dashboard: Ctrl-C, or a reader such as head
// that has had enough.
func quitting(err error) error {
	if errors.Is(err, ui.ErrInterrupted) || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
