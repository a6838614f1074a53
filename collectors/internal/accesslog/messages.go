package accesslog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"stormwatch/model/observe"
)

// maxNotices bounds the notices that wait for their page.
const maxNotices = 10_000

var (
	// serverChange is HAProxy's. The reason ends before its details, which quote the server's own answer.
	serverChange = regexp.MustCompile(`(?:Server (\S{1,100}) is (DOWN|UP|going DOWN for maintenance)(?:, reason: ([\w ]{1,60}))?|backend '?([^\s']{1,100})'? has no server available)`)
	// ownMessage matches how HAProxy, nginx, ingress-nginx, Envoy and Traefik begin what is not a request.
	ownMessage = regexp.MustCompile(`\[(?:NOTICE|WARNING|ALERT|notice|info|warn|warning|error|crit|alert)\]|Proxy \S+ st(?:arted|opped)|` +
		`SSL handshake failure|(?:^| )[IWE]\d{4} \d\d:|Z (?:INF|WRN|ERR) `)
)

// message takes a line that is no request, and reports whether it is a proxy's own message. Such a line has no
// time that can be relied on, so it gets that of the request before it.
func (p *parser) message(line string, at observe.Millis) bool {
	if strings.HasPrefix(line, "{") {
		// Caddy's errors describe a request too, which its access log has again.
		fields := gjson.GetMany(line, "level", "logger", "request", "status", "DownstreamStatus")
		isRequest := fields[2].Exists() || fields[3].Exists() || fields[4].Exists()
		return fields[0].Exists() && gjson.Valid(line) && (!isRequest || strings.HasPrefix(fields[1].Str, "http.") && !strings.HasPrefix(fields[1].Str, caddyAccess))
	}
	line = line[:min(len(line), 400)]
	m := serverChange.FindStringSubmatch(line)
	if m == nil {
		return ownMessage.MatchString(line)
	}
	notice := observe.Notice{At: at, Text: "HAProxy: server " + m[1] + " is " + m[2], Trouble: m[2] != "UP"}
	switch {
	case m[4] != "":
		notice.Text = "HAProxy: backend " + m[4] + " has no server available"
	case m[3] != "":
		notice.Text += " (" + m[3] + ")"
	}
	// HAProxy says it on standard error and in its log, which may be one file.
	recent := p.notices[max(0, len(p.notices)-2):]
	if len(p.notices) < maxNotices && !slices.ContainsFunc(recent, func(n observe.Notice) bool { return n.Text == notice.Text && at-n.At < second }) {
		p.notices = append(p.notices, notice)
	}
	return true
}

// takeNotices removes those up to a time, and returns those of them that are not before another.
func (p *parser) takeNotices(from, until observe.Millis) (taken []observe.Notice) {
	p.notices = slices.DeleteFunc(p.notices, func(n observe.Notice) bool {
		if n.At <= until && n.At >= from {
			taken = append(taken, n)
		}
		return n.At <= until
	})
	return taken
}
