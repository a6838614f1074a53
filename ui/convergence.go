package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stormwatch/model"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// drawConvergence says who holds the current version, how long that took, and who is furthest off.
func (d *dashboard) drawConvergence(c canvas) {
	s, clients := d.shown, d.shown.Clients
	inside := c.box(faint, panelTitle("4", "Convergence"), referenceNote(clients, c.width))
	if clients.Total == 0 {
		explain(inside, whyNoClients(s))
		return
	}
	lines := flow(inside.width, statusCounts(clients)...)
	if compared(clients.Tally) > 0 {
		lines = slices.Concat([]line{shareBar(clients.Tally, inside.width, s.AllClear)}, lines, milestones(clients.Reference, inside.width))
	} else if len(clients.Worst) == 0 {
		lines = append(lines, wrap(inside.width, nil, muted, "They share no version. If they should, name it with --version-from.")...)
	}
	if l := clients.Logins; l != nil {
		lines = append(lines, fit(inside.width, gap,
			labelled("logins", model.PerSecond(l.PerSecond)), counted(int(l.Failed), styleIf(l.FailedPerSecond > 0, bad), "failed"), labelled("total", model.Count(l.Total))))
	}
	if clients.Ambiguous != "" {
		lines = append(lines, text(warn, themes.GlyphWarn+" not counted: "+clients.Ambiguous))
	}
	if inside.height-len(lines) > 3 || len(clients.Worst) == 0 || clients.Pending > 0 || compared(clients.Tally) == 0 {
		lines = append(lines, flow(inside.width, transportCounts(clients.Tally)...)...)
	}
	top, rest := inside.splitTop(len(lines))
	top.writeLines(lines)

	if n := len(clients.Cohorts); n > 1 && rest.height >= n+2+min(4, len(clients.Worst)) {
		top, rest = rest.splitTop(n + 2)
		_, top = top.splitTop(1)
		top.writeLines(cohortTable(clients.Cohorts, top.width))
	}
	if spare := rest.height - len(clients.Worst); spare >= 5 && compared(clients.Tally) > 0 {
		top, rest = rest.splitTop(spare)
		d.drawStaleShare(top.part(0, 1, top.width, top.height-1-min(1, len(clients.Worst))))
	}
	rest.writeLines(worstLines(clients.Worst[:min(len(clients.Worst), rest.height)], rest.width))
	if clients.Delivered && compared(clients.Tally) > 0 {
		c.footnote(text(warn, "delivered, not applied"))
	}
}

// compared counts the clients that have a version to be judged by.
func compared(t view.Tally) int { return t.Total - t.Unversioned }

func whyNoClients(s *view.Snapshot) string {
	if why := s.Clients.Ambiguous; why != "" {
		return "Clients cannot be told apart: " + why + "."
	}
	if tap := tapAddress(s); tap != "" {
		return "No client is on the tap. Point them at " + tap
	}
	if !answered(s) {
		return noAnswer
	}
	if n := s.Clients.Logged; n > 0 {
		return "The log names " + model.CountOf(n, "client") + ", but not what they hold. Add --client-version or --probe."
	}
	return "No client reports its version. Add --client-version, --probe or --stream."
}

// referenceNote names the version that clients are compared with, and who set it.
func referenceNote(c view.Clients, width int) line {
	r := c.Reference
	if r == nil {
		return nil
	}
	from := string(r.From)
	if r.From == view.ReferenceWant {
		from = "--want"
	}
	room := width - len("4 Convergence") - 6
	if note := labelled("version", r.Version).and(muted, " from "+from); note.width() <= room {
		return note
	}
	// Long versions, such as UUIDs and timestamps, differ at their ends.
	version, tail := r.Version, " from "+from
	if over := ansi.StringWidth(version) + len(tail) - room; over > 0 {
		version = ansi.TruncateLeft(version, over+1, "…")
	}
	return text(normal, version).and(muted, tail)
}

// shareBar draws the statuses in proportion. One client is enough for a status to take a column.
func shareBar(t view.Tally, width int, allClear bool) line {
	percent := fmt.Sprintf(" %6s", model.Percent(t.Converged, compared(t)))
	if t.Unknown == compared(t) {
		percent = " unknown"
	}
	width = max(4, width-len(percent))
	parts := []struct {
		clients int
		span
	}{{t.Converged, span{"■", accent}}, {t.Behind, span{"□", warn}}, {t.Diverged, span{themes.GlyphBad, bad}}, {t.Unknown, span{"·", muted}}}
	if allClear {
		parts[0].style = good
	}
	columns, used, widest := make([]int, len(parts)), 0, 0
	for i, p := range parts {
		columns[i] = max(min(1, p.clients), p.clients*width/compared(t))
		if used += columns[i]; columns[i] > columns[widest] {
			widest = i
		}
	}
	columns[widest] += width - used
	var bar line
	for i, p := range parts {
		bar = bar.and(p.style, strings.Repeat(p.text, max(0, columns[i])))
	}
	return bar.and(bold, percent)
}

