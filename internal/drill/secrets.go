package drill

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/input"
	"stormwatch/internal/run/secret"
	"stormwatch/model"
)

var variableReference = regexp.MustCompile(`\$\{(\w+)\}`)

// secrets lists the values that a command's output must not show: every ${NAME} of the file, variables whose
// names suggest a secret, and the credentials that the file spells out or points to.
func (d *Drill) secrets() (values secret.Values) {
	values = slices.Concat(secret.InEnvironment(), secret.InText(d.text))
	for _, match := range variableReference.FindAllStringSubmatch(d.text, -1) {
		values = append(values, os.Getenv(match[1]))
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

// WriteFailures shows the last lines of each command that failed. They are in no recording or report.
func (r *Run) WriteFailures(w io.Writer) {
	for _, f := range r.failedCommands {
		if lines := r.drill.secrets().LastLines(f.output); len(lines) > 0 {
			fmt.Fprintf(w, "\n%s ended with:\n  | %s\n", model.Plain(f.step), strings.Join(lines, "\n  | "))
		}
	}
}

type failedCommand struct{ step, output string }
