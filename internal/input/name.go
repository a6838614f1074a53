package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Key returns the form in which names compare, so that max_streams, Max-Streams and maxStreams are one.
func Key(name string) string { return separators.Replace(strings.ToLower(name)) }

// Unknown returns the error for a name, of a kind such as "key" or "preset", that is none of valid. It
// offers the nearest valid name, and all of them when they are few.
func Unknown(kind, name string, valid []string) error {
	const few, longest = 16, 60
	name = name[:min(len(name), longest)]
	if len(valid) == 0 {
		return fmt.Errorf("unknown %s %q: there are none to choose from", kind, name)
	}
	distance := func(to string) int { return levenshtein.ComputeDistance(Key(name), Key(to)) }
	nearest := slices.MinFunc(valid, func(a, b string) int { return distance(a) - distance(b) })
	if len(valid) == 1 || len(valid) > few {
		return fmt.Errorf("unknown %s %q: did you mean %s?", kind, name, nearest)
	}
	return fmt.Errorf("unknown %s %q: did you mean %s? (one of %s)", kind, name, nearest, strings.Join(valid, ", "))
}
