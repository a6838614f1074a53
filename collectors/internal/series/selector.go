package series

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	prommodel "github.com/prometheus/common/model"
)

// Selector picks the series that match any of its terms. The empty selector picks none.
type Selector []Term

// Term picks series of one family.
type Term struct {
	Family   string
	Matchers Matchers
	// Minus is set when its series are subtracted.
	Minus bool
	// By lists the labels of a "sum by" around it, and Grouped is set for "sum without" too.
	By      []string
	Grouped bool
}

// Matchers must all accept a series.
type Matchers []Matcher

// Matcher tests one label. With a pattern, Value is its text.
type Matcher struct {
	Label, Value string
	Negative     bool
	Pattern      *regexp.Regexp
}

func (m Matcher) accepts(value string) bool {
	if m.Pattern != nil {
		return m.Pattern.MatchString(value) != m.Negative
	}
	return (value == m.Value) != m.Negative
}

// Accept reports whether l passes every matcher.
func (ms Matchers) Accept(l Labels) bool {
	return !slices.ContainsFunc(ms, func(m Matcher) bool { return !m.accepts(l.Get(m.Label)) })
}

// Tolerate is accept for series that need not carry the labels at all.
func (ms Matchers) Tolerate(l Labels) bool {
	return !slices.ContainsFunc(ms, func(m Matcher) bool {
		value := l.Get(m.Label)
		return value != "" && !m.accepts(value)
	})
}

// Pick returns the matching samples, each once. Those that are subtracted have their sign turned.
func (s Selector) Pick(f Frame) []Sample {
	var picked []Sample
	for i, t := range s {
		if len(t.Matchers) == 0 {
			picked = slices.Grow(picked, len(f[t.Family]))
		}
		for _, each := range f[t.Family] {
			earlier := func(e Term) bool { return e.Family == t.Family && e.Minus == t.Minus && e.Matchers.Accept(each.Labels) }
			if t.Matchers.Accept(each.Labels) && !slices.ContainsFunc(s[:i], earlier) {
				if t.Minus {
					each.Value = -each.Value
				}
				picked = append(picked, each)
			}
		}
	}
	return picked
}

// Any reports whether [Selector.Pick] would return a sample.
func (s Selector) Any(f Frame) bool {
	return slices.ContainsFunc(s, func(t Term) bool {
		return slices.ContainsFunc(f[t.Family], func(each Sample) bool { return t.Matchers.Accept(each.Labels) })
	})
}

// Added returns the terms that are not subtracted.
func (s Selector) Added() Selector {
	return slices.DeleteFunc(slices.Clone(s), func(t Term) bool { return t.Minus })
}

// Subtracted returns the terms that are subtracted.
func (s Selector) Subtracted() Selector {
	return slices.DeleteFunc(slices.Clone(s), func(t Term) bool { return !t.Minus })
}

// Named reports whether one of its families is in the frame, whatever the labels.
func (s Selector) Named(f Frame) bool {
	return slices.ContainsFunc(s, func(t Term) bool {
		_, found := f[t.Family]
		return found
	})
}

func (s Selector) String() string {
	var text strings.Builder
	for i, t := range s {
		if t.Minus {
			text.WriteString(" - ")
		} else if i > 0 {
			text.WriteString(" or ")
		}
		text.WriteString(t.Query(nil))
	}
	return text.String()
}

// Query writes the term as PromQL, narrowed by scope.
func (t Term) Query(scope Matchers) string {
	name, all := t.Family, slices.Concat(t.Matchers, scope)
	if !prommodel.LegacyValidation.IsValidMetricName(name) {
		name, all = "", slices.Insert(all, 0, Matcher{Label: prommodel.MetricNameLabel, Value: name})
	}
	if len(all) == 0 {
		return name
	}
	return name + all.String()
}

func (ms Matchers) String() string {
	parts := make([]string, len(ms))
	for i, m := range ms {
		operator := "="
		switch {
		case m.Pattern != nil && m.Negative:
			operator = "!~"
		case m.Pattern != nil:
			operator = "=~"
		case m.Negative:
			operator = "!="
		}
		parts[i] = QuoteName(m.Label) + operator + strconv.Quote(m.Value)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// QuoteName writes a label's name as PromQL needs it.
func QuoteName(label string) string {
	if prommodel.LegacyValidation.IsValidLabelName(label) {
		return label
	}
	return strconv.Quote(label)
}

// OneOf returns a matcher for any of values.
func OneOf(label string, values []string) Matcher {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	slices.Sort(quoted)
	pattern := strings.Join(slices.Compact(quoted), "|")
	return Matcher{Label: label, Value: pattern, Pattern: regexp.MustCompile("^(?s:" + pattern + ")$")}
}
