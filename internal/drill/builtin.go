package drill

import (
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/input"
)

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// repair matches a line that differs in the repaired drill: "profile: fixed  # repaired: profile: recommended".
var repair = regexp.MustCompile(`(?m)^( *(?:- )?)(\S.*?) +# repaired: (.*?)\r?$`)

// BuiltinNames lists the built-in drills: the game days, and then those that show a fault.
func BuiltinNames() []string {
	var sound, broken []string
	paths, _ := fs.Glob(builtinFiles, "builtin/*.yaml") // the pattern is valid
	for _, path := range paths {
		name := strings.TrimSuffix(strings.TrimPrefix(path, "builtin/"), ".yaml")
		if text, _ := builtinFiles.ReadFile(path); repair.Match(text) {
			broken = append(broken, name)
		} else {
			sound = append(sound, name)
		}
	}
	return append(sound, broken...)
}

// Builtin returns the file of a built-in drill, with its fault or repaired.
func Builtin(name string, repaired bool) ([]byte, error) {
	names := BuiltinNames()
	i := slices.IndexFunc(names, func(known string) bool { return input.Key(known) == input.Key(name) })
	if i < 0 {
		return nil, input.Unknown("drill", name, names)
	}
	text, err := builtinFiles.ReadFile("builtin/" + names[i] + ".yaml")
	switch {
	case err != nil || !repaired:
		return text, err
	case !repair.Match(text):
		return nil, fmt.Errorf("%s has no fault to repair: leave out --repaired", names[i])
	}
	fixed := strings.Replace(repair.ReplaceAllString(string(text), "$1$3  # broken: $2"), "name: "+names[i], "name: "+names[i]+"-repaired", 1)
	return []byte(fixed), nil
}
