package accesslog

import (
	"cmp"
	"net/http"
	"strings"

	"stormwatch/model/observe"
)

var envoy = format{name: "Envoy", parse: parseEnvoy}

// parseEnvoy reads Envoy's default format, and Istio's, which has more fields in the middle and at the end.
func parseEnvoy(line string, r *request) bool {
	_, date, f := cutAtDate(line, 10, 'T')
	if !f.atQuote() {
		return false
	}
	r.start = f.time(isoTime(date))
	r.setRequestLine(f.quoted())
	r.status = f.status()
	flags := f.word()
	istio := f.rest != "" && (f.rest[0] < '0' || f.rest[0] > '9')
	if istio {
		f.skip(2)
	}
	if istio || f.atQuote() {
		f.quoted() // why the upstream's transport failed
	}
	f.skip(1) // bytes received
	sent := f.word()
	r.end = r.start + observe.Millis(f.number(f.word()))
	serviceTime := f.word()
	r.forwardedFor, r.agent = f.quoted(), f.quoted()
	if f.bad {
		return false
	}

	r.extra = f.rest
	r.applyEnvoyFlags(flags, sent == "0" && serviceTime == "-")
	var peer string
	if istio {
		f.skip(6)
		peer = withoutPort(f.word())
	}
	r.address = cmp.Or(firstAddress(r.forwardedFor), peer)
	return true
}

// envoyRefusals has, for each flag with which Envoy answers by itself, the status that it gives outside gRPC.
var envoyRefusals = map[string]int{
	"UH": 503, "UF": 503, "UO": 503, "URX": 503, "NC": 503, "OM": 503, "DO": 503, "UDO": 503, "DF": 503, "LH": 503,
	"RL": 429, "RLSE": 500, "NR": 404, "UAEX": 403,
}

// envoyBreaks does the same for the flags that a stream which was cut has too.
var envoyBreaks = map[string]int{"UC": 503, "UR": 503, "LR": 503, "UT": 504, "UPE": 502}

// applyEnvoyFlags says how the request ended. With unanswered set, no server is known to have sent anything.
// Envoy refuses gRPC with a 200, and puts the reason in a trailer that the log lacks.
func (r *request) applyEnvoyFlags(flags string, unanswered bool) {
	r.ending = envoyEnding(flags)
	r.abandoned = r.status == 0 && r.ending == observe.Left
	if r.status != http.StatusOK || !unanswered {
		return
	}
	for flag := range strings.SplitSeq(flags, ",") {
		if r.status = cmp.Or(envoyRefusals[flag], r.status); r.end-r.start < longAnswer {
			r.status = cmp.Or(envoyBreaks[flag], r.status)
		}
	}
}

func envoyEnding(flags string) observe.Outcome {
	ending := observe.Reset
	for flag := range strings.SplitSeq(flags, ",") {
		switch flag {
		case "DC", "DR": // the client closed the connection, or reset the stream
			return observe.Left
		case "-", "SI", "DT", "UMSDR": // a clean end, or a limit on idling or on duration
			ending = observe.Closed
		}
	}
	return ending
}
