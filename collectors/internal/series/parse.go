package series

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
	prommodel "github.com/prometheus/common/model"
)

// MaxSelectorBytes bounds the text of a selector.
const MaxSelectorBytes = 4096

// UnmarshalText reads PromQL selectors, alone or joined by "or", "+" or "-". A sum() around them is
// allowed, since that is what happens to them.
func (s *Selector) UnmarshalText(text []byte) error {
	*s = nil
	query := strings.TrimSpace(string(text))
	if query == "" {
		return nil
	}
	if len(query) > MaxSelectorBytes {
		return errors.New("a selector may be 4 KiB at most")
	}
	if err := RefuseVariables(query); err != nil {
		return err
	}
	expr, err := metricsql.Parse(query)
	if err != nil {
		expr, err = metricsql.Parse(string(KeepEscapes([]byte(query))))
	}
	if err != nil {
		return fmt.Errorf(`%s is not a selector: write it like name{code=~"503|429"}, with quotes around each value and single quotes around it all`, query)
	}
	if err := s.collect(expr, Term{}); err != nil {
		return fmt.Errorf("%s %w", query, err)
	}
	return nil
}

// variable is one of Grafana's: $name, ${name} or [[name]]. A dollar that is escaped, or begins a part of a
// path, is meant as it stands.
var variable = regexp.MustCompile(`(?:^|[^\\/])(\$[A-Za-z_]\w*)|(\$\{[^}]+\}|\[\[\w+\]\])`)

// RefuseVariables returns an error for the first variable in a query, where it would match nothing.
func RefuseVariables(query string) error {
	for _, found := range variable.FindAllStringSubmatch(query, -1) {
		if name := found[1] + found[2]; name != "$SYS" { // MQTT's own topics
			return fmt.Errorf("%s is a dashboard's variable: put its value in its place (for a real dollar sign, use =~ and [$])", name)
		}
	}
	return nil
}

// KeepEscapes doubles each backslash that begins no escape of the text format, as in "C:\data", so that a
// strict parser keeps it, as Prometheus does.
func KeepEscapes(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	return escape.ReplaceAllFunc(text, func(pair []byte) []byte {
		if bytes.ContainsAny(pair[1:], `\"n`) {
			return pair
		}
		return append([]byte{'\\'}, pair...)
	})
}

var escape = regexp.MustCompile(`\\.`)

// collect adds the terms of expr, each with the sign and grouping of like.
func (s *Selector) collect(expr metricsql.Expr, like Term) error {
	switch e := expr.(type) {
	case *metricsql.MetricExpr:
		if len(e.LabelFilterss) == 0 {
			return s.addTerm(nil, like)
		}
		for _, filters := range e.LabelFilterss {
			if err := s.addTerm(filters, like); err != nil {
				return err
			}
		}
		return nil
	case *metricsql.BinaryOpExpr:
		if e.Op == "or" || e.Op == "+" || e.Op == "-" {
			// "or vector(0)" fills a chart's gaps. Here a gap stays unknown.
			if err := s.collect(e.Left, like); err != nil || (e.Op == "or" && string(e.Right.AppendString(nil)) == "vector(0)") {
				return err
			}
			like.Minus = like.Minus != (e.Op == "-")
			return s.collect(e.Right, like)
		}
	case *metricsql.AggrFuncExpr:
		if e.Name == "sum" && len(e.Args) == 1 {
			like.Grouped = like.Grouped || len(e.Modifier.Args) > 0
			if strings.EqualFold(e.Modifier.Op, "by") {
				like.By = e.Modifier.Args
			}
			return s.collect(e.Args[0], like)
		}
	}
	return errors.New(`is an expression: give the raw series, such as name{code="503"}; sums and rates are worked out from them`)
}

func (s *Selector) addTerm(filters []metricsql.LabelFilter, t Term) error {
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
	if err := RefuseVariables(text); err != nil {
		return nil, err
	}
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
