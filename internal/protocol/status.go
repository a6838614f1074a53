package protocol

import (
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

// Header is an answer's headers, as http.Header has them.
type Header interface{ Get(name string) string }

// OutcomeOf says what an HTTP status means for a request, which presented a cursor or did not. Status 0
// is no answer. Accepted only means not refused: whether it is a stream depends on what follows.
func OutcomeOf(status int, withCursor bool) observe.Outcome {
	switch {
	case status == 0:
		return observe.Failed
	case IsShed(status):
		return observe.Shed
	case status == 410 && withCursor:
		return observe.Expired
	case status < 400:
		return observe.Accepted
	}
	return observe.Rejected
}

// IsShed reports whether a status means "later", whatever a client makes of it.
func IsShed(status int) bool {
	return status == 429 || status == 502 || status == 503 || status == 504 || status == 529
}

// IsEventStream reports whether an answer begins a stream of server-sent events.
func IsEventStream(status int, header Header) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return status == 200 && strings.EqualFold(strings.TrimSpace(mediaType), sse.ContentType)
}

// RetryAfter returns the wait that an answer asks for, up to a day, or 0. A date is read against the
// answer's own Date if it has one, so that the two clocks need not agree.
func RetryAfter(header Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, policy.Longest.Seconds()) * float64(time.Second))
	}
	until, ok := parseDate(text)
	if !ok {
		return 0
	}
	if sent, ok := parseDate(header.Get("Date")); ok {
		now = sent
	}
	return min(max(until.Sub(now), 0), policy.Longest)
}

// parseDate takes the three forms of RFC 9110 section 5.6.7.
func parseDate(text string) (time.Time, bool) {
	for _, layout := range []string{"Mon, 02 Jan 2006 15:04:05 GMT", time.RFC850, time.ANSIC} {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}
