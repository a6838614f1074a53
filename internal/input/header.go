package input

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Header reads "Name: value" and fills in the value's ${NAME}. Its errors never repeat the value, which
// may be a secret.
func Header(line string) (name, value string, err error) {
	name, value, found := strings.Cut(line, ":")
	if name = http.CanonicalHeaderKey(strings.TrimSpace(name)); !found || !httpguts.ValidHeaderFieldName(name) {
		return "", "", errors.New("a header is written 'Name: value', in quotes")
	}
	if value, err = Expand(strings.TrimSpace(value)); err != nil {
		return "", "", fmt.Errorf("%s: %w", name, err)
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return "", "", fmt.Errorf("%s has a control character in its value", name)
	}
	return name, value, nil
}
