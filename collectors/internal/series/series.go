// Package series holds labelled samples, and the selectors that pick them.
package series

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Label is one name and value of a series.
type Label struct{ Name, Value string }

// Labels are sorted by name, and none has an empty value.
type Labels []Label

// SortLabels puts l in order, and drops the empty ones.
func SortLabels(l Labels) Labels {
	l = slices.DeleteFunc(l, func(each Label) bool { return each.Value == "" })
	slices.SortFunc(l, func(a, b Label) int { return cmp.Compare(a.Name, b.Name) })
	return l
}

// Get returns a label's value, which is empty when it is missing.
func (l Labels) Get(name string) string {
	for _, each := range l {
		if each.Name == name {
			return each.Value
		}
	}
	return ""
}

// Includes reports whether l has every label of part.
func (l Labels) Includes(part Labels) bool {
	return !slices.ContainsFunc(part, func(each Label) bool { return l.Get(each.Name) != each.Value })
}

func (l Labels) String() string {
	if len(l) == 0 {
		return ""
	}
	text := []byte{'{'}
	for _, each := range l {
		text = append(strconv.AppendQuote(append(append(text, each.Name...), '='), each.Value), ',')
	}
	text[len(text)-1] = '}'
	return string(text)
}

// Sample is the value of one series at one moment.
type Sample struct {
	Name   string
	Labels Labels
	// Value is NaN for a status page's value that is not a number.
	Value float64
	// Text is the value as a page wrote it.
	Text string
	// Key, if set, saves [Sample.Series] its work.
	Key string
}

// Series returns the name with the labels.
func (s Sample) Series() string {
	if s.Key != "" {
		return s.Key
	}
	return s.Name + s.Labels.String()
}

// Finite is false for NaN and the infinities.
func (s Sample) Finite() bool { return !math.IsNaN(s.Value) && !math.IsInf(s.Value, 0) }

// Version spells a number one way however it was written, and keeps every digit of a long integer, which
// a float would round to its neighbour.
func (s Sample) Version() string {
	_, err := strconv.ParseFloat(s.Text, 64)
	switch {
	case err != nil && s.Text != "", len(s.Text) > 15 && strings.Trim(s.Text, "0123456789") == "":
		return s.Text
	case !s.Finite():
		return ""
	}
	return strconv.FormatFloat(s.Value, 'f', -1, 64)
}

// TextSample is a value of a status page.
func TextSample(name, text string) Sample {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		value = math.NaN()
	}
	return Sample{Name: name, Value: value, Text: text}
}

// Frame is what one instance exported at one moment, by family. A family that is there without a wanted
// series has an empty entry.
type Frame map[string][]Sample

// Add appends a sample to its family.
func (f Frame) Add(s Sample) { f[s.Name] = append(f[s.Name], s) }
