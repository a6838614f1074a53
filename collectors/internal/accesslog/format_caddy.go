package accesslog

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

var caddy = format{name: "Caddy", parse: parseCaddy, forStart: "Caddy logs no duration for a stream that was cut"}

func parseCaddy(line string, r *request) bool {
	i := strings.Index(line, `{"`)
	if i < 0 || !strings.HasSuffix(line, "}") {
		return false
	}
	var duration observe.Millis
	var isAccess, hasTime, hasDuration bool
	gjson.Parse(line[i:]).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "logger": // the error log has the same fields, for a request that the access log has too
			isAccess = strings.HasPrefix(value.Str, "http.log.access")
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
		}
		return true
	})
	r.start, r.abandoned = r.end-duration, r.status == 0 || r.status == statusClientLeft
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
	t, err := time.Parse(time.RFC3339, value.Str)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05Z0700", value.Str)
	}
	return observe.Millis(t.UnixMilli()), err == nil
}

// caddyDuration reads the default duration_format, and string.
func caddyDuration(value gjson.Result) (observe.Millis, bool) {
	if value.Type == gjson.Number {
		return seconds(value.Raw)
	}
	d, err := time.ParseDuration(value.Str)
	return observe.ToMillis(d), err == nil
}
