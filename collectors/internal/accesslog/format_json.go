package accesslog

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/model/observe"
)

var (
	envoyJSON   = format{name: "Envoy JSON", parse: jsonLayout(readEnvoyJSON)}
	traefikJSON = format{name: "Traefik JSON", parse: jsonLayout(readTraefikJSON), forAgent: traefik.forAgent}
	nginxJSON   = format{
		name: "nginx JSON", parse: jsonLayout(readNginxJSON),
		forStart: `add "msec" and "request_time" to log_format`, forMillis: `add "msec" to log_format`, forAgent: `add "http_user_agent" to log_format`,
	}
)

// field is a fact that a JSON line may have, under one of several names.
type field uint8

const (
	fieldEnd field = iota + 1
	fieldMsec
	fieldEnvoyStart
	fieldTraefikStart
	fieldSeconds
	fieldEnvoyDuration
	fieldTraefikDuration
	fieldStatus
	fieldRequestLine
	fieldMethod
	fieldTarget
	fieldPath
	fieldQuery
	fieldAddress
	fieldPeer
	fieldForwardedFor
	fieldAgent
	fieldFlags
	fieldBytesSent
	fieldServiceTime
	fieldServer
	fieldCount
)

// fieldNames has the names that Envoy Gateway, Istio and Traefik give, those of nginx's variables, and the
// usual short forms of the latter.
var fieldNames = func() map[string]field {
	names := map[string]field{}
	for f, list := range map[field]string{
		fieldEnd: "time_iso8601 time_local time timestamp @timestamp", fieldMsec: "msec", fieldEnvoyStart: "start_time", fieldTraefikStart: "StartUTC StartLocal",
		fieldSeconds: "request_time", fieldEnvoyDuration: "duration", fieldTraefikDuration: "Duration",
		fieldStatus: "status response_code DownstreamStatus status_code", fieldRequestLine: "request", fieldMethod: "method request_method RequestMethod",
		fieldTarget: "request_uri x-envoy-origin-path RequestPath", fieldPath: "path uri", fieldQuery: "args query_string request_query",
		fieldAddress: "remote_addr ClientHost client_ip remote_ip", fieldPeer: "downstream_remote_address",
		fieldForwardedFor: "x-forwarded-for x_forwarded_for http_x_forwarded_for", fieldAgent: "user-agent user_agent http_user_agent request_User-Agent",
		fieldFlags: "response_flags", fieldBytesSent: "bytes_sent", fieldServiceTime: "x-envoy-upstream-service-time upstream_service_time",
		fieldServer: "ServiceURL ServiceAddr",
	} {
		for name := range strings.FieldsSeq(list) {
			names[name] = f
		}
	}
	return names
}()

// jsonLine holds the text of each field, which is empty for null and "-".
type jsonLine [fieldCount]string

// objectIn returns the JSON object that ends a line, or "".
func objectIn(line string) string {
	if i := strings.IndexByte(line, '{'); i >= 0 && strings.HasSuffix(line, "}") {
		return line[i:]
	}
	return ""
}

func readJSON(object string) (j jsonLine) {
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		if f := fieldNames[key.Str]; f != 0 && j[f] == "" {
			j[f] = textOf(value)
		}
		return true
	})
	return j
}

func textOf(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return orEmpty(value.Str)
}

// jsonLayout returns the parser of flat JSON lines whose times read takes.
func jsonLayout(read func(*jsonLine, *request) bool) func(string, *request) bool {
	return func(line string, r *request) bool {
		if r.object = objectIn(line); r.object == "" {
			return false
		}
		j := readJSON(r.object)
		status := fields{rest: j[fieldStatus]}
		r.status, r.forwardedFor, r.agent = status.status(), j[fieldForwardedFor], j[fieldAgent]
		r.address = cmp.Or(firstAddress(j[fieldAddress]), firstAddress(r.forwardedFor), withoutPort(j[fieldPeer]))
		r.setRequestLine(j[fieldRequestLine])
		r.method, r.target = cmp.Or(j[fieldMethod], r.method), cmp.Or(j[fieldTarget], r.target, j[fieldPath])
		if j[fieldQuery] != "" && !strings.Contains(r.target, "?") {
			r.target += "?" + j[fieldQuery]
		}
		r.abandoned = r.status == statusClientLeft
		return !status.bad && j.hasPath() && read(&j, r)
	}
}

