package fault

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/internal/protocol/sse"
)

// ShedForm is how a client is told to come back later.
type ShedForm string

// The forms of a shed.
const (
	ShedStatus ShedForm = "status" // a status and Retry-After, which ends a standard EventSource for good
	ShedRetry  ShedForm = "retry"  // 200, a retry: field and a clean end
)

// MarshalText implements encoding.TextMarshaler.
func (f ShedForm) MarshalText() ([]byte, error) { return []byte(f), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *ShedForm) UnmarshalText(text []byte) error {
	form := ShedForm(strings.ToLower(strings.TrimSpace(string(text))))
	if form != ShedStatus && form != ShedRetry {
		return errors.New("use status or retry")
	}
	*f = form
	return nil
}

// Pacing is how a server or tap tells clients when to come back.
type Pacing struct {
	ShedWith   ShedForm
	RetryAfter input.Span
	// RetryAfterDate sends Retry-After as an HTTP date.
	RetryAfterDate bool
	// RetryHint is the range of a retry: field sent as each SSE stream opens. The zero span sends none.
	RetryHint input.Span
}

// DefaultPacing sheds with 503 and a Retry-After of 5 to 30 s.
func DefaultPacing() Pacing {
	return Pacing{ShedWith: ShedStatus, RetryAfter: input.Span{Min: 5 * time.Second, Max: 30 * time.Second}}
}

// Register adds the settings as flags.
func (p *Pacing) Register(flags *pflag.FlagSet) {
	input.TextFlag(flags, &p.ShedWith, "shed-with", "status|retry", "shed with 503, or with 200 and a retry: field, which keeps EventSource alive")
	input.TextFlag(flags, &p.RetryAfter, "retry-after", "range", "wait asked of a shed client: random in a range, or a constant such as 10s")
	flags.BoolVar(&p.RetryAfterDate, "retry-after-date", p.RetryAfterDate, "send Retry-After as an HTTP date")
	input.TextFlag(flags, &p.RetryHint, "retry-hint", "range", "send a random retry: as each SSE stream opens, such as 1s..5s")
}

// Hint draws the retry: for a stream that opens, or returns 0 if it gets none.
func (p Pacing) Hint() time.Duration { return draw(p.RetryHint) }

func draw(span input.Span) time.Duration {
	if span.Max == 0 {
		return 0
	}
	return max(span.At(rand.Float64()).Truncate(time.Millisecond), time.Millisecond)
}

// Answer is what a refused client is told.
type Answer struct {
	// Status is 0 for a reset connection.
	Status                int
	RetryAfter, RetryHint time.Duration
	date                  bool
}

// Answer words a refusal. Only an SSE client can be shed with retry:, and an outage keeps its own status.
func (p Pacing) Answer(refusal *Refusal, isSSE bool) Answer {
	switch {
	case refusal.Reason == ReasonOutage:
		return Answer{Status: refusal.Status, RetryAfter: wholeSeconds(refusal.RetryAfter), date: p.RetryAfterDate}
	case isSSE && p.ShedWith == ShedRetry:
		return p.Retry(0)
	}
	low := wholeSeconds(p.RetryAfter.Min)
	extra := rand.Int64N(int64(max(p.RetryAfter.Max-low, 0)/time.Second) + 1)
	return Answer{Status: http.StatusServiceUnavailable, RetryAfter: low + time.Duration(extra)*time.Second, date: p.RetryAfterDate}
}

// Retry is a shed with retry:. The range moves up to start at least, because one wait for all is a second wave.
func (p Pacing) Retry(least time.Duration) Answer {
	return Answer{Status: http.StatusOK, RetryHint: max(draw(p.RetryAfter)+max(least-p.RetryAfter.Min, 0), time.Millisecond)}
}

// wholeSeconds rounds up, because Retry-After has no fractions.
func wholeSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }

// Send writes the answer and closes the connection, which would otherwise sit idle for the whole wait.
func (a Answer) Send(w http.ResponseWriter, request *http.Request) {
	if a.Status == 0 {
		Abort(request)
	}
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	if request.ProtoMajor == 1 {
		header.Set("Connection", "close")
	}
	if a.RetryHint > 0 {
		header.Set("Content-Type", sse.ContentType)
		_, _ = w.Write(sse.AppendRetry(nil, a.RetryHint))
		return
	}
	switch {
	case a.RetryAfter > 0 && a.date:
		// Counted from the Date header, the wait is exact whatever the client's clock says.
		now := time.Now().UTC()
		header.Set("Date", now.Format(http.TimeFormat))
		header.Set("Retry-After", now.Add(a.RetryAfter).Format(http.TimeFormat))
	case a.RetryAfter > 0:
		header.Set("Retry-After", strconv.Itoa(int(a.RetryAfter/time.Second)))
	}
	http.Error(w, "no stream now: try again later", a.Status)
}
