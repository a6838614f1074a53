package ui

import (
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"stormwatch/model/observe"
)

// binding is one row of the key table, from which the keys, the footer and the help all come.
type binding struct {
	group string
	// keys are Bubble Tea's names for them, and label is how they are shown.
	keys  []string
	label string
	// hint is the word in the footer, and help the line in the help.
	hint, help string
	// refusal says why the key does nothing in this run, or "" when it works. It may be nil.
	refusal func(*dashboard) string
	// on is the only page that the key works on. The zero value means every page.
	on page
	do func(d *dashboard, key string) tea.Cmd
}

func keyTable() []binding {
	return slices.Concat(actionKeys(), pageKeys(), viewKeys(), moveKeys(), replayKeys())
}

func actionKeys() []binding {
	act := func(key, hint, help string, kind observe.ActionKind) binding {
		return binding{
			group: "Act", keys: []string{key}, label: key, hint: hint, help: help,
			refusal: func(d *dashboard) string { return d.refusal(kind) },
			do:      func(d *dashboard, _ string) tea.Cmd { return d.begin(kind) },
		}
	}
	return []binding{
		act("d", "drop", "drop streams", observe.ActionDrop),
		act("p", "publish", "publish a new version", observe.ActionPublish),
		act("o", "outage", "start an outage", observe.ActionOutage),
		act("b", "blackhole", "blackhole streams", observe.ActionBlackhole),
		act("x", "lift", "lift every fault", observe.ActionHeal),
		act("r", "profile", "switch the fleet's profile", observe.ActionProfile),
	}
}

// just adapts what a key does when it needs no command.
func just(do func(d *dashboard, key string)) func(*dashboard, string) tea.Cmd {
	return func(d *dashboard, key string) tea.Cmd {
		do(d, key)
		return nil
	}
}

func unless(works func(*dashboard) bool, why string) func(*dashboard) string {
	return func(d *dashboard) string {
		if works(d) {
			return ""
		}
		return why
	}
}

func pageKeys() []binding {
	show := func(key, hint, help string, p page) binding {
		return binding{group: "Show", keys: []string{key}, label: key, hint: hint, help: help, do: just(func(d *dashboard, _ string) { d.open(p) })}
	}
	drill := show("v", "drill", "drill steps and verdict", drillPage)
	drill.refusal = unless(func(d *dashboard) bool { return d.shown.Drill != nil || d.shown.Verdict != nil }, "no drill is running")
	return []binding{
		{
			group: "Show", keys: []string{"1", "2", "3", "4"}, label: "1-4", hint: "zoom", help: "zoom a panel",
			do: just(func(d *dashboard, key string) { d.open(streamsPage + page(key[0]-'1')) }),
		},
		show("5", "beside", "--beside charts", besidePage),
		{group: "Show", keys: []string{"tab"}, label: "tab", hint: "breakdown", help: "breakdown; its next label", do: just(func(d *dashboard, _ string) {
			d.nextBreakdown()
		})},
		show("c", "clients", "clients", clientsPage),
		show("i", "instances", "instances and sources", instancesPage),
		show("w", "why", "why: findings and fixes", findingsPage),
		show("e", "events", "event log", eventsPage),
		drill,
		show("?", "help", "help", helpPage),
		{group: "Show", keys: []string{"esc"}, label: "esc", hint: "back", help: "go back", do: just(func(d *dashboard, _ string) { d.back() })},
		{group: "Show", keys: []string{"q"}, label: "q", hint: "quit", help: "quit", do: func(*dashboard, string) tea.Cmd { return tea.Quit }},
	}
}

func viewKeys() []binding {
	markable := unless(func(d *dashboard) bool { return d.Mark != nil }, "marks cannot be made here")
	return inGroup("View", []binding{
		{keys: []string{"f"}, label: "f", hint: "freeze", help: "freeze the view", do: just(func(d *dashboard, _ string) { d.toggleFreeze() })},
		{keys: []string{"+", "=", "-"}, label: "+ -", hint: "window", help: "longer, shorter window", do: func(d *dashboard, key string) tea.Cmd {
			return d.stepWindow(sign(key != "-"))
		}},
		{keys: []string{"0"}, label: "0", help: "window follows the storm", do: just(func(d *dashboard, _ string) { d.window = 0 })},
		{keys: []string{"m"}, label: "m", hint: "mark", help: "mark this moment", refusal: markable, do: func(d *dashboard, _ string) tea.Cmd {
			return d.mark("")
		}},
		{keys: []string{"M"}, label: "M", help: "mark it with a label", refusal: markable, do: just(func(d *dashboard, _ string) { d.askForMark() })},
		{
			keys: []string{"A"}, label: "A", hint: "accept level", help: "accept the level as normal",
			refusal: (*dashboard).whyNoAccept, do: func(d *dashboard, _ string) tea.Cmd { return d.acceptLevel() },
		},
		{
			keys: []string{"s"}, label: "s", hint: "save", help: "save a recording",
			refusal: unless(func(d *dashboard) bool { return d.Save != nil }, "there is nothing to save here"),
			do:      func(d *dashboard, _ string) tea.Cmd { return d.save() },
		},
		{keys: []string{"t"}, label: "t", hint: "theme", help: "next theme", do: func(d *dashboard, _ string) tea.Cmd { return d.nextTheme() }},
	})
}

