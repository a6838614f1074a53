package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/input"
)

const (
	metricsKey      = "metrics"
	environmentsKey = "environments"
)

// commandLineOnly are the flags that are not keys. A file that is passed around must not be able to act.
var commandLineOnly = []string{"allow-actions", "config", "env", "help"}

// neverBlank are the keys that a gate passes more easily without.
var neverBlank = []string{"want", "server-version", "min-clients", "min-streams"}

// sourceKeys each name something to read.
var sourceKeys = []string{metricsKey, "prometheus", "port", "probe", "client-status", "access-log", "stream", "tap"}

// applyConfig sets the flags of command that were not given from a config file. It returns the metrics
// URLs: args, or else the file's.
func applyConfig(command *cobra.Command, args []string, path, env string) (metrics []string, err error) {
	if path == "" {
		if env != "" {
			return nil, errors.New("--env names an environment of a config file: give --config too")
		}
		return args, nil
	}
	root, err := input.LoadYAML(path)
	if err != nil {
		return nil, err
	}
	file := configFile{dir: filepath.Dir(path), flags: configurableFlags(command)}
	file.sourceGiven = len(args) > 0 || slices.ContainsFunc(sourceKeys, command.Flags().Changed)
	settings, err := file.settings(root, env)
	if err != nil {
		return nil, err
	}
	metrics = args
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		flag := command.Flags().Lookup(name)
		switch {
		case name == metricsKey && len(args) == 0:
			metrics, err = file.values(name, settings[name], "stringArray")
		case flag != nil && !flag.Changed:
			err = file.set(command.Flags(), flag, settings[name])
		}
		if err != nil {
			return nil, err
		}
	}
	return metrics, nil
}

// configurableFlags returns the flags of every command that takes a config file, so that one file can
// serve them all.
func configurableFlags(command *cobra.Command) map[string]*pflag.Flag {
	flags := map[string]*pflag.Flag{}
	for _, each := range append(slices.Clone(command.Root().Commands()), command) {
		// plan takes only its sources from a file, and replay has the same.
		if each.Flags().Lookup("config") == nil || each.Name() == "plan" {
			continue
		}
		each.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !slices.Contains(commandLineOnly, flag.Name) {
				flags[flag.Name] = flag
			}
		})
	}
	return flags
}

type configFile struct {
	dir   string
	flags map[string]*pflag.Flag
	// sourceGiven is set when the command line has a source, so that the file need not.
	sourceGiven bool
}

// settings returns the values by flag name, with those of env over the shared ones. It checks the keys of
// every environment, so that a mistake is not first found in the incident that needs it.
func (f configFile) settings(root *input.Node, env string) (map[string]*input.Node, error) {
	settings, err := f.section(root, environmentsKey)
	if err != nil {
		return nil, err
	}
	environments, err := settings[environmentsKey].Entries()
	if err != nil {
		return nil, err
	}
	delete(settings, environmentsKey)
	var names []string
	chosen := env == ""
	for _, entry := range environments {
		own, err := f.section(entry.Value)
		if err != nil {
			return nil, err
		}
		if names = append(names, entry.Name); env != "" && input.Key(entry.Name) == input.Key(env) {
			maps.Copy(settings, own)
			chosen = true
		}
	}
	if !chosen {
		return nil, fmt.Errorf("--env: %w", input.Unknown("environment", env, names))
	}
	hasSource := f.sourceGiven || slices.ContainsFunc(sourceKeys, func(name string) bool { return !settings[name].Empty() })
	if env == "" && len(names) > 0 && !hasSource {
		return nil, root.Errorf("the sources are in environments: choose one with --env (%s)", strings.Join(names, ", "))
	}
	return settings, nil
}

