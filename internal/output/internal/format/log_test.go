package format

import (
	"testing"

	"stormwatch/model/view"
)

func TestNewEntries(t *testing.T) {
	log := func(letters string) (entries []view.LogEntry) {
		for _, letter := range letters {
			entries = append(entries, view.LogEntry{Text: string(letter)})
		}
		return entries
	}
	for _, c := range [][3]string{
		{"", "ab", "ab"}, {"ab", "ab", ""}, {"ab", "abc", "c"}, {"abc", "bcd", "d"}, {"abd", "abcd", "c"}, {"cd", "abcde", "abe"}, {"ab", "", ""},
	} {
		got := ""
		for _, entry := range NewEntries(log(c[0]), log(c[1])) {
			got += entry.Text
		}
		if got != c[2] {
			t.Errorf("from %q to %q: %q is new, want %q", c[0], c[1], got, c[2])
		}
	}
}
