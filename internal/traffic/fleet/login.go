package fleet

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// Login is the service from which each client gets its {token}.
type Login struct {
	URL    *url.URL
	Header http.Header
	// Body, if any, makes the request a POST.
	Body string
	// TokenPath is where the answer's JSON has the token. Empty takes the whole answer.
	TokenPath string
}

// A token goes into headers, URLs and JSON, and must not be able to break out of any.
var tokenPattern = regexp.MustCompile(`^[!#-\[\]-~]+$`)

const maxToken = 16 << 10

// login gets a token, and then takes the step that was planned.
func (c *client) login() {
	f := c.fleet
	began := f.now()
	event := observe.ClientEvent{Kind: observe.EventLogin, At: f.offset(began), Outcome: observe.Accepted, Status: http.StatusOK}
	c.fetch(c.newRequest(f.login.method, f.login), func(a answer) {
		r := a.refusal
		if r == nil {
			c.token, r = tokenIn(a.body, f.config.Login.TokenPath)
		}
		if r != nil {
			c.lastError = "login: " + r.reason
			c.decide(r.event(policy.Refused), f.now(), r.recordedIn(event))
			return
		}
		c.freshToken = true
		c.retry.Postpone(began, f.now())
		c.report(c.transport, event)
		c.takeStep()
	})
}

// tokenIn never quotes the answer, which holds secrets.
func tokenIn(body []byte, path string) (string, *refusal) {
	token, where := strings.Trim(string(body), "\" \r\n"), "the answer is not a bare token: say where it has one, as in --token-from json:access_token"
	if path != "" {
		token, where = gjson.GetBytes(body, path).Str, "the answer has no token at json:"+path
	}
	if len(token) > maxToken || !tokenPattern.MatchString(token) {
		return "", rejection(http.StatusOK, where)
	}
	return strings.Clone(token), nil
}

// afterRefusal puts a refusal to the policy. An old token that is refused is replaced, whatever the profile
// makes of the status. A new one that is refused is a refusal like any other.
func (c *client) afterRefusal(r *refusal, kind policy.EventKind) policy.Event {
	event, wasFresh := r.event(kind), c.freshToken
	c.freshToken = false
	if r.badToken && c.fleet.login != nil {
		if c.token = ""; !wasFresh {
			event.Outcome, event.NewToken = observe.Failed, true
		}
	}
	return event
}
