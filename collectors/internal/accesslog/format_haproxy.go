package accesslog

import (
	"strings"

	"stormwatch/model/observe"
)

// slowAnswer is a wait for headers after which a client may have given up.
const slowAnswer = 2000

var haproxy = format{name: "HAProxy", parse: parseHAProxy, forAgent: "add 'capture request header User-Agent len 200' to the frontend"}

// parseHAProxy reads `option httplog`, and httpslog, which appends to it.
func parseHAProxy(line string, r *request) bool {
	before, date, f := cutAtDate(line, 2, '/')
	if f.bad || f.atQuote() {
		return false
	}
	r.address, r.start = withoutPort(withoutPriority(lastWord(before))), f.time(wallTime(date))
	r.zoneless, r.prefix = true, before[:len(before)-len(lastWord(before))]
	f.skip(2) // the frontend, and backend/server
	timers := f.word()
	r.status = f.status()
	f.skip(1)
	r.cookies = orEmpty(f.word())
	f.skip(1)
	state := f.word()
	f.skip(2) // connections and queues
	if f.bad || strings.Count(timers, "/") != 4 || len(state) != 4 {
		return false
	}

	var wait, response, total int64
	for timer := range strings.SplitSeq(timers, "/") {
		wait, response, total = wait+max(0, total), total, f.number(timer)
	}
	r.end, r.unended, r.ending = r.start+observe.Millis(total), strings.Contains(timers, "+"), haproxyEnding(state[0])
	// Without abortonclose, HAProxy passes an answer on to a client that is long gone, and notices at a later write.
	r.abandoned = state[0] == 'C' && (response < 0 || (wait >= slowAnswer && total-wait < 2*wait))

	for first := true; strings.HasPrefix(f.rest, "{"); first = false {
		var captured string
		if captured, f.rest, _ = strings.Cut(f.rest[1:], "} "); first {
			r.agent = capturedAgent(captured)
		}
	}
	if !f.atQuote() || f.bad {
		return false
	}
	if uncut := f.rest[1:]; strings.Contains(uncut, `"`) {
		r.setRequestLine(f.quoted())
		r.extra = f.rest
	} else {
		r.setRequestLine(uncut) // HAProxy cuts a line at 1,024 bytes
	}
	return true
}

// haproxyEnding reads the first letter of the termination state.
func haproxyEnding(cause byte) observe.Outcome {
	switch cause {
	case 'C':
		return observe.Left
	case '-', 'c', 's': // a clean end, or one of HAProxy's timeouts
		return observe.Closed
	}
	return observe.Reset
}

// capturedAgent picks, among captured headers, which have no names, the first that begins with product/version.
func capturedAgent(captured string) string {
	for header := range strings.SplitSeq(captured, "|") {
		product, version, _ := strings.Cut(header, "/")
		version = strings.TrimPrefix(version, "v")
		if header == "node" || header == "undici" || header == "stormwatch" {
			return header // these give no version
		}
		if product != "" && !strings.ContainsAny(product, " :=") && len(version) > 2 &&
			version[0] >= '0' && version[0] <= '9' && strings.Contains(version[:min(len(version), 5)], ".") {
			return header
		}
	}
	return ""
}
