package ui

import (
	"fmt"

	tea "github.com/charmbracelet/bubbletea"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// outcome is what came of an action, a mark or a save.
type outcome span

// refusal says why an action of some kind cannot be taken, or "" when it can.
func (d *dashboard) refusal(kind observe.ActionKind) string {
	switch {
	case d.Player != nil:
		return "a replay cannot be acted on"
	case d.Actor == nil && d.shown.Drill != nil:
		return "only the drill acts while it runs"
	case d.Actor == nil:
		return "read-only: start with --allow-actions to act"
	}
	if _, _, ok := d.Actor.Target(kind); !ok || kind == observe.ActionProfile && len(d.Actor.Profiles()) == 0 {
		return "nothing here takes the action " + string(kind)
	}
	return ""
}

func (d *dashboard) can(kind observe.ActionKind) bool { return d.refusal(kind) == "" }

// begin takes an action that harms nobody at once, and asks first about any other.
func (d *dashboard) begin(kind observe.ActionKind) tea.Cmd {
	if kind == observe.ActionPublish || kind == observe.ActionHeal {
		return d.act(observe.Action{Kind: kind})
	}
	d.dialog = newDialog(kind, d.Actor, d.latest)
	return nil
}

func (d *dashboard) act(a observe.Action) tea.Cmd {
	d.notice = notice{text(muted, a.String()+"…"), d.notice.number + 1}
	actor, ctx := d.Actor, d.ctx
	return func() tea.Msg {
		affected, err := actor.Act(ctx, a)
		if err != nil {
			return outcome{fmt.Sprintf("%s failed: %v", a.Kind, err), bad}
		}
		switch a.Kind {
		case observe.ActionPublish:
			return outcome{"published a new version", normal}
		case observe.ActionHeal:
			return outcome{"lifted every fault", normal}
		case observe.ActionProfile:
			return outcome{fmt.Sprintf("switched %s to %s; drop them to see the difference", model.CountOf(affected, "client"), a.Profile), normal}
		default:
			return outcome{fmt.Sprintf("%s hit %s", a, model.CountOf(affected, "stream")), styleIf(affected == 0, warn)}
		}
	}
}

func (d *dashboard) mark(label string) tea.Cmd {
	if d.marks++; label == "" {
		label = fmt.Sprintf("mark %d", d.marks)
	}
	mark := d.Mark
	return func() tea.Msg {
		mark(label)
		return outcome{"marked: " + label, normal}
	}
}

func (d *dashboard) whyNoAccept() string {
	switch streams := d.latest.Streams; {
	case d.AcceptLevel == nil:
		return "a level cannot be accepted here"
	case d.frozen:
		return "the view is frozen: press f to see the level first"
	case streams.Active == nil || streams.Partial:
		return "the number of streams is not known in full"
	}
	return ""
}

func (d *dashboard) acceptLevel() tea.Cmd {
	accept, level := d.AcceptLevel, model.CountOf(*d.latest.Streams.Active, "stream")
	return func() tea.Msg {
		accept()
		return outcome{"accepted " + level + " as normal", normal}
	}
}

func (d *dashboard) save() tea.Cmd {
	d.notice = notice{text(muted, "saving…"), d.notice.number + 1}
	save := d.Save
	return func() tea.Msg {
		path, err := save()
		if err != nil {
			return outcome{"not saved: " + err.Error(), bad}
		}
		return outcome{"saved " + path, normal}
	}
}
