package series

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
	prommodel "github.com/prometheus/common/model"
)

// MaxSelectorBytes bounds the text of a selector.
const MaxSelectorBytes = 4096

// Selector picks the series that match any of its terms. The empty selector picks none.
type Selector []Term

// Term picks series of one family.
type Term struct {
	Family   string
	Matchers Matchers
}

// Matchers must all accept a series.
type Matchers []Matcher

// Matcher tests one label. With a pattern, Value is its text.
type Matcher struct {
	Label, Value string
	Negative     bool
	Pattern      *regexp.Regexp
}

// UnmarshalText reads PromQL selectors, alone or joined by "or" or "+". A sum() around them is allowed,
// since that is what happens to them.
func (s *Selector) UnmarshalText(text []byte) error {
	*s = nil
	query := strings.TrimSpace(string(text))
	if query == "" {
		return nil
	}
	if len(query) > MaxSelectorBytes {
		return errors.New("a selector may be 4 KiB at most")
	}
	expr, err := metricsql.Parse(query)
	if err != nil {
		return fmt.Errorf(`%s is not a selector: write it like name{code=~"503|429"}, with quotes around each value and single quotes around it all`, query)
	}
	if err := s.collect(expr); err != nil {
		return fmt.Errorf("%s %w", query, err)
	}
	return nil
}

func (s *Selector) collect(expr metricsql.Expr) error {
	switch e := expr.(type) {
	case *metricsql.MetricExpr:
		if len(e.LabelFilterss) == 0 {
			return s.addTerm(nil)
		}
		for _, filters := range e.LabelFilterss {
			if err := s.addTerm(filters); err != nil {
				return err
			}
		}
		return nil
	case *metricsql.BinaryOpExpr:
		if e.Op == "or" || e.Op == "+" {
			if err := s.collect(e.Left); err != nil {
				return err
			}
			return s.collect(e.Right)
		}
	case *metricsql.AggrFuncExpr:
		if e.Name == "sum" && len(e.Args) == 1 {
			return s.collect(e.Args[0])
		}
	}
	return errors.New(`is an expression: give the raw series, such as name{code="503"}; sums and rates are worked out from them`)
}

func (s *Selector) addTerm(filters []metricsql.LabelFilter) error {
	var t Term
	for _, f := range filters {
		m := Matcher{Label: f.Label, Value: f.Value, Negative: f.IsNegative}
		if f.IsRegexp {
			var err error
			if m.Pattern, err = regexp.Compile("^(?s:" + f.Value + ")$"); err != nil {
				return fmt.Errorf("has a bad pattern for %s: %w", f.Label, err)
			}
		}
		if f.Label != prommodel.MetricNameLabel {
			t.Matchers = append(t.Matchers, m)
		} else if !f.IsRegexp && !f.IsNegative {
			t.Family = f.Value
		}
	}
	if t.Family == "" {
		return errors.New("names no metric: start with its name, and join several with 'or'")
	}
	*s = append(*s, t)
	return nil
}

// bareValue is a matcher whose quotes the shell has taken.
var bareValue = regexp.MustCompile(`(^|,)\s*(\w+)\s*(=~|!~|!=|=)\s*([^",\s~][^",]*?)\s*(,|$)`)

// ParseMatchers reads a list such as job="flags",zone=~"eu.*", with or without braces.
func ParseMatchers(text string) (Matchers, error) {
	list := strings.TrimSpace(text)
	if strings.HasPrefix(list, "{") {
		list = strings.TrimSuffix(list[1:], "}")
	}
	if !strings.ContainsAny(list, `"'`) {
		// Neighbours share a comma, so one pass takes every other matcher.
		for range 2 {
			list = bareValue.ReplaceAllString(list, `$1$2$3"$4"$5`)
		}
	}
	var s Selector
	if err := s.UnmarshalText([]byte("any{" + list + "}")); err != nil || len(s) != 1 {
		return nil, fmt.Errorf(`%s is not a list of label matchers: write it like 'job="flags",zone=~"eu.*"'`, text)
	}
	return s[0].Matchers, nil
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

// Pick returns the matching samples, each once.
func (s Selector) Pick(f Frame) []Sample {
	var picked []Sample
	for i, t := range s {
		for _, each := range f[t.Family] {
			earlier := func(e Term) bool { return e.Family == t.Family && e.Matchers.Accept(each.Labels) }
			if t.Matchers.Accept(each.Labels) && !slices.ContainsFunc(s[:i], earlier) {
				picked = append(picked, each)
			}
		}
	}
	return picked
}

// Named reports whether one of its families is in the frame, whatever the labels.
func (s Selector) Named(f Frame) bool {
	return slices.ContainsFunc(s, func(t Term) bool {
		_, found := f[t.Family]
		return found
	})
}

func (s Selector) String() string {
	terms := make([]string, len(s))
	for i, t := range s {
		terms[i] = t.Query(nil)
	}
	return strings.Join(terms, " or ")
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
		name := m.Label
		if !prommodel.LegacyValidation.IsValidLabelName(name) {
			name = strconv.Quote(name)
		}
		parts[i] = name + operator + strconv.Quote(m.Value)
	}
	return "{" + strings.Join(parts, ",") + "}"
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