func (f configFile) section(node *input.Node, also ...string) (map[string]*input.Node, error) {
	entries, err := node.Entries()
	if err != nil {
		return nil, err
	}
	names := slices.Concat(slices.Sorted(maps.Keys(f.flags)), also, []string{metricsKey})
	section := map[string]*input.Node{}
	for _, entry := range entries {
		same := func(name string) bool { return input.Key(name) == input.Key(entry.Name) }
		if i := slices.IndexFunc(commandLineOnly, same); i >= 0 {
			return nil, entry.Value.Errorf("a file cannot set %s: give --%s on the command line", entry.Name, commandLineOnly[i])
		}
		i := slices.IndexFunc(names, same)
		if i < 0 {
			for i, name := range names {
				names[i] = keyOf(name)
			}
			return nil, entry.Unknown(names)
		}
		if text, err := entry.Value.Text(); err == nil && text == "" && slices.Contains(neverBlank, names[i]) {
			return nil, entry.Value.Errorf("%s is empty, so stale clients could pass: give it a value, or remove the key", entry.Name)
		}
		section[names[i]] = entry.Value
	}
	return section, nil
}

func keyOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

func (f configFile) set(flags *pflag.FlagSet, flag *pflag.Flag, node *input.Node) error {
	values, err := f.values(flag.Name, node, flag.Value.Type())
	if err != nil {
		return err
	}
	for _, value := range values {
		if err := flags.Set(flag.Name, value); err != nil {
			return node.Errorf("%s: %w", keyOf(flag.Name), cmp.Or(errors.Unwrap(err), err))
		}
	}
	return nil
}

// values returns a key's values as they would be given on the command line. No value leaves the default.
func (f configFile) values(name string, node *input.Node, kind string) ([]string, error) {
	items := node.Items()
	if !strings.HasSuffix(kind, "Array") && !strings.HasSuffix(kind, "Slice") && len(items) > 1 {
		return nil, node.Errorf("%s takes one value, not a list", keyOf(name))
	}
	var values []string
	for _, item := range items {
		if pairs, err := item.Entries(); err == nil && pairSeparator(name) != "" {
			for _, pair := range pairs {
				value, err := pair.Value.Text()
				if err != nil {
					return nil, err
				}
				values = append(values, pair.Name+pairSeparator(name)+value)
			}
			continue
		}
		value, err := flagText(item, keyOf(name), kind)
		if err != nil {
			return nil, err
		}
		value = f.besideFile(name, value)
		if err := collectors.Validate(keyOf(name), value); err != nil {
			return nil, item.Errorf("%s: %w", keyOf(name), err)
		}
		values = append(values, value)
	}
	return values, nil
}

// pairSeparator joins the name and value of a key that may be written as a mapping, which "Name: value"
// without quotes is to YAML. It is empty for other keys.
func pairSeparator(name string) string {
	switch {
	case strings.HasSuffix(name, "header"):
		return ": "
	case name == "beside":
		return "="
	}
	return ""
}

// flagText spells a value as pflag wants it: "yes" is true, and "1,200" is 1200.
func flagText(node *input.Node, key, kind string) (string, error) {
	switch kind {
	case "bool":
		var value bool
		err := node.DecodeKey(key, &value)
		return strconv.FormatBool(value), err
	case "int", "int64":
		var value int64
		err := node.DecodeKey(key, &value)
		return strconv.FormatInt(value, 10), err
	}
	return node.Text()
}

// besideFile makes a relative path start at the config file's folder, so that the file works from anywhere.
func (f configFile) besideFile(name, value string) string {
	prefix, path := "", value
	if listed, isFile := collectors.FileOf(value); isFile {
		prefix, path = "file:", listed
	} else if !f.takesFile(name) && (name != "preset" || !collectors.IsPresetFile(value)) {
		return value
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return prefix + filepath.Join(home, path[1:])
	}
	if path == "" || path == "-" || filepath.IsAbs(path) || f.dir == "." {
		return value
	}
	return prefix + filepath.Join(f.dir, path)
}

// takesFile goes by the word that the flag's help has for its argument.
func (f configFile) takesFile(name string) bool {
	if f.flags[name] == nil {
		return false
	}
	argument, _ := pflag.UnquoteUsage(f.flags[name])
	return strings.EqualFold(argument, "file")
}
