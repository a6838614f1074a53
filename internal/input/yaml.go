package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 1 << 20
	// maxValues counts a value again for every alias that leads to it.
	maxValues    = 100_000
	maxTextBytes = 4 << 20
	maxDepth     = 32
)

// Node is one value of a YAML file, with aliases and merge keys resolved. A nil Node is an empty value.
type Node struct {
	file    string
	line    int
	kind    yaml.Kind // 0 for an empty value
	text    string
	items   []*Node
	entries []Entry
}

// Entry is one key of a mapping.
type Entry struct {
	// Name is the key as it was written. Compare it through [Key].
	Name string
	// Value reports its errors at the line of the key.
	Value *Node
}

// ReadFile reads a file that a person wrote, and refuses one too large for that.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return data, err
}

// LoadYAML reads a YAML file.
func LoadYAML(path string) (*Node, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return ParseYAML(path, data)
}

// ParseYAML reads one YAML or JSON document. Errors, here and from its nodes, start with name and a line.
func ParseYAML(name string, data []byte) (*Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if looksLikeJSON(data) && json.Valid(data) {
		return (&expansion{file: name}).node(jsonDocument(data), 0)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	root := &Node{file: name, line: 1}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(name, data, err)
		}
		next, err := (&expansion{file: name}).node(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case next.Empty():
		case !root.Empty():
			return nil, next.Errorf("a second document starts here: keep one to a file")
		default:
			root = next
		}
	}
}

var parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// unseenCauses are what pasted text brings along, and the parser blames on something else.
var unseenCauses = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^ *```"), "this is a Markdown code fence: remove the line"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{a0}`), "this line has a no-break space: retype its spaces"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "YAML cannot be indented with a tab: use spaces"},
}

func syntaxError(name string, data []byte, err error) error {
	for _, cause := range unseenCauses {
		if at := cause.pattern.FindIndex(data); at != nil && !looksLikeJSON(data) {
			return fmt.Errorf("%s, line %d: %s", name, 1+bytes.Count(data[:at[0]], []byte("\n")), cause.advice)
		}
	}
	if err := jsonError(name, data); err != nil {
		return err
	}
	parts := parserMessage.FindStringSubmatch(err.Error())
	if parts[1] != "" {
		name += ", line " + parts[1]
	} else if strings.Contains(parts[2], "in this context") || strings.HasPrefix(parts[2], "did not find") {
		name += ", line 1" // the parser leaves that one out
	}
	return fmt.Errorf("%s: not YAML: %s (check the indentation, and put a value with : # { or [ in single quotes)", name, parts[2])
}

// expansion copies a parsed document, and stops when aliases make it grow past the limits.
type expansion struct {
	file         string
	values, text int
}

func (e *expansion) node(from *yaml.Node, depth int) (*Node, error) {
	n := &Node{file: e.file, line: from.Line}
	if from.Kind == yaml.AliasNode {
		from = from.Alias
	}
	e.values, e.text = e.values+1, e.text+len(from.Value)
	switch {
	case e.values > maxValues || e.text > maxTextBytes:
		return nil, n.Errorf("with its aliases expanded, the file is past the limit of 100,000 values or 4 MiB")
	case depth > maxDepth:
		return nil, n.Errorf("values are nested past the limit of %d levels, or an alias contains itself", maxDepth)
	case from.ShortTag() == "!!null":
		return n, nil
	}
	n.kind, n.text = from.Kind, strings.TrimSpace(from.Value)
	for _, child := range withWholeCounts(from) {
		item, err := e.node(child, depth+1)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, item)
	}
	if n.kind == yaml.MappingNode {
		return n, n.pairUp()
	}
	return n, nil
}

var thousands = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)

// withWholeCounts returns a node's children. Inside {…}, YAML splits 10,000 into a value and a key with none.
func withWholeCounts(from *yaml.Node) []*yaml.Node {
	if from.Kind != yaml.MappingNode || from.Style != yaml.FlowStyle {
		return from.Content
	}
	var joined []*yaml.Node
	for pair := range slices.Chunk(from.Content, 2) {
		if n := len(joined); n > 0 && pair[1].Value == "" && pair[1].ShortTag() == "!!null" {
			count := *joined[n-1]
			adjacent := pair[0].Line == count.Line && pair[0].Column == count.Column+len(count.Value)+1
			if count.Value += "," + pair[0].Value; adjacent && thousands.MatchString(count.Value) {
				joined[n-1] = &count
				continue
			}
		}
		joined = append(joined, pair...)
	}
	return joined
}

// identity tells keys apart. Prometheus's reserved labels, such as __scheme__, stand beside ordinary ones.
func identity(key string) string {
	if strings.HasPrefix(key, "__") {
		return key
	}
	return Key(key)
}

// pairUp turns a mapping's alternating keys and values into entries.
func (n *Node) pairUp() error {
	lines := map[string]int{}
	var merged []Entry
	for pair := range slices.Chunk(n.items, 2) {
		key, value := pair[0], pair[1]
		if key.kind != yaml.ScalarNode {
			return key.Errorf("a key must be a name: put a value that starts with { in single quotes")
		}
		if key.text == "<<" {
			for _, base := range value.Items() {
				entries, err := base.Entries()
				if err != nil {
					return err
				}
				merged = append(merged, entries...)
			}
			continue
		}
		if line, repeated := lines[identity(key.text)]; repeated {
			return key.Errorf("%s is already set on line %d: keep one", key.text, line)
		}
		lines[identity(key.text)], value.line = key.line, key.line
		n.entries = append(n.entries, Entry{key.text, value})
	}
	for _, entry := range merged {
		if _, set := lines[identity(entry.Name)]; !set {
			lines[identity(entry.Name)] = entry.Value.line
			n.entries = append(n.entries, entry)
		}
	}
	n.items = nil
	return nil
}

// Errorf returns an error that starts with the node's file and line.
func (n *Node) Errorf(format string, args ...any) error {
	return placedError{fmt.Errorf("%s, line %d: %w", n.file, n.line, fmt.Errorf(format, args...))}
}

// Beside makes a relative path start at the folder of the node's file. An empty path stays empty.
func (n *Node) Beside(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(n.file), path)
}

// placedError already names its file and line.
type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

// Empty reports whether no value was given.
func (n *Node) Empty() bool { return n == nil || n.kind == 0 }

// Text returns a single value, without the spaces around it.
func (n *Node) Text() (string, error) {
	switch {
	case n.Empty():
		return "", nil
	case n.kind == yaml.SequenceNode:
		return "", n.Errorf("expected one value, found a list")
	case n.kind == yaml.MappingNode:
		return "", n.Errorf("expected one value, found keys: put text that has ': ' or starts with { in single quotes")
	}
	return n.text, nil
}

// Items returns the items of a list. Any other value is a list of one.
func (n *Node) Items() []*Node {
	switch {
	case n.Empty():
		return nil
	case n.kind == yaml.SequenceNode:
		return slices.DeleteFunc(slices.Clone(n.items), (*Node).Empty)
	}
	return []*Node{n}
}

// Entries returns the keys of a mapping in the order of the file.
func (n *Node) Entries() ([]Entry, error) {
	if n.Empty() {
		return nil, nil
	}
	if n.kind != yaml.MappingNode {
		return nil, n.Errorf("expected keys with values, written 'key: value' with a space after the colon")
	}
	return n.entries, nil
}

// Unknown returns the error for a key that is none of valid.
func (e Entry) Unknown(valid []string) error {
	return e.Value.Errorf("%w", Unknown("key", e.Name, valid))
}
