package model

import (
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