// counted is a count with its name, or no line at all when there are none.
func counted(n int, in style, name string) line {
	if n == 0 {
		return nil
	}
	return line{{model.Count(n), in}, {" " + name, muted}}
}

func statusCounts(c view.Clients) []line {
	if compared(c.Tally) == 0 {
		return []line{text(normal, model.CountOf(c.Total, "client")), counted(c.Left, normal, "left"), counted(c.Retired, normal, "retired")}
	}
	return []line{
		{{model.Count(c.Converged), normal}, {" of " + model.Count(compared(c.Tally)), muted}},
		counted(c.Behind, warn, "behind"), counted(c.Diverged, bad, "diverged"),
		counted(c.Unknown, normal, "unknown"), counted(c.Unversioned, normal, "unversioned"),
		counted(c.Left, normal, "left"), counted(c.Retired, normal, "retired"),
	}
}

func transportCounts(t view.Tally) []line {
	return []line{
		counted(t.Streaming, normal, "streaming"), counted(t.Polling, warn, "polling"),
		counted(t.Waiting, warn, "waiting"), counted(t.Pending, warn, "pending"), counted(t.Gone, bad, "gone"),
	}
}

func milestones(r *view.Reference, width int) []line {
	if r == nil || r.Since.IsZero() {
		return nil
	}
	var parts, tight []line
	for _, m := range r.Milestones {
		share, took := fmt.Sprintf("%d%%", m.Percent), cmp.Or(elapsed(m.After), absent)
		parts, tight = append(parts, labelled(share+" in", took)), append(tight, text(muted, share+":").and(normal, took))
	}
	for _, l := range []line{fit(unbounded, gap, parts...), fit(unbounded, " ", tight...)} {
		if l.width() <= width {
			return []line{l}
		}
	}
	return flow(width, parts...)
}

func cohortTable(cohorts []view.Cohort, width int) []line {
	t := table{columns: []column{
		{name: "cohort"}, {name: "clients", right: true}, {name: "converged", right: true},
		{name: "streaming", right: true, spare: 1}, {name: "polling", right: true, spare: 3},
		{name: "waiting", right: true, spare: 4}, {name: "gone", right: true, spare: 2},
	}}
	for _, c := range cohorts {
		t.rows = append(t.rows, []span{
			{c.Name, normal}, {model.Count(c.Total + c.Logged), normal}, {model.Percent(c.Converged, compared(c.Tally)), styleIf(c.Converged < compared(c.Tally), warn)},
			{model.Count(c.Streaming), normal}, {model.Count(c.Polling), styleIf(c.Polling > 0, warn)},
			{model.Count(c.Waiting), styleIf(c.Waiting > 0, warn)}, {model.Count(c.Gone), styleIf(c.Gone > 0, bad)},
		})
	}
	return t.lines(width)
}

func styleIf(condition bool, in style) style {
	if condition {
		return in
	}
	return normal
}

func worstLines(worst []view.Client, width int) []line {
	t := table{columns: []column{{}, {}, {right: true, spare: 1}, {spare: 2}, {spare: 3}}}
	if slices.ContainsFunc(worst, func(c view.Client) bool { return c.Pending > 0 || c.Status == view.Unversioned }) {
		t.columns[1].spare, t.columns[2].spare, t.columns[3].spare = 1, 2, 0 // there the transport says more than the status
	}
	for _, c := range worst {
		t.rows = append(t.rows, []span{{c.ID, normal}, statusSpan(c.Status), behindSpan(c), transportSpan(c), {c.LastError, muted}})
	}
	return t.lines(width)[1:]
}

// drawStaleShare charts the share of clients that are not converged, over the time window.
func (d *dashboard) drawStaleShare(c canvas) {
	labels, plot := c.splitLeft(gutter)
	stale := d.timeline(plot.width).series(staleShare)
	top, _ := highest(stale)
	top = roundTop(top)
	bars(plot, stale, top, warn)
	labels.writeRight(0, text(muted, brief(top)+"% "))
	labels.writeRight(c.height-1, text(muted, "stale "))
}

func staleShare(p view.Point) float64 { return 100 - 100*p.Converged }
