package collectors

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

type label struct{ name, value string }

// labels are sorted by name, and none has an empty value.
type labels []label

func sortLabels(l labels) labels {
	l = slices.DeleteFunc(l, func(each label) bool { return each.value == "" })
	slices.SortFunc(l, func(a, b label) int { return cmp.Compare(a.name, b.name) })
	return l
}

func (l labels) get(name string) string {
	for _, each := range l {
		if each.name == name {
			return each.value
		}
	}
	return ""
}

func (l labels) includes(part labels) bool {
	return !slices.ContainsFunc(part, func(each label) bool { return l.get(each.name) != each.value })
}

// scraped returns the two labels that Prometheus adds to every series of a target.
func (l labels) scraped() labels {
	return sortLabels(labels{{"instance", l.get("instance")}, {"job", l.get("job")}})
}

func (l labels) String() string {
	if len(l) == 0 {
		return ""
	}
	text := []byte{'{'}
	for _, each := range l {
		text = append(strconv.AppendQuote(append(append(text, each.name...), '='), each.value), ',')
	}
	text[len(text)-1] = '}'
	return string(text)
}

// sample is the value of one series at one moment.
type sample struct {
	name   string
	labels labels
	// value is NaN for a status page's value that is not a number.
	value float64
	// text is the value as a page wrote it.
	text string
}

func (s sample) series() string { return s.name + s.labels.String() }

func (s sample) finite() bool { return !math.IsNaN(s.value) && !math.IsInf(s.value, 0) }

// version spells a number one way however it was written, and keeps every digit of a long integer, which
// a float would round to its neighbour.
func (s sample) version() string {
	_, err := strconv.ParseFloat(s.text, 64)
	switch {
	case err != nil && s.text != "", len(s.text) > 15 && strings.Trim(s.text, "0123456789") == "":
		return s.text
	case !s.finite():
		return ""
	}
	return strconv.FormatFloat(s.value, 'f', -1, 64)
}

func textSample(name, text string) sample {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		value = math.NaN()
	}
	return sample{name: name, value: value, text: text}
}

// frame is what one instance exported at one moment, by family. A family that is there without a wanted
// series has an empty entry.
type frame map[string][]sample

func (f frame) add(s sample) { f[s.name] = append(f[s.name], s) }
