package main

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"stormwatch/model"
)

// figures holds what one benchmark reported, by "UNIT" or "SUB-BENCHMARK UNIT".
type figures map[string]float64

var (
	resultLine  = regexp.MustCompile(`(?m)^Benchmark\w+(?:/(\S+?))?(?:-\d+)?[ \t]+\d+[ \t]+(.+)$`)
	placeholder = regexp.MustCompile(`\{[^}]+\}`)
)

func parseFigures(output string) figures {
	f := figures{}
	for _, line := range resultLine.FindAllStringSubmatch(output, -1) {
		for fields := strings.Fields(line[2]); len(fields) >= 2; fields = fields[2:] {
			if value, err := strconv.ParseFloat(fields[0], 64); err == nil {
				f[strings.TrimSpace(line[1]+" "+fields[1])] = value
			}
		}
	}
	return f
}

// fill replaces each {FIGURE} and {FIGURE ÷ FIGURE}, with "?" where one was not reported.
func (f figures) fill(template string) (text string, complete bool) {
	complete = true
	text = placeholder.ReplaceAllStringFunc(template, func(match string) string {
		name, divisorName, isRatio := strings.Cut(strings.Trim(match, "{}"), " ÷ ")
		value, reported := f[name]
		switch {
		case !reported, isRatio && f[divisorName] == 0:
			complete = false
			return "?"
		case isRatio:
			return rounded(value / f[divisorName])
		case strings.HasSuffix(name, "ns/op"):
			return scaled(value, "ns", "µs", "ms", "s")
		case strings.HasSuffix(name, "B/op"):
			return scaled(value, "bytes", "KB", "MB", "GB")
		}
		return rounded(value)
	})
	return text, complete
}

func scaled(value float64, units ...string) string {
	for value >= 1000 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return rounded(value) + " " + units[0]
}

// rounded keeps three digits, or all of a number's whole part.
func rounded(value float64) string {
	if value >= 100 {
		return model.Count(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
