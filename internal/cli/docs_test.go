package cli

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/drill"
	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/internal/traffic/fleet"
)

// manual returns every page by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, err := fs.Glob(os.DirFS(testkit.Root()), "docs/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatal("no pages:", err)
	}
	pages := map[string]string{}
	for _, name := range append(paths, "README.md") {
		pages[name] = testkit.Doc(t, name)
	}
	return pages
}

var (
	commandLine = regexp.MustCompile("(?m)(?:^[ $#]*|`)stormwatch (\\w(?:'[^']*'|[^'`|&>#\\n])*)")
	argument    = regexp.MustCompile(`'[^']*'|\S+`)
)

func TestEveryExampleCommandParses(t *testing.T) {
	texts := manual(t)
	texts["deploy/fleet.yaml"] = testkit.Doc(t, "deploy/fleet.yaml")
	for _, command := range append(rootCommand().Commands(), rootCommand()) {
		if texts[command.Name()+" --help"] = command.Example; !commandLine.MatchString(command.Example) {
			t.Errorf("%s has no example", command.Name())
		}
	}
	for where, text := range texts {
		for _, line := range commandLine.FindAllStringSubmatch(text, -1) {
			words := argument.FindAllString(line[1], -1)
			for i := range words {
				words[i] = strings.Trim(words[i], "'")
			}
			root := rootCommand()
			root.InitDefaultCompletionCmd()
			command, rest, err := root.Find(words)
			if err == nil {
				command.InitDefaultHelpFlag()
				err = command.ParseFlags(rest)
			}
			if err != nil {
				t.Errorf("%s: stormwatch %s: %v", where, line[1], err)
			}
		}
	}
}

func TestTheManualNamesEveryFlagAndNoOther(t *testing.T) {
	flags := map[string]bool{}
	for _, command := range rootCommand().Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) { flags[flag.Name] = flag.Hidden })
	}
	foreign := []string{"help", "version", "snapshot", "clean"}
	for page, text := range manual(t) {
		for _, match := range regexp.MustCompile("[ `]--([a-z][a-z0-9-]*)").FindAllStringSubmatch(text, -1) {
			if _, exists := flags[match[1]]; exists {
				flags[match[1]] = true
			} else if !slices.Contains(foreign, match[1]) {
				t.Errorf("%s: no command has --%s", page, match[1])
			}
		}
	}
	for name, named := range flags {
		if !named {
			t.Errorf("no page names --%s", name)
		}
	}
}

// Each block of YAML starts with a comment that says what kind of file it is.
func TestEveryExampleFileLoads(t *testing.T) {
	t.Setenv("FLAGS_TOKEN", "secret")
	loaders := map[string]func(path string) error{
		"drill": func(path string) error {
			_, err := drill.Load(path)
			return err
		},
		"simulated": func(path string) error {
			_, err := drill.Options{Simulate: true}.Load(path)
			return err
		},
		"protocol": func(path string) error {
			_, err := fleet.LoadProtocol(path)
			return err
		},
		"profile": func(path string) error {
			_, err := policy.LoadProfile(path)
			return err
		},
		"preset": func(path string) error { return collectors.Validate("preset", path) },
		"config": func(path string) error {
			for _, name := range []string{"watch", "check", "wait"} {
				for _, env := range []string{"staging", "production"} {
					command, _, _ := rootCommand().Find([]string{name})
					if _, err := applyConfig(command, nil, path, env); err != nil {
						return err
					}
				}
			}
			return nil
		},
	}
	loaded := map[string]bool{}
	for page, text := range manual(t) {
		for _, block := range regexp.MustCompile("(?s)```yaml\n( *(?:# (\\w+))?.*?)```").FindAllStringSubmatch(text, -1) {
			if load := loaders[block[2]]; load == nil {
				t.Errorf("%s: a block does not start with a comment of one of %v:\n%s", page, slices.Sorted(maps.Keys(loaders)), block[1])
			} else if err := load(testkit.WriteFile(t, "example.yaml", block[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
			loaded[block[2]] = true
		}
	}
	if len(loaded) != len(loaders) {
		t.Errorf("examples were found only for %v", loaded)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := manual(t)
	_, contents, _ := strings.Cut(pages["README.md"], "## Manual\n")
	for page := range pages {
		if page != "README.md" && !strings.Contains(contents, "]("+page+")") {
			t.Errorf("README.md does not list %s", page)
		}
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages := manual(t)
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := page
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			heading := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(link[2], "-", ",?.") + `$`) // an anchor has no commas
			if _, err := os.Stat(filepath.Join(testkit.Root(), target)); err != nil || (link[2] != "" && !heading.MatchString(pages[target])) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}
