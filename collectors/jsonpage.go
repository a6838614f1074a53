package collectors

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

const maxJSONPageBytes = 8 << 20

func readStatusJSON(body io.Reader) (gjson.Result, error) {
	return readJSON(&boundedReader{body, maxJSONPageBytes, "a JSON status page may be 8 MiB at most"})
}

func readJSON(body io.Reader) (gjson.Result, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return gjson.Result{}, err
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case bytes.HasPrefix(data, []byte("<")):
		return gjson.Result{}, errWebPage
	case !json.Valid(data): // unlike gjson's, this check bounds the nesting
		return gjson.Result{}, errors.New("the answer is not valid JSON")
	}
	return gjson.ParseBytes(data), nil
}

// readJSONPage takes the name of each wanted family as a path, such as stats.connections.
func readJSONPage(body io.Reader, w wanted) (page, error) {
	document, err := readStatusJSON(body)
	if err != nil {
		return page{}, err
	}
	p := page{frame: frame{}}
	if w.others {
		addNumbers(p.frame, "", document, 4)
	}
	for path := range w.families {
		if text, found := jsonText(document.Get(path)); found {
			p.frame[path] = []sample{textSample(path, text)}
		}
	}
	return p, nil
}

// jsonText returns a number or string as it was written, except that 42.0 is 42.
func jsonText(value gjson.Result) (text string, found bool) {
	if value.Type == gjson.Number {
		whole, fraction, _ := strings.Cut(value.Raw, ".")
		if strings.Trim(fraction, "0") == "" {
			return whole, true
		}
		return value.Raw, true
	}
	return value.Str, value.Str != ""
}

func addNumbers(f frame, prefix string, object gjson.Result, depth int) {
	if !object.IsObject() || depth == 0 {
		return
	}
	object.ForEach(func(key, value gjson.Result) bool {
		if value.Type == gjson.Number {
			f.add(textSample(prefix+key.Str, value.Raw))
		}
		addNumbers(f, prefix+key.Str+".", value, depth-1)
		return len(f) < maxSeries
	})
}
