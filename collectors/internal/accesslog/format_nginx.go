package accesslog

import (
	"strings"

	"stormwatch/model/observe"
)

// statusClientLeft is what nginx, Traefik and Caddy log when a client leaves before the answer.
const statusClientLeft = 499

var nginx = format{
	name: "nginx", parse: parseNginx,
	forStart:  "add $msec $request_time to the end of log_format",
	forMillis: "add $msec to the end of log_format",
	forAgent:  "use the combined format",
}

func parseNginx(line string, r *request) bool {
	f := parseCombined(line, r)
	if f.bad {
		return false
	}
	if _, is := ingressDuration(f); is || isTraefikTail(f.rest) {
		return false
	}
	r.extra = f.rest
	if f.atQuote() { // the format "main" of nginx's own packages
		if text := f.quoted(); strings.Count(text, ".") > 2 || strings.Contains(text, ":") {
			r.forwardedFor = text
		}
	}
	duration, found := addedTimes(r)
	r.start, r.untimed = r.end-duration, !found
	return true
}

// parseCombined reads the fields that nginx, ingress-nginx and Traefik share, and takes the time for the end.
func parseCombined(line string, r *request) fields {
	before, date, f := cutAtDate(line, 2, '/')
	if !f.atQuote() {
		return fields{bad: true}
	}
	r.address, r.coarse = clientIn(before), true
	r.end = f.time(r.lastDate.read(date))
	r.setRequestLine(f.quoted())
	r.status = f.status()
	r.abandoned = r.status == statusClientLeft
	if f.skip(1); f.atQuote() {
		f.quoted() // the referer
		r.agent = f.quoted()
	}
	return f
}

// addedTimes looks for $msec, which refines the end, and returns $request_time: the first other decimal number.
func addedTimes(r *request) (duration observe.Millis, found bool) {
	for f := (fields{rest: r.extra}); f.rest != ""; {
		name, text := f.added()
		if len(text) < 5 || text[len(text)-4] != '.' {
			continue
		}
		switch n, ok := seconds(text); {
		case !ok:
		case n >= r.end && n < r.end+1000:
			r.end, r.coarse = n, false
		case n <= maxDuration && ((name == "" && !found) || name == "rt" || name == "request_time"):
			duration, found = n, true
		}
	}
	return duration, found
}
