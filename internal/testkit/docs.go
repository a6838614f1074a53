package testkit

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Root is the top of the repository.
func Root() string {
	return root
}

// root is found before any test can change the working directory.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Doc returns a page of the manual, by its path from the top of the repository.
func Doc(tb testing.TB, path string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join(Root(), path))
	if err != nil {
		tb.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

// Tabulated returns the names in the first cells of the tables under a heading, flags aside, in order.
func Tabulated(tb testing.TB, path, heading string) []string {
	tb.Helper()
	_, section, _ := strings.Cut(Doc(tb, path), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed []string
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) > 2 && cells[0] == "" {
			for _, span := range codeSpan.FindAllStringSubmatch(cells[1], -1) {
				if !strings.HasPrefix(span[1], "--") {
					listed = append(listed, span[1])
				}
			}
		}
	}
	slices.Sort(listed)
	return slices.Compact(listed)
}

// Tabulates checks that those are exactly these names.
func Tabulates(tb testing.TB, path, heading string, names []string) {
	tb.Helper()
	if listed, names := Tabulated(tb, path, heading), slices.Sorted(slices.Values(names)); !slices.Equal(listed, names) {
		tb.Errorf("%s, under %q, lists\n%v\nand the code has\n%v", path, heading, listed, names)
	}
}

// YAMLKeys lists the keys of a struct type.
func YAMLKeys[T any]() (keys []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		if key := field.Tag.Get("yaml"); key != "" && key != "-" {
			keys = append(keys, key)
		}
	}
	return keys
}
