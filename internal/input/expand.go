package input

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// Expand fills in each ${NAME} from the environment, which keeps secrets out of files and command lines.
func Expand(text string) (expanded string, err error) {
	expanded = variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			err = fmt.Errorf("the environment variable %s is not set", name)
		}
		return value
	})
	return expanded, err
}