func (j *jsonLine) hasPath() bool { return j[fieldTarget]+j[fieldPath]+j[fieldRequestLine] != "" }

func readEnvoyJSON(j *jsonLine, r *request) (ok bool) {
	var f fields
	r.start, ok = isoTime(j[fieldEnvoyStart])
	r.end = r.start + observe.Millis(f.number(j[fieldEnvoyDuration]))
	r.applyEnvoyFlags(cmp.Or(j[fieldFlags], "-"), j[fieldServiceTime] == "" && cmp.Or(j[fieldBytesSent], "0") == "0")
	return ok && !f.bad
}

func readTraefikJSON(j *jsonLine, r *request) (ok bool) {
	var f fields
	r.start, ok = isoTime(j[fieldTraefikStart])
	r.end = r.start + observe.ToMillis(time.Duration(f.number(j[fieldTraefikDuration])))
	r.hijacked = r.status == 0 && j[fieldServer] != ""
	return ok && !f.bad
}

func readNginxJSON(j *jsonLine, r *request) (ok bool) {
	text := cmp.Or(j[fieldMsec], j[fieldEnd])
	if r.end, ok = seconds(text); !ok {
		if r.end, ok = isoTime(text); !ok {
			r.end, ok = commonLogTime(text)
		}
	}
	// A bare "duration" has no unit that can be relied on, unless it has the three decimals of $request_time.
	elapsed := j[fieldSeconds]
	if text := j[fieldEnvoyDuration]; elapsed == "" && len(text) > 4 && text[len(text)-4] == '.' {
		elapsed = text
	}
	duration, timed := seconds(elapsed)
	r.start, r.untimed, r.coarse = r.end-duration, !timed, !strings.Contains(text, ".")
	return ok && j[fieldEnvoyStart]+j[fieldTraefikStart] == ""
}

// lackingIn lists what a JSON line would need to be read. It is empty for any other line.
func lackingIn(line string) (lacking []string) {
	object := objectIn(line)
	if object == "" {
		return nil
	}
	j := readJSON(object)
	for _, need := range []struct {
		met  bool
		name string
	}{
		{readNginxJSON(&j, &request{}) || j[fieldEnvoyStart]+j[fieldTraefikStart] != "", "time (time_iso8601, msec or start_time)"},
		{j[fieldEnvoyStart] == "" || j[fieldEnvoyDuration] != "", "duration"},
		{j[fieldStatus] != "", "status (status or response_code)"},
		{j.hasPath(), "path (request, request_uri or path)"},
	} {
		if !need.met {
			lacking = append(lacking, need.name)
		}
	}
	return lacking
}

// jsonHeader finds a header in a flat object, under its own name or as nginx or Traefik name it.
func jsonHeader(object, name string) (value string) {
	gjson.Parse(object).ForEach(func(key, v gjson.Result) bool {
		if n := len(key.Str) - len(name); n >= 0 && sameName(key.Str[n:], name) {
			switch key.Str[:n] {
			case "", "http_", "sent_http_", "cookie_", "request_", "downstream_":
				value = textOf(v)
			}
		}
		return value == ""
	})
	return value
}

// unwrap returns the proxy's own line from one of Docker's json-file driver, behind Docker's time for it.
func unwrap(line string) string {
	if !strings.HasPrefix(line, `{"log":`) {
		return line
	}
	inner := strings.TrimSpace(gjson.Get(line, "log").Str)
	if inner == "" || inner[0] == '{' {
		return inner
	}
	return gjson.Get(line, "time").Str + " " + inner
}
