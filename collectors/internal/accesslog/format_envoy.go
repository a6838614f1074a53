package accesslog

import (
	"cmp"
	"strings"
	"time"

	"stormwatch/model/observe"
)

var envoy = format{name: "Envoy", parse: parseEnvoy}

// parseEnvoy reads Envoy's default format, and Istio's, which has more fields in the middle and at the end.
func parseEnvoy(line string, r *request) bool {
	_, date, f := cutAtDate(line, 10, 'T')
	if !f.atQuote() {
		return false
	}
	r.start = f.time(time.RFC3339, date)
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
	f.skip(2) // bytes
	r.end = r.start + observe.Millis(f.number(f.word()))
	f.skip(1)
	r.forwardedFor, r.agent = f.quoted(), f.quoted()
	if f.bad {
		return false
	}

	r.extra, r.ending = f.rest, envoyEnding(flags)
	r.abandoned = r.status == 0 && r.ending == observe.Left
	var peer string
	if istio {
		f.skip(6)
		peer = withoutPort(f.word())
	}
	r.address = cmp.Or(firstAddress(r.forwardedFor), peer)
	return true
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
