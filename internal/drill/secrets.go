package drill

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/input"
	"stormwatch/model"
)

const (
	shownLines = 20
	shownWidth = 300
	// A value shorter than this would mask ordinary words and numbers.
	shortestSecret = 4
)

var (
	variableReference = regexp.MustCompile(`\$\{(\w+)\}`)
	secretName        = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|(^|[_-])(key|apikey|pass|pw|auth)($|[_-])`)
	// These find the values of a header, of credentials in a URL or after -u, and of name=value.
	headerValue   = regexp.MustCompile(`(?i)(?:authorization|cookie|[\w-]*(?:token|secret|key)[\w-]*): *(?:bearer +|basic +)?([^\s'"]+)`)
	passwordValue = regexp.MustCompile(`(?://|-u +['"]?|--user[= ]+['"]?)([^\s:/@'"]*:([^\s@/'"]+))(?:@|['"\s]|$)`)
	namedValue    = regexp.MustCompile(`([\w-]+)=['"]?([^\s&'"]+)|--([\w-]+) +['"]?([^\s'"]+)`)
)

// secrets lists the values that a command's output must not show: every ${NAME} of the file, variables whose
// names suggest a secret, and the credentials that the file spells out or points to.
func (d *Drill) secrets() (values []string) {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) {
			values = append(values, value)
		}
	}
	for _, match := range variableReference.FindAllStringSubmatch(d.text, -1) {
		values = append(values, os.Getenv(match[1]))
	}
	for _, match := range headerValue.FindAllStringSubmatch(d.text, -1) {
		values = append(values, strings.TrimRight(match[1], ",]}"))
	}
	for _, match := range passwordValue.FindAllStringSubmatch(d.text, -1) {
		if !strings.HasPrefix(match[0], "//") || strings.HasSuffix(match[0], "@") { // and not host:port
			values = append(values, match[1], match[2])
		}
	}
	for _, match := range namedValue.FindAllStringSubmatch(d.text, -1) {
		if secretName.MatchString(match[1] + match[3]) {
			values = append(values, strings.TrimRight(match[2]+match[4], ",]};"))
		}
	}
	if t := d.target; t != nil {
		for _, line := range slices.Concat(t.Header, t.LoginHeader, t.Headers) {
			_, value, _ := input.Header(line)
			values = append(values, value)
		}
		for _, path := range []string{t.BearerTokenFile, t.BasicAuthFile, t.KeyFile} {
			content, _ := input.ReadFile(path) // there may be none
			_, password, _ := strings.Cut(string(content), ":")
			values = append(values, string(content), password)
		}
	}
	return values
}

// lastLines is the end of a command's output, fit for a terminal.
func lastLines(output string, secrets []string) []string {
	var forms []string
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				forms = append(forms, line, url.QueryEscape(line), base64.StdEncoding.EncodeToString([]byte(line)))
			}
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) }) // one may contain another
	for _, form := range forms {
		output = strings.ReplaceAll(output, form, "***")
	}
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(0, len(lines)-shownLines):]
	for i, line := range lines {
		lines[i] = model.Plain(fmt.Sprintf("%.*s", shownWidth, strings.ReplaceAll(line, "\t", "  ")))
	}
	return lines
}

// WriteFailures shows the last lines of each command that failed. They are in no recording or report.
func (r *Run) WriteFailures(w io.Writer) {
	for _, f := range r.failedCommands {
		if lines := lastLines(f.output, r.drill.secrets()); len(lines) > 0 {
			fmt.Fprintf(w, "\n%s ended with:\n  | %s\n", model.Plain(f.step), strings.Join(lines, "\n  | "))
		}
	}
}

type failedCommand struct{ step, output string }
