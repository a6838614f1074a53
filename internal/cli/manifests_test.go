package cli

import (
	"regexp"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

func TestTheArgumentsOfEveryManifestParse(t *testing.T) {
	for _, name := range []string{"deploy/fleet.yaml", "deploy/watch.yaml"} {
		list := regexp.MustCompile(`args:\s+((?:- \S+\s+)+)`).FindStringSubmatch(testkit.Doc(t, name))
		if list == nil {
			t.Fatalf("%s has no arguments", name)
		}
		command, rest, err := rootCommand().Find(strings.Fields(strings.ReplaceAll(" "+list[1], " - ", " ")))
		if err == nil {
			err = command.ParseFlags(rest)
		}
		if err != nil || len(rest) < 4 {
			t.Errorf("%s: %q: %v", name, rest, err)
		}
	}
}
