package fetch

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

const maxJSONPageBytes = 8 << 20

// ReadStatusJSON reads a JSON status page of bounded size.
func ReadStatusJSON(body io.Reader) (gjson.Result, error) {
	return ReadJSON(&boundedReader{body, maxJSONPageBytes, "a JSON status page may be 8 MiB at most"})
}

// ReadJSON reads and checks a whole JSON answer.
func ReadJSON(body io.Reader) (gjson.Result, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return gjson.Result{}, err
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case bytes.HasPrefix(data, []byte("<")):
		return gjson.Result{}, ErrWebPage
	case !json.Valid(data): // unlike gjson's, this check bounds the nesting
		return gjson.Result{}, errors.New("the answer is not valid JSON")
	}
	return gjson.ParseBytes(data), nil
}

// JSONText returns a number or string as it was written, except that 42.0 is 42.
func JSONText(value gjson.Result) (text string, found bool) {
	if value.Type == gjson.Number {
		whole, fraction, _ := strings.Cut(value.Raw, ".")
		if strings.Trim(fraction, "0") == "" {
			return whole, true
		}
		return value.Raw, true
	}
	return value.Str, value.Str != ""
}

// ErrWebPage is HTML where data was expected.
var ErrWebPage = errors.New("the answer is a web page, perhaps a login page, and not metrics: check the path and the credentials")
