package clients

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
)

// version is an opaque version, interned so that clients compare by pointer. Nil means none.
type version struct {
	text string
	// parts is set for a number or a dotted version. They are exact, because nanosecond timestamps are used as versions.
	parts []*big.Rat
	// order and sighted say when it was first seen anywhere.
	order   int
	sighted timeline.Instant
	// superseded is when the reference moved past it.
	superseded timeline.Instant
	// hash is the one that a server gave for it.
	hash string
	// used marks it during a sweep.
	used bool
}

func (v *version) String() string {
	if v == nil {
		return ""
	}
	return v.text
}

// compare orders numbers and dotted versions part by part, and anything else by first sighting.
func (v *version) compare(other *version) int {
	switch {
	case v == other:
		return 0
	case v == nil:
		return -1
	case other == nil:
		return 1
	case v.parts != nil && other.parts != nil:
		return cmp.Or(slices.CompareFunc(v.parts, other.parts, (*big.Rat).Cmp), cmp.Compare(v.order, other.order))
	}
	return cmp.Compare(v.order, other.order)
}

// ahead reports whether v is known to be newer. The order of sighting is no proof: a stale client can be
// the last to be read.
func (v *version) ahead(of *version) bool {
	return v != nil && v.parts != nil && of.parts != nil && slices.CompareFunc(v.parts, of.parts, (*big.Rat).Cmp) > 0
}

func newer(a, b *version) *version {
	if a.compare(b) >= 0 {
		return a
	}
	return b
}

var (
	// A point after nine digits or a minus sign is a decimal one, as in a time in seconds.
	decimal = regexp.MustCompile(`^(-[0-9]{1,40}|[0-9]{9,40})(\.[0-9]{1,40})?$`)
	dotted  = regexp.MustCompile(`^[vV]?[0-9]{1,40}(\.[0-9]{1,40}){0,7}$`)
)

func partsOf(given string) (parts []*big.Rat) {
	var texts []string
	switch {
	case decimal.MatchString(given):
		texts = []string{given}
	case dotted.MatchString(given):
		texts = strings.Split(strings.TrimLeft(given, "vV"), ".")
	}
	for _, part := range texts {
		number, _ := new(big.Rat).SetString(part)
		parts = append(parts, number)
	}
	return parts
}

// Versions that nobody holds are forgotten once this many newer ones have been seen.
const versionMemory = 1024

type versionTable struct {
	byText    map[string]*version
	sightings int
	swept     int
}

func (t *versionTable) sight(given string, at timeline.Instant) *version {
	if given == "" {
		return nil
	}
	if !utf8.ValidString(given) {
		given = string([]rune(given)) // as a recording will have it
	}
	v := t.byText[given]
	if v == nil {
		t.sightings++
		v = &version{text: text.Plain(given), order: t.sightings, sighted: at, parts: partsOf(given)}
		t.byText[given] = v
	}
	return v
}

// sweep forgets old versions, except those that keep yields.
func (t *versionTable) sweep(keep func(yield func(*version))) {
	if t.sightings-t.swept < versionMemory {
		return
	}
	t.swept = t.sightings
	keep(func(v *version) {
		if v != nil {
			v.used = true
		}
	})
	for text, v := range t.byText {
		if !v.used && t.sightings-v.order > versionMemory {
			delete(t.byText, text)
		}
		v.used = false
	}
}
