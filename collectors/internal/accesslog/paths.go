package accesslog

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	// An endpoint is taken to serve streams once half of its answers, and this many, lasted this long.
	minLongAnswers                = 3
	longAnswer     observe.Millis = 5000
	// It does so for good once four in five, and this many, did.
	settlingAnswers = 10
	// Past maxEndpoints, only a long answer adds one, and as many again.
	maxEndpoints        = 1000
	maxWord, maxSegment = 32, 80
	maxAcronym          = 4
	maxSegments         = 8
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

// healthCheckers begin the user agents of load balancers and of Kubernetes.
var healthCheckers = []string{"ELB-HealthChecker/", "kube-probe/", "GoogleHC/", "Envoy/HC", "Amazon-Route53-Health-Check", "Consul Health Check"}

// mayAskForStream is false for what is never a stream, whatever its path.
func (r *request) mayAskForStream() bool {
	if !strings.HasPrefix(r.target, "/") || r.method == http.MethodOptions || r.method == http.MethodHead {
		return false
	}
	// Socket.IO starts with a poll, so one that is refused is a refused attempt.
	if r.status == http.StatusOK && strings.Contains(r.target, "transport=polling") {
		return false
	}
	return !slices.ContainsFunc(healthCheckers, func(name string) bool { return strings.HasPrefix(r.agent, name) })
}

// lostSession reports whether a server refused a request of a Socket.IO session, which it does for one that it did not open.
func (r *request) lostSession() bool {
	return r.status == http.StatusBadRequest && strings.Contains(r.target, "EIO=") && strings.Contains(r.target, "sid=")
}

// answer is how much a line looks like a stream.
type answer uint8

const (
	noAnswer answer = iota
	// A plain answer is a 200, and a hijacked one has no status. A long one lasted longAnswer.
	briefPlain
	longPlain
	briefHijacked
	longHijacked
	upgraded
	eventStream
	answers
)

func answerOf(r *request) answer {
	long := r.end-r.start >= longAnswer
	switch {
	case r.status == http.StatusSwitchingProtocols:
		return upgraded
	case r.hijacked && long:
		return longHijacked
	case r.hijacked:
		return briefHijacked
	case r.status != http.StatusOK:
		return noAnswer
	case r.eventStream:
		return eventStream
	case long:
		return longPlain
	}
	return briefPlain
}

// endpoint is the requests with one method and one path, ids aside.
type endpoint struct {
	name     string
	requests int
	answers  [answers]int
	// settled keeps it one of streams when they turn brief, as when they flap or are shed with a 200.
	settled bool
}

func (e *endpoint) servesStreams() bool {
	mostly := func(long, brief answer) bool { return e.answers[long] >= max(minLongAnswers, e.answers[brief]) }
	return e.settled || e.answers[upgraded]+e.answers[eventStream] > 0 || mostly(longPlain, briefPlain) || mostly(longHijacked, briefHijacked)
}

// mayBeStream is false for a brief answer that is unlike the endpoint's streams, such as a health check's
// 200 beside WebSockets.
func (e *endpoint) mayBeStream(a answer) bool {
	webSockets := e.answers[upgraded]+e.answers[longHijacked] > 0
	switch a {
	case briefPlain:
		return !webSockets && e.answers[eventStream] == 0
	case briefHijacked:
		return webSockets || e.answers[briefPlain]+e.answers[longPlain]+e.answers[eventStream] == 0
	default:
		return true
	}
}

// endpoints tells the paths of streams from the others.
type endpoints struct {
	byName map[string]*endpoint
	name   []byte
}

// count returns a request's endpoint, or nil if there is no room for it.
func (t *endpoints) count(r *request) *endpoint {
	a := answerOf(r)
	t.name = appendEndpointName(t.name[:0], r)
	e := t.byName[string(t.name)]
	if e == nil {
		room := 2 * maxEndpoints
		if a == noAnswer || a == briefPlain || a == briefHijacked {
			room = maxEndpoints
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
	e.answers[a]++
	long, brief := e.answers[longPlain]+e.answers[longHijacked], e.answers[briefPlain]+e.answers[briefHijacked]
	e.settled = e.settled || long >= max(settlingAnswers, 4*brief)
	return e
}

// appendEndpointName leaves out the query, and writes * for a segment that is an id or a key.
func appendEndpointName(name []byte, r *request) []byte {
	path, _, _ := strings.Cut(r.target, "?")
	name = append(append(name, r.method[:min(len(r.method), maxWord)]...), ' ')
	segments := 0
	for segment := range strings.SplitSeq(path[1:], "/") {
		if segments++; segments > maxSegments {
			break
		}
		if !isName(segment) {
			segment = "*"
		}
		name = append(append(name, '/'), segment...)
	}
	return name
}

// isName accepts what a programmer would call a route: chatHub, get-orders, v2, flagd.sync.v1.Service. An id
// has more digits than that, or capitals at random.
func isName(segment string) bool {
	letters, humps, capitals := 0, 0, 0 // of the present word; capitals are those in a row
	for i := range len(segment) {
		switch c := segment[i]; {
		case c >= 'a' && c <= 'z':
			letters, capitals = letters+1, 0
		case c >= 'A' && c <= 'Z':
			if letters, capitals = letters+1, capitals+1; capitals == 1 {
				humps++
			}
		case c == '-' || c == '_' || c == '.':
			letters, humps, capitals = 0, 0, 0
		case !isDigit(c) || !isVersionDigit(segment, i):
			return false
		}
		if letters > maxWord || humps > 2+letters/4 || capitals > maxAcronym {
			return false
		}
	}
	return len(segment) <= maxSegment && capitals < maxAcronym
}

// isVersionDigit accepts the digits of v2 and v10, and the one that ends oauth2.
func isVersionDigit(segment string, i int) bool {
	return strings.Contains(segment[max(0, i-2):i], "v") || (i > 1 && i == len(segment)-1 && !isDigit(segment[i-1]))
}

// shown writes * for each segment that could be a key after all: one that is not made of words.
func (e *endpoint) shown() string {
	method, path, _ := strings.Cut(e.name, " ")
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if !words.MatchString(segment) {
			segments[i] = "*"
		}
	}
	return method + " " + strings.Join(segments, "/")
}

var words = regexp.MustCompile(`^(?:(?:v\d\d?|[a-z]{0,24}|[a-z]{2,12}(?:[A-Z][a-z]{2,12}){1,3}|(?:[A-Z][a-z]{2,12}){1,4})(?:[._-]|$))*$`)

// busiest lists a few of the endpoints that pass a test.
func (t *endpoints) busiest(keep func(*endpoint) bool) string {
	const listed = 4
	all := slices.DeleteFunc(slices.Collect(maps.Values(t.byName)), func(e *endpoint) bool { return !keep(e) })
	slices.SortFunc(all, func(a, b *endpoint) int { return cmp.Or(b.requests-a.requests, strings.Compare(a.name, b.name)) })
	var names []string
	for _, e := range all[:min(len(all), listed)] {
		names = append(names, model.Plain(e.shown()))
	}
	if len(all) > listed {
		names = append(names, model.Count(len(all)-listed)+" more")
	}
	return strings.Join(names, ", ")
}
