package fault

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/sse"
)

// Pacing words a policy's waits as HTTP answers.
type Pacing struct {
	policy.Pacing
	// RetryAfterDate sends Retry-After as an HTTP date.
	RetryAfterDate bool
}

// DefaultPacing is the policy's.
func DefaultPacing() Pacing { return Pacing{Pacing: policy.DefaultPacing()} }

// Register adds the settings as flags.
func (p *Pacing) Register(flags *pflag.FlagSet) {
	input.TextFlag(flags, &p.ShedWith, "shed-with", "status|retry", "shed with 503, or with 200 and a retry: field, which keeps EventSource alive")
	input.TextFlag(flags, &p.RetryAfter, "retry-after", "range", "wait asked of a shed client: random in a range, or a constant such as 10s")
	flags.BoolVar(&p.RetryAfterDate, "retry-after-date", p.RetryAfterDate, "send Retry-After as an HTTP date")
	input.TextFlag(flags, &p.RetryHint, "retry-hint", "range", "send a random retry: as each SSE stream opens, such as 1s..5s")
}

// Validate refuses waits that clients would not keep, and heartbeats that would take a core for each stream.
func (p Pacing) Validate(heartbeat time.Duration) error {
	switch {
	case max(p.RetryAfter.Max, p.RetryHint.Max) > policy.Longest:
		return errors.New("retry-after and retry-hint may be a day at most: a browser's timer overflows on a long wait, and fires at once")
	case heartbeat != 0 && heartbeat < time.Millisecond:
		return errors.New("heartbeat must be at least 1ms, or 0 for none")
	}
	return nil
}

// Hint draws the retry: for a stream that opens, or returns 0 if it gets none.
func (p Pacing) Hint() time.Duration { return p.OpeningHint(rand.Float64()) }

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
	case refusal.Reason == policy.ReasonOutage:
		return Answer{Status: refusal.Status, RetryAfter: policy.WholeSeconds(refusal.RetryAfter), date: p.RetryAfterDate}
	case isSSE && p.ShedWith == policy.ShedRetry:
		return p.Retry(0)
	}
	return Answer{Status: http.StatusServiceUnavailable, RetryAfter: p.StatusWait(rand.Float64()), date: p.RetryAfterDate}
}

// Retry is a shed with retry:, for a wait of at least this long.
func (p Pacing) Retry(least time.Duration) Answer {
	return Answer{Status: http.StatusOK, RetryHint: p.RetryWait(least, rand.Float64())}
}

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