func moveKeys() []binding {
	return inGroup("Tables", []binding{
		{keys: []string{"up", "down", "k", "j"}, label: "↑ ↓", hint: "move", help: "move a row; also k j", do: just(func(d *dashboard, key string) {
			d.move(sign(key == "down" || key == "j"))
		})},
		{keys: []string{"pgup", "pgdown"}, label: "pgup pgdn", help: "move a page", do: just(func(d *dashboard, key string) {
			d.move(sign(key == "pgdown") * max(1, d.pageRows()-1))
		})},
		{keys: []string{"home", "end", "g", "G"}, label: "home end", help: "first, last row; also g G", do: just(func(d *dashboard, key string) {
			d.move(sign(key == "end" || key == "G") * toEnd)
		})},
		{keys: []string{"/"}, label: "/", hint: "filter", help: "filter the clients", do: just(func(d *dashboard, _ string) { d.askForFilter() })},
		{keys: []string{"left", "right"}, label: "← →", hint: "sort", help: "sort by another column", on: clientsPage, do: just(func(d *dashboard, key string) {
			d.clients.sortBy(sign(key == "right"))
		})},
		{keys: []string{"R"}, label: "R", hint: "reverse", help: "reverse the order", on: clientsPage, do: just(func(d *dashboard, _ string) {
			d.clients.reverse()
		})},
		{keys: []string{"enter"}, label: "enter", hint: "history", help: "a client's history", on: clientsPage, do: just(func(d *dashboard, _ string) {
			d.openClient()
		})},
	})
}

// leastSeek is the step of a seek, unless a long window was picked.
const leastSeek = 10 * time.Second

func replayKeys() []binding {
	play := func(label, hint, help string, keys []string, do func(d *dashboard, key string)) binding {
		return binding{
			group: "Replay", keys: keys, label: label, hint: hint, help: help,
			refusal: unless(func(d *dashboard) bool { return d.Player != nil }, "that key works in a replay"),
			do:      just(do),
		}
	}
	return []binding{
		play("space", "pause", "pause or play", []string{" "}, func(d *dashboard, _ string) { d.Player.TogglePause() }),
		play(".", "step", "step one tick", []string{"."}, func(d *dashboard, _ string) { d.Player.Step() }),
		play("< >", "speed", "slower, faster", []string{"<", ">"}, func(d *dashboard, key string) {
			if key == ">" {
				d.Player.Faster()
			} else {
				d.Player.Slower()
			}
		}),
		play("[ ]", "seek", "back, forward", []string{"[", "]"}, func(d *dashboard, key string) {
			d.Player.Seek(time.Duration(sign(key == "]")) * max(leastSeek, d.window/12))
		}),
		play("n N", "jump", "next, prior storm or mark", []string{"n", "N"}, func(d *dashboard, key string) { d.Player.Jump(key == "n") }),
	}
}

func inGroup(group string, bindings []binding) []binding {
	for i := range bindings {
		bindings[i].group = group
	}
	return bindings
}

func sign(positive bool) int {
	if positive {
		return 1
	}
	return -1
}

func (b binding) refused(d *dashboard) string {
	if b.refusal == nil {
		return ""
	}
	return b.refusal(d)
}

// press handles what the terminal sent. Keys typed in quick succession arrive as one message.
func (d *dashboard) press(msg tea.KeyMsg) tea.Cmd {
	if msg.Paste {
		// Pasted text is never a run of keys: "deploy" would drop and publish.
		if d.prompt != nil {
			d.prompt.insert(string(msg.Runes))
		}
		return nil
	}
	if msg.Type != tea.KeyRunes || msg.Alt {
		return d.pressKey(msg.String())
	}
	var cmds []tea.Cmd
	for _, r := range msg.Runes {
		cmds = append(cmds, d.pressKey(string(r)))
	}
	return tea.Batch(cmds...)
}

func (d *dashboard) pressKey(key string) tea.Cmd {
	d.notice.text = nil
	switch {
	case key == "ctrl+c":
		return tea.Interrupt
	case d.prompt != nil:
		return d.pressInPrompt(key)
	case d.dialog != nil:
		return d.pressInDialog(key)
	}
	for _, b := range d.keys {
		if !slices.Contains(b.keys, key) || b.on != overviewPage && b.on != d.page {
			continue
		}
		if why := b.refused(d); why != "" {
			return d.say(warn, why)
		}
		return b.do(d, key)
	}
	return nil
}
