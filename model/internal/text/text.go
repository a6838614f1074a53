// Package text formats numbers and outside text for people.
package text

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

// maxText is the most characters of outside text that are kept in one string.
const maxText = 400

// Plain makes outside text safe to print: control and formatting characters become visible escapes, and
// very long text is cut. Every string in a snapshot or client page has been through it.
func Plain(s string) string {
	if len(s) <= maxText && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var b strings.Builder
	n := 0
	for _, r := range s {
		if n++; n > maxText {
			return b.String() + "..."
		}
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Percent formats part of total, rounding down so that only all of it reads 100%.
func Percent(part, total int) string {
	if total <= 0 {
		return "n/a"
	}
	return strconv.FormatFloat(float64(int64(part)*10000/int64(total))/100, 'f', -1, 64) + "%"
}

// Count formats n with thousands separators.
func Count[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// CountOf formats n with a noun that takes a plain s: "1 client", "2,000 clients".
func CountOf[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// PlainAs is [Plain] for the named kinds of string, which a probe or a recording could fill with anything.
func PlainAs[S ~string](s S) S { return S(Plain(string(s))) }

// PerSecond formats a rate, with decimals only where a whole number would hide a trickle.
func PerSecond(rate float64) string {
	if rate < 10 {
		return strconv.FormatFloat(rate, 'g', 2, 64) + "/s"
	}
	return Count(int64(rate+0.5)) + "/s"
}

// CompareNames orders names as people do, with sdk-2 before sdk-10.
func CompareNames(a, b string) int {
	stemA, stemB := stem(a), stem(b)
	if order := strings.Compare(stemA, stemB); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func stem(name string) string {
	end := len(name)
	for end > 0 && name[end-1] >= '0' && name[end-1] <= '9' {
		end--
	}
	return name[:end]
}

// RoundRate drops the digits that mean nothing, without letting a trickle read as zero.
func RoundRate(perSecond float64) *float64 {
	if perSecond > 0 {
		perSecond = max(0.01, math.Round(perSecond*100)/100)
	}
	return &perSecond
}
