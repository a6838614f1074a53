package testkit

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const contractFile = "testdata/contract.txt"

// Pinned returns the names of one kind, such as "flag", that programs may rely on.
func Pinned(tb testing.TB, kind string) (names []string) {
	tb.Helper()
	for line := range strings.Lines(Doc(tb, contractFile)) {
		if name, found := strings.CutPrefix(strings.TrimSpace(line), kind+" "); found {
			names = append(names, name)
		}
	}
	return names
}

// HoldsContract fails when a pinned name is missing from names, and when one of names is not pinned.
// STORMWATCH_PIN=1 pins the new ones. Nothing unpins one.
func HoldsContract(tb testing.TB, kind string, names []string) {
	tb.Helper()
	pinned := Pinned(tb, kind)
	for _, name := range pinned {
		if !slices.Contains(names, name) {
			tb.Errorf("%s %s is gone, and programs rely on it", kind, name)
		}
	}
	var added []string
	for _, name := range names {
		if !slices.Contains(pinned, name) {
			added = append(added, kind+" "+name+"\n")
		}
	}
	if len(added) == 0 {
		return
	}
	if os.Getenv("STORMWATCH_PIN") == "" {
		tb.Fatalf("not in %s; if these are to be kept for good, run again with STORMWATCH_PIN=1:\n%s", contractFile, strings.Join(added, ""))
	}
	lines := slices.AppendSeq(added, strings.Lines(Doc(tb, contractFile)))
	slices.Sort(lines)
	if err := os.WriteFile(filepath.Join(Root(), contractFile), []byte(strings.Join(slices.Compact(lines), "")), 0o600); err != nil {
		tb.Fatal(err)
	}
}

// JSONFields lists the path of every field that a type has in JSON.
func JSONFields[T any](prefix string) []string { return jsonFields(prefix, reflect.TypeFor[T]()) }

func jsonFields(prefix string, t reflect.Type) (paths []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return jsonFields(prefix, t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case field.Anonymous && name == "":
				paths = append(paths, jsonFields(prefix, field.Type)...)
			case name != "" && name != "-":
				paths = append(append(paths, prefix+"."+name), jsonFields(prefix+"."+name, field.Type)...)
			}
		}
	}
	return paths
}
