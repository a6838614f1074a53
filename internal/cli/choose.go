package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"stormwatch/collectors"
	"stormwatch/model"
	"stormwatch/ui"
)

var errNotChosen = errors.New("no known server was found, and a guess is never watched unasked: run one of the commands above")

// watchChoice lets the user choose a candidate, and watches it. typed is the command line, without what a config file adds.
func (w *watch) watchChoice(command *cobra.Command, args []string, config collectors.Config, typed invocation, found collectors.Found) error {
	ctx, cancel := w.duration.bound(command.Context())
	defer cancel()
	chosen, err := w.choose(ctx, command, config, typed, found)
	if chosen == nil {
		return quitting(err)
	}
	for _, flag := range chosen.Flags {
		err = cmp.Or(err, command.Flags().Set(flag.Name, flag.Value))
	}
	if err == nil {
		config, err = w.sources.resolve(command, args)
	}
	if err == nil {
		_, err = w.watch(command, config)
	}
	return err
}

// choose returns nil when the user has chosen nothing, or cannot.
func (w *watch) choose(ctx context.Context, command *cobra.Command, config collectors.Config, typed invocation, found collectors.Found) (*collectors.Candidate, error) {
	d, err := w.live.open(command)
	if err != nil {
		return nil, err
	}
	if !d.screen {
		out := d.out
		if d.json {
			out = command.ErrOrStderr()
		}
		printCandidates(out, found, typed, config.Match)
		return nil, errNotChosen
	}
	whole, saved := invocationOf(command, config.Metrics), ""
	o := ui.PickerOptions{
		Source: w.reference.settings(config).Target, Step: found.Step, Latest: found.Latest, Theme: d.colors, ASCII: d.ascii,
		Save: func(i int) (path string, err error) {
			if path, err = saveConfig(whole, found.Candidates[i], config.Match); err == nil {
				saved = path
			}
			return path, err
		},
	}
	for _, c := range found.Candidates {
		o.Choices = append(o.Choices, ui.Choice{Job: c.Job, Gauge: c.Gauge, Why: whyLikely(c), History: c.History, Command: typed.commandFor(c, config.Match)})
	}
	i, chosen, err := ui.Pick(ctx, o)
	// These lines stay in the scrollback.
	if !chosen {
		printCandidates(d.out, found, typed, config.Match)
	} else {
		fmt.Fprintf(d.out, "To watch this again:\n%s\n", o.Choices[i].Command)
	}
	if saved != "" {
		fmt.Fprintf(d.out, "To watch what you saved:\nstormwatch watch --config %s\n", saved)
	}
	if !chosen {
		return nil, err
	}
	return &found.Candidates[i], nil
}

// saveConfig writes a candidate to a new config file in the current folder, and returns its name.
func saveConfig(in invocation, c collectors.Candidate, match string) (path string, err error) {
	text, err := configText(in, c, match)
	for n := 1; err == nil; n++ {
		if path = "stormwatch.yaml"; n > 1 {
			path = fmt.Sprintf("stormwatch-%d.yaml", n)
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = file.Write(text)
		return path, errors.Join(err, file.Close())
	}
	return "", err
}

func configText(in invocation, c collectors.Candidate, match string) ([]byte, error) {
	var keys []string
	values := map[string][]string{}
	add := func(key, value string) {
		if values[key] == nil {
			keys = append(keys, key)
		}
		values[key] = append(values[key], value)
	}
	for _, address := range in.metrics {
		add(metricsKey, address)
	}
	for _, flag := range in.with(c, match) {
		if !slices.Contains(commandLineOnly, flag.Name) {
			add(keyOf(flag.Name), flag.Value)
		}
	}
	var text []byte
	for _, note := range in.leftOut {
		text = fmt.Appendf(text, "# %s\n", model.Plain(note))
	}
	for _, key := range keys {
		var value any = values[key]
		if len(values[key]) == 1 {
			value = values[key][0]
		}
		entry, err := yaml.Marshal(map[string]any{key: value})
		if err != nil {
			return nil, err
		}
		text = append(text, entry...)
	}
	return text, nil
}
