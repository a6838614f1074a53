// Package secret finds the credentials that a user's command may print, and masks them.
package secret

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"stormwatch/model"
)

const (
	shownLines = 20
	shownWidth = 300
	// A value shorter than this would mask ordinary words and numbers.
	shortest = 4
)

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|(^|[_-])(key|apikey|pass|pw|auth|authorization|jwt|cookie|dsn)($|[_-])`)
	// These find the values of a header, of credentials in a URL or after -u, and of name=value.
	headerValue   = regexp.MustCompile(`(?i)(?:authorization|cookie|[\w-]*(?:token|secret|key)[\w-]*): *(?:bearer +|basic +)?([^\s'"]+)`)
	passwordValue = regexp.MustCompile(`(?://|-u +['"]?|--user[= ]+['"]?)([^\s:/@'"]*:([^\s@/'"]+))(?:@|['"\s]|$)`)
	namedValue    = regexp.MustCompile(`([\w-]+)=['"]?([^\s&'"]+)|--([\w-]+) +['"]?([^\s'"]+)`)
)

// Values are secrets.
type Values []string

// InEnvironment returns the variables whose names suggest a secret, and the credentials inside the others.
func InEnvironment() (values Values) {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if values = append(values, InText(value)...); secretName.MatchString(name) {
			values = append(values, value, strings.TrimPrefix(value, "Bearer "))
		}
	}
	return values
}

// InText returns the credentials that a command line, a URL or a file spells out.
func InText(text string) (values Values) {
	for _, match := range headerValue.FindAllStringSubmatch(text, -1) {
		values = append(values, strings.TrimRight(match[1], ",]}"))
	}
	for _, match := range passwordValue.FindAllStringSubmatch(text, -1) {
		if !strings.HasPrefix(match[0], "//") || strings.HasSuffix(match[0], "@") { // and not host:port
			values = append(values, match[1], match[2])
		}
	}
	for _, match := range namedValue.FindAllStringSubmatch(text, -1) {
		if secretName.MatchString(match[1] + match[3]) {
			values = append(values, strings.TrimRight(match[2]+match[4], ",]};"))
		}
	}
	return values
}

// Mask replaces each value, as it is, in a URL or in base64.
func (v Values) Mask(text string) string {
	var forms []string
	for _, secret := range v {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortest {
				forms = append(forms, line, url.QueryEscape(line), base64.StdEncoding.EncodeToString([]byte(line)))
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) }) // one may contain another
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, "***")
	}
	return text
}

// LastLines is the end of a command's output, masked and fit for a terminal.
func (v Values) LastLines(output string) []string {
	lines := strings.FieldsFunc(v.Mask(output), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(0, len(lines)-shownLines):]
	for i, line := range lines {
		lines[i] = model.Plain(fmt.Sprintf("%.*s", shownWidth, strings.ReplaceAll(line, "\t", "  ")))
	}
	return lines
}
