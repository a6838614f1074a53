package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/run/auditor"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// columns returns the width of a terminal, or 100 for anything else.
func columns(file *os.File) int {
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width >= 50 {
		return width
	}
	return 100
}

// auditProgress keeps one line up to date on a terminal, and elsewhere prints one every ten seconds.
type auditProgress struct {
	mu       sync.Mutex
	out      io.Writer
	total    time.Duration
	terminal bool
}

func newAuditProgress(out io.Writer, total time.Duration) *auditProgress {
	return &auditProgress{out: out, total: total, terminal: isTerminal(os.Stderr)}
}

const eraseLine = "\r\x1b[K"

// say takes the place of the line of progress. An empty text only erases it.
func (p *auditProgress) say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal {
		fmt.Fprint(p.out, eraseLine)
	}
	if line, _, _ := strings.Cut(text, "\n"); line != "" {
		fmt.Fprintln(p.out, model.Plain(line))
	}
}

func (p *auditProgress) show(now auditor.Progress) {
	line := fmt.Sprintf("%3.0f of %.0f s, %d of %d trials done", min(now.Elapsed, p.total).Seconds(), p.total.Seconds(), now.Done, now.Tasks)
	separator := ": "
	for _, situation := range now.Playing {
		if longer := line + separator + string(situation); len(longer) < columns(os.Stderr) {
			line, separator = longer, ", "
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.terminal {
		fmt.Fprint(p.out, eraseLine, line)
	} else if now.Elapsed%(10*time.Second) == 0 {
		fmt.Fprintln(p.out, line)
	}
}

func printAudit(out io.Writer, result *audit.Result, only []string) {
	width := min(columns(os.Stdout), 120)
	// hang prints text beside a label, and its further lines under its first.
	hang := func(label, text string) {
		wrapped := wordwrap.WrapString(text, uint(width-len(label)-1))
		fmt.Fprintln(out, label+strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", len(label))))
	}
	row := func(name, outcome, measured string) { hang(fmt.Sprintf("%-17s%-14s", name, outcome), measured) }
	row("check", "outcome", "measured")
	counts, waived := map[observe.Result]int{}, 0
	for _, c := range result.Checks {
		outcome := string(c.Outcome)
		if c.Outcome == observe.Fail {
			outcome = "FAIL"
		}
		if c.Waived {
			outcome = map[observe.Result]string{observe.Fail: "FAIL, waived", observe.Inconclusive: "waived"}[c.Outcome]
			waived++
		} else {
			counts[c.Outcome]++
		}
		row(c.Name, outcome, c.Measured)
	}
	for _, note := range result.Notes {
		row(note.Name, "-", note.Measured)
	}
	for _, c := range result.Checks {
		if c.Outcome == observe.Fail {
			fmt.Fprintf(out, "\n%s\n", c.Name)
			hang("  effect  ", c.AtScale)
			hang("  fix     ", c.Change)
		}
	}
	fmt.Fprintf(out, "\n%s: %d passed, %d failed, %d not learned", strings.ToUpper(string(result.Outcome)),
		counts[observe.Pass], counts[observe.Fail], counts[observe.Inconclusive])
	if waived > 0 {
		fmt.Fprintf(out, ", %d waived", waived)
	}
	fmt.Fprintln(out)
	switch {
	case len(result.Checks) == 0:
		hang("", "Nothing was tested: this client has no use for "+strings.Join(only, " or ")+".")
	case len(only) > 0:
		hang("", "The other checks were not run, because of --only.")
	}
	if counts[observe.Inconclusive] > 0 {
		hang("", "To learn more, raise --time. To accept a check as it is, use --waive.")
	}
}
