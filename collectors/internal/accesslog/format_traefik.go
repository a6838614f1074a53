package accesslog

import (
	"strings"

	"stormwatch/model/observe"
)

var traefik = format{
	name: "Traefik", parse: parseTraefik,
	forAgent: "set accessLog.fields.headers.names.User-Agent to keep",
}

func parseTraefik(line string, r *request) bool {
	f := parseCombined(line, r)
	if f.bad || !isTraefikTail(f.rest) {
		return false
	}
	// Unlike nginx, Traefik logs the time of the start.
	r.start = r.end
	r.end += observe.Millis(f.number(strings.TrimSuffix(lastWord(f.rest), "ms")))
	// Status 0 from a server means that Traefik handed the connection over, as it does for a WebSocket.
	r.hijacked = r.status == 0 && strings.Contains(f.rest, "://")
	return !f.bad
}

// isTraefikTail recognises `12 "router" "http://server" 4983ms`.
func isTraefikTail(tail string) bool {
	return strings.HasSuffix(tail, "ms") && tail[0] >= '0' && tail[0] <= '9' && strings.Count(tail, " ") >= 3
}
