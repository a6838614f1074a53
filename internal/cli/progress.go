package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"stormwatch/model"
)

// progress says how far the reading of a past window has come: on one line of a terminal, or on a new
// line now and then.
type progress struct {
	out      io.Writer
	inPlace  bool
	from, to time.Time
	shown    time.Time
	dirty    bool
}

// newProgress writes to standard error. printing says that standard output is written meanwhile.
func newProgress(command *cobra.Command, printing bool) *progress {
	p := &progress{out: command.ErrOrStderr(), inPlace: isTerminal(os.Stderr)}
	if printing && p.inPlace {
		p.inPlace = false
		if isTerminal(os.Stdout) {
			p.out = io.Discard // the lines themselves show how far it is
		}
	}
	return p
}

func (p *progress) begin(w *window) {
	p.from, p.to, p.shown = w.from.Add(-w.leadIn), w.to, time.Now()
	text := "reading " + model.Plain(w.settings.Target)
	if !w.from.IsZero() {
		text += " from " + utc(w.from)
	}
	if !w.to.IsZero() {
		text += " to " + utc(w.to)
	}
	fmt.Fprintln(p.out, text)
}

func (p *progress) reach(at time.Time) {
	every, format := 2*time.Second, "%s\n"
	if p.inPlace {
		every, format = 100*time.Millisecond, "\r%s"
	}
	if time.Since(p.shown) < every {
		return
	}
	text := "at " + utc(at)
	if !p.from.IsZero() && !p.to.IsZero() {
		text = fmt.Sprintf("%3d%%  %s", int(100*at.Sub(p.from).Seconds()/p.to.Sub(p.from).Seconds()), text)
	}
	fmt.Fprintf(p.out, format, text)
	p.shown, p.dirty = time.Now(), p.inPlace
}

func (p *progress) end() {
	if p.dirty {
		fmt.Fprintf(p.out, "\r%40s\r", "")
	}
}
