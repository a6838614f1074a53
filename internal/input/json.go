package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonReader turns valid JSON into the nodes of a YAML document. YAML is almost a superset of JSON, but
// its parser refuses \/ and surrogate pairs.
type jsonReader struct {
	data    []byte
	decoder *json.Decoder
	// line is that of the byte at offset.
	line, offset int
}

func jsonDocument(data []byte) *yaml.Node {
	r := jsonReader{data: data, decoder: json.NewDecoder(bytes.NewReader(data)), line: 1}
	r.decoder.UseNumber()
	return r.value()
}

func (r *jsonReader) value() *yaml.Node {
	token, _ := r.decoder.Token() // the text is valid
	end := int(r.decoder.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.data[r.offset:end], []byte("\n")), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: fmt.Sprint(token), Line: r.line}
	switch token {
	case nil:
		n.Tag = "!!null"
	case json.Delim('['):
		n.Kind, n.Value = yaml.SequenceNode, ""
	case json.Delim('{'):
		n.Kind, n.Value = yaml.MappingNode, ""
	}
	if n.Kind != yaml.ScalarNode {
		for r.decoder.More() {
			n.Content = append(n.Content, r.value())
		}
		_, _ = r.decoder.Token() // the closing bracket
	}
	return n
}

func looksLikeJSON(data []byte) bool {
	data = bytes.TrimSpace(data)
	return bytes.HasPrefix(data, []byte("[")) || bytes.HasPrefix(data, []byte("{"))
}

// jsonError says what is wrong with a file that was meant to be JSON, and is nil for any other.
func jsonError(name string, data []byte) error {
	if ext := strings.ToLower(filepath.Ext(name)); ext == ".yaml" || ext == ".yml" || (ext != ".json" && !looksLikeJSON(data)) {
		return nil
	}
	err := json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage))
	lineAt := func(offset int) int { return 1 + bytes.Count(bytes.TrimRight(data[:offset], "\r\n"), []byte("\n")) }
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s, line %d: the JSON is cut short, as when it is read while being written: write it under another name and rename it", name, lineAt(len(data)))
	}
	if cause, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return fmt.Errorf("%s, line %d: not JSON: %w", name, lineAt(int(cause.Offset)), cause)
	}
	return nil
}
