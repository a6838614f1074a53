package accesslog

import (
	"strings"

	"stormwatch/model/observe"
)

var ingressNginx = format{name: "ingress-nginx", parse: parseIngress, forMillis: "add $msec to the end of log-format-upstream"}

func parseIngress(line string, r *request) bool {
	f := parseCombined(line, r)
	duration, is := ingressDuration(f)
	if !is {
		return false
	}
	r.extra = f.rest
	addedTimes(r) // only for $msec
	r.start = r.end - duration
	return true
}

// ingressDuration reads "$request_length $request_time [$proxy_upstream_name]".
func ingressDuration(f fields) (observe.Millis, bool) {
	length, elapsed := f.word(), f.word()
	if f.bad || !strings.HasPrefix(f.rest, "[") {
		return 0, false
	}
	f.number(length)
	duration, ok := seconds(elapsed)
	return duration, ok && !f.bad
}
