package ui

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden frames")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("frames differ from %s; if that is meant, run go test ./ui -update\n%s", path, got)
	}
}

func TestOverviewFrames(t *testing.T) {
	for name, scene := range scenes {
		t.Run(name, func(t *testing.T) {
			var frames strings.Builder
			for _, size := range [][2]int{{30, 8}, {80, 24}, {160, 48}} {
				fmt.Fprintf(&frames, "=== %dx%d\n%s\n", size[0], size[1], newSession(t, scene(), size[0], size[1]).screen())
			}
			golden(t, name, frames.String())
		})
	}
}

func TestPageFrames(t *testing.T) {
	var frames strings.Builder
	for _, p := range []struct{ scene, keys string }{
		{"recovering", "1"}, {"recovering", "2"}, {"storm", "3"}, {"recovering", "4"},
		{"recovering", "c down down"}, {"recovering", "c enter"}, {"patchy", "i"}, {"stuck", "w"}, {"steady", "e"},
		{"verdict", "v"}, {"steady", "?"}, {"steady", "d left"}, {"steady", "o"}, {"steady", "r right"},
		{"broken-down", "5"}, {"broken-down", "tab"}, {"overload", "w"},
	} {
		for _, size := range [][2]int{{30, 8}, {80, 24}} {
			screen := newSession(t, scenes[p.scene](), size[0], size[1]).keys(p.keys).screen()
			fmt.Fprintf(&frames, "=== %s, keys %s, %dx%d\n%s\n", p.scene, p.keys, size[0], size[1], screen)
		}
	}
	golden(t, "pages", frames.String())
}

func TestASCIIFrame(t *testing.T) {
	s := newSession(t, recoveringScene(), 80, 24)
	s.ASCII = true
	golden(t, "ascii", s.screen()+"\n")
}
