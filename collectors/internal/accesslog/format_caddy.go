package accesslog

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

// caddyAccess begins the name of every logger of requests.
const caddyAccess = "http.log.access"

var caddy = format{name: "Caddy", parse: parseCaddy, forStart: "make the servers send a Date header"}

func parseCaddy(line string, r *request) bool {
	i := strings.Index(line, `{"`)
	if i < 0 || !strings.HasSuffix(line, "}") {
		return false
	}
	var duration observe.Millis
	var date string
	var isAccess, hasTime, hasDuration bool
	gjson.Parse(line[i:]).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "logger": // the error log has the same fields, for a request that the access log has too
			isAccess = strings.HasPrefix(value.Str, caddyAccess)
		case "ts":
			r.end, hasTime = caddyTime(value)
		case "duration":
			duration, hasDuration = caddyDuration(value)
			r.untimed = value.Raw == "0" || value.Str == "0s"
		case "status":
			r.status = int(min(max(value.Int(), 0), 999))
		case "request":
			caddyRequest(value, r)
		case "resp_headers":
			r.retryAfter, r.eventStream = value.Get("Retry-After.0").Str, strings.Contains(value.Raw, sse.ContentType)
			date = value.Get("Date.0").Str
		}
		return true
	})
	r.start, r.abandoned = r.end-duration, r.status == 0 || r.status == statusClientLeft
	r.brokenOff = r.untimed && r.status == http.StatusOK
	r.finished = !r.untimed && r.eventStream
	if r.brokenOff {
		// Caddy logs no duration for a stream that either side broke off. The answer's Date is its start.
		if t, err := http.ParseTime(date); err == nil && unixOf(t) < r.end {
			r.start, r.untimed, r.coarse = min(unixOf(t)+second/2, r.end-1), false, true
		}
	}
	return isAccess && hasTime && hasDuration
}

func caddyRequest(fields gjson.Result, r *request) {
	fields.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "remote_ip":
			r.address = cmp.Or(r.address, value.Str)
		case "client_ip":
			r.address = value.Str
		case "method":
			r.method = value.Str
		case "uri":
			r.target = value.Str
		case "headers":
			r.headers, r.agent = value.Raw, value.Get("User-Agent.0").Str
		}
		return true
	})
}

// caddyTime reads the default time_format, and iso8601 and rfc3339_nano.
func caddyTime(value gjson.Result) (observe.Millis, bool) {
	if value.Type == gjson.Number {
		return seconds(value.Raw)
	}
	return isoTime(value.Str)
}

// caddyDuration reads the default duration_format, and string.
func caddyDuration(value gjson.Result) (observe.Millis, bool) {
	if value.Type == gjson.Number {
		return seconds(value.Raw)
	}
	d, err := time.ParseDuration(value.Str)
	return observe.ToMillis(d), err == nil
}
