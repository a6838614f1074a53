package accesslog

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	// An endpoint is taken to serve streams once half of its answers, and this many, lasted this long.
	minLongAnswers                = 3
	longAnswer     observe.Millis = 5000
	// Past maxEndpoints, only a long answer adds one, and as many again.
	maxEndpoints = 1000
	maxSegment   = 24
	maxSegments  = 8
)

// streamPath is a value of --stream-path: a prefix, in which * is any one segment, and maybe a method before it.
type streamPath struct{ method, prefix string }

func parseStreamPath(text string) (p streamPath, err error) {
	words := strings.Fields(text)
	switch len(words) {
	case 1:
		p.prefix = words[0]
	case 2:
		p.method, p.prefix = strings.ToUpper(words[0]), words[1]
	}
	if p.prefix == "" || strings.Contains(p.method, "/") {
		return p, fmt.Errorf("--stream-path %q: give one prefix to a flag, such as /events or 'GET /users/*/feed'", text)
	}
	if strings.Contains(p.prefix, "://") {
		p.prefix = withoutOrigin(p.prefix)
	}
	p.prefix = "/" + strings.TrimRight(strings.TrimPrefix(p.prefix, "/"), "*")
	return p, nil
}

func (p streamPath) matches(r *request) bool {
	if p.method != "" && p.method != r.method {
		return false
	}
	for prefix, target := p.prefix, r.target; ; {
		literal, rest, wild := strings.Cut(prefix, "*")
		after, matches := strings.CutPrefix(target, literal)
		if !matches || !wild {
			return matches
		}
		end := strings.IndexAny(after, "/?")
		if end < 0 {
			return false
		}
		prefix, target = rest, after[end:]
	}
}

// endpoint is the requests with one method and one path, ids aside.
type endpoint struct {
	name                     string
	requests, answered, long int
	// proven is set by an answer that can only be a stream.
	proven bool
}

func (e *endpoint) servesStreams() bool {
	return e.proven || (e.long >= minLongAnswers && 2*e.long >= e.answered)
}

// endpoints finds the streams' paths when the user names none.
type endpoints struct {
	byName map[string]*endpoint
	name   []byte
}

// count returns a request's endpoint, or nil if there is no room for it.
func (t *endpoints) count(r *request) *endpoint {
	proven, long := r.status == http.StatusSwitchingProtocols || r.eventStream, r.status == http.StatusOK && r.end-r.start >= longAnswer
	t.name = appendEndpointName(t.name[:0], r)
	e := t.byName[string(t.name)]
	if e == nil {
		room := maxEndpoints
		if proven || long {
			room *= 2
		}
		if len(t.byName) >= room || r.status == http.StatusNotFound {
			return nil
		}
		if t.byName == nil {
			t.byName = map[string]*endpoint{}
		}
		e = &endpoint{name: string(t.name)}
		t.byName[e.name] = e
	}
	e.requests++
	e.proven = e.proven || proven
	if r.status == http.StatusOK {
		e.answered++
	}
	if long {
		e.long++
	}
	return e
}

// appendEndpointName leaves out the query, and writes * for a segment that may be an id or a key.
func appendEndpointName(name []byte, r *request) []byte {
	path, _, _ := strings.Cut(r.target, "?")
	name = append(append(name, r.method[:min(len(r.method), maxSegment)]...), ' ')
	segments := 0
	for segment := range strings.SplitSeq(path[1:], "/") {
		if segments++; segments > maxSegments {
			break
		}
		if !isWord(segment) {
			segment = "*"
		}
		name = append(append(name, '/'), segment...)
	}
	return name
}

// isWord accepts lower-case words, and versions such as v2.
func isWord(segment string) bool {
	if len(segment) == 2 && segment[0] == 'v' {
		return true
	}
	return len(segment) <= maxSegment && !strings.ContainsFunc(segment, func(c rune) bool {
		return (c < 'a' || c > 'z') && c != '-' && c != '_' && c != '.'
	})
}

// busiest lists a few of the endpoints that pass a test.
func (t *endpoints) busiest(keep func(*endpoint) bool) string {
	const listed = 4
	all := slices.DeleteFunc(slices.Collect(maps.Values(t.byName)), func(e *endpoint) bool { return !keep(e) })
	slices.SortFunc(all, func(a, b *endpoint) int { return cmp.Or(b.requests-a.requests, strings.Compare(a.name, b.name)) })
	var names []string
	for _, e := range all[:min(len(all), listed)] {
		names = append(names, model.Plain(e.name))
	}
	if len(all) > listed {
		names = append(names, model.Count(len(all)-listed)+" more")
	}
	return strings.Join(names, ", ")
}
