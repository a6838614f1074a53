package accesslog

import (
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/identity"
	"stormwatch/model/observe"
)

// format is one proxy's default log.
type format struct {
	name string
	// parse reports whether a line is of this format. No line is of two.
	parse func(line string, r *request) bool
	// These say what to change so that lines give a stream's start, milliseconds and the user agent.
	forStart, forMillis, forAgent string
}

var formats = []*format{&haproxy, &nginx, &ingressNginx, &envoy, &caddy, &traefik, &alb, &envoyJSON, &traefikJSON, &nginxJSON}

const formatNames = "HAProxy, nginx, ingress-nginx, Envoy, Caddy, Traefik or AWS ALB"

// request is one line. Its strings are parts of the line, which may hold secrets: copy what is kept.
type request struct {
	// start and end are Unix times. With untimed set the line has only the end, and start equals it.
	start, end observe.Millis
	untimed    bool
	// coarse is set when the times are good to a second only, and unended for a line written before the end.
	coarse, unended bool
	// lastDate outlives the line, since the next is mostly of the same second.
	lastDate parsedDate
	// zoneless is set when the times are those of the proxy's wall clock. prefix is what came before its line.
	zoneless bool
	prefix   string

	method, target string
	status         int
	// abandoned is set when the client left before the answer, and eventStream when the answer's type is known to be one.
	abandoned, eventStream bool
	// hijacked is set when the line has no status, because the proxy handed the connection over.
	hijacked bool
	// A recent Caddy tells a stream that was brokenOff from one that the server finished. An old one logs both alike.
	brokenOff, finished bool
	// ending is how a stream ended, where the format says.
	ending observe.Outcome

	address, forwardedFor, agent, cookies, retryAfter string
	// headers is a JSON object of lists, object a flat JSON line, and extra whatever follows the format's own fields.
	headers, object, extra string
}

// setRequestLine takes "GET /path HTTP/1.1". A proxy also logs what is no request at all, which has no target.
func (r *request) setRequestLine(text string) {
	r.method, text, _ = strings.Cut(text, " ")
	r.target, _, _ = strings.Cut(text, " ")
	if !strings.HasPrefix(r.target, "/") {
		r.target = withoutOrigin(r.target)
	}
}

// withoutOrigin returns the path and query of a whole URL, and "" for anything else.
func withoutOrigin(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		return rest[i:]
	}
	return ""
}

func (r *request) outcome() observe.Outcome {
	switch outcome := protocol.OutcomeOf(r.status, true); {
	case r.abandoned:
		return observe.Failed
	case r.hijacked:
		return observe.Accepted
	case outcome == observe.Accepted && r.status != 200 && r.status != 101:
		return observe.Rejected // a redirect, or the 204 that tells an EventSource to stop
	default:
		return outcome
	}
}

// header returns a request header, if the line has it.
func (r *request) header(name string) (value string) {
	if r.headers == "" {
		return r.added(name)
	}
	gjson.Parse(r.headers).ForEach(func(key, values gjson.Result) bool {
		if strings.EqualFold(key.Str, name) {
			value = values.Get("0").Str
		}
		return value == ""
	})
	if value == "REDACTED" { // Caddy's stand-in for credentials
		return ""
	}
	return value
}

// added returns a field that the user added to the format.
func (r *request) added(name string) string {
	if r.object != "" {
		return jsonHeader(r.object, name)
	}
	return addedField(r.extra, name)
}

// id returns the client's name in a source, or "" if the line lacks it.
func (r *request) id(s identity.Source) string {
	switch {
	case s.Part == identity.Query:
		_, query, _ := strings.Cut(r.target, "?")
		value := pairValue(query, "&", s.Name)
		if plain, err := url.QueryUnescape(value); err == nil {
			return plain
		}
		return value
	case s.Part == identity.Cookie:
		for _, cookies := range []string{r.cookies, r.header("Cookie")} {
			if value := pairValue(cookies, ";", s.Name); value != "" {
				return value
			}
		}
		return r.added(s.Name)
	case s.Part == identity.Address:
		return r.address
	case strings.EqualFold(s.Name, "X-Forwarded-For"):
		if r.forwardedFor != "" {
			return firstAddress(r.forwardedFor)
		}
		return firstAddress(r.header(s.Name))
	}
	return r.header(s.Name)
}
