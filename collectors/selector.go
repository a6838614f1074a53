package collectors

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

const maxSelectorBytes = 4096

// selector picks the series that match any of its terms. The empty selector picks none.
type selector []term

type term struct {
	family   string
	matchers matchers
}

type matchers []matcher

type matcher struct {
	label, value string
	negative     bool
	pattern      *regexp.Regexp
}

// UnmarshalText reads PromQL selectors, alone or joined by "or" or "+". A sum() around them is allowed,
// since that is what happens to them.
func (s *selector) UnmarshalText(text []byte) error {
	*s = nil
	query := strings.TrimSpace(string(text))
	if query == "" {
		return nil
	}
	if len(query) > maxSelectorBytes {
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

func (s *selector) collect(expr metricsql.Expr) error {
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

func (s *selector) addTerm(filters []metricsql.LabelFilter) error {
	var t term
	for _, f := range filters {
		m := matcher{label: f.Label, value: f.Value, negative: f.IsNegative}
		if f.IsRegexp {
			var err error
			if m.pattern, err = regexp.Compile("^(?s:" + f.Value + ")$"); err != nil {
				return fmt.Errorf("has a bad pattern for %s: %w", f.Label, err)
			}
		}
		if f.Label != prommodel.MetricNameLabel {
			t.matchers = append(t.matchers, m)
		} else if !f.IsRegexp && !f.IsNegative {
			t.family = f.Value
		}
	}
	if t.family == "" {
		return errors.New("names no metric: start with its name, and join several with 'or'")
	}
	*s = append(*s, t)
	return nil
}

// bareValue is a matcher whose quotes the shell has taken.
var bareValue = regexp.MustCompile(`(^|,)\s*(\w+)\s*(=~|!~|!=|=)\s*([^",\s~][^",]*?)\s*(,|$)`)

// parseMatchers reads a list such as job="flags",zone=~"eu.*", with or without braces.
func parseMatchers(text string) (matchers, error) {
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
	var s selector
	if err := s.UnmarshalText([]byte("any{" + list + "}")); err != nil || len(s) != 1 {
		return nil, fmt.Errorf(`%s is not a list of label matchers: write it like 'job="flags",zone=~"eu.*"'`, text)
	}
	return s[0].matchers, nil
}

func (m matcher) accepts(value string) bool {
	if m.pattern != nil {
		return m.pattern.MatchString(value) != m.negative
	}
	return (value == m.value) != m.negative
}

func (ms matchers) accept(l labels) bool {
	return !slices.ContainsFunc(ms, func(m matcher) bool { return !m.accepts(l.get(m.label)) })
}

// tolerate is accept for series that need not carry the labels at all.
func (ms matchers) tolerate(l labels) bool {
	return !slices.ContainsFunc(ms, func(m matcher) bool {
		value := l.get(m.label)
		return value != "" && !m.accepts(value)
	})
}

// pick returns the matching samples, each once.
func (s selector) pick(f frame) []sample {
	var picked []sample
	for i, t := range s {
		for _, each := range f[t.family] {
			earlier := func(e term) bool { return e.family == t.family && e.matchers.accept(each.labels) }
			if t.matchers.accept(each.labels) && !slices.ContainsFunc(s[:i], earlier) {
				picked = append(picked, each)
			}
		}
	}
	return picked
}

// named reports whether one of its families is in the frame, whatever the labels.
func (s selector) named(f frame) bool {
	return slices.ContainsFunc(s, func(t term) bool {
		_, found := f[t.family]
		return found
	})
}

func (s selector) String() string {
	terms := make([]string, len(s))
	for i, t := range s {
		terms[i] = t.query(nil)
	}
	return strings.Join(terms, " or ")
}

// query writes the term as PromQL, narrowed by scope.
func (t term) query(scope matchers) string {
	name, all := t.family, slices.Concat(t.matchers, scope)
	if !prommodel.LegacyValidation.IsValidMetricName(name) {
		name, all = "", slices.Insert(all, 0, matcher{label: prommodel.MetricNameLabel, value: name})
	}
	if len(all) == 0 {
		return name
	}
	return name + all.String()
}

func (ms matchers) String() string {
	parts := make([]string, len(ms))
	for i, m := range ms {
		operator := "="
		switch {
		case m.pattern != nil && m.negative:
			operator = "!~"
		case m.pattern != nil:
			operator = "=~"
		case m.negative:
			operator = "!="
		}
		name := m.label
		if !prommodel.LegacyValidation.IsValidLabelName(name) {
			name = strconv.Quote(name)
		}
		parts[i] = name + operator + strconv.Quote(m.value)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// oneOf returns a matcher for any of values.
func oneOf(label string, values []string) matcher {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	slices.Sort(quoted)
	pattern := strings.Join(slices.Compact(quoted), "|")
	return matcher{label: label, value: pattern, pattern: regexp.MustCompile("^(?s:" + pattern + ")$")}
}
