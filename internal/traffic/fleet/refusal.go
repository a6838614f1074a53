package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/policy/backoff"
	"stormwatch/model/observe"
)

// refusal is why a request gave no stream or no answer.
type refusal struct {
	outcome observe.Outcome
	status  int
	reason  string
	// final is set when the client's profile does not try again.
	final bool
	// retryAfter comes from the header, and hint from a shed made with retry:.
	retryAfter, hint time.Duration
}

// wait is what the server asked for, or 0.
func (r *refusal) wait() time.Duration { return max(r.retryAfter, r.hint) }

// laterStatuses are sheds, whatever a client makes of them.
var laterStatuses = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

func rejection(status int, reason string) *refusal {
	return &refusal{outcome: observe.Rejected, status: status, reason: reason, final: true}
}

// refusalOf reads an answer whose status is not the one hoped for.
func (c *client) refusalOf(a *answer) *refusal {
	p, status := c.profile(), a.StatusCode
	r := rejection(status, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))))
	r.final, r.retryAfter = !p.retryOn.has(status), retryAfter(a.Header, time.Now())
	switch {
	case status == http.StatusGone && c.presented() != "":
		r.outcome, r.final = observe.Expired, p.onExpired == expiryStop
	case slices.Contains(laterStatuses, status) || slices.Contains(p.retryOn.listed, status):
		r.outcome = observe.Shed
	}
	return r
}

// retryAfter returns the wait that a header asks for, or 0. A date is read against the answer's own
// Date, so that the two clocks need not agree.
func retryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, backoff.Longest.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), backoff.Longest)
}

// failure reads the error of a request that got no answer.
func failure(err error) *refusal {
	if errors.Is(err, errCut) || errors.Is(err, context.Canceled) {
		return &refusal{outcome: observe.Left}
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return rejection(0, "certificate rejected: "+strings.TrimPrefix(bad.Err.Error(), "x509: "))
	}
	if reason := localCause(err); reason != "" {
		return &refusal{outcome: observe.Local, reason: reason}
	}
	return &refusal{outcome: observe.Failed, reason: describe(err)}
}

// describe leaves out the addresses, which would make every client's error a different one.
func describe(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "lookup " + lookup.Name + ": " + lookup.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	operation, onSocket := errors.AsType[*net.OpError](err)
	switch {
	case onSocket && operation.Timeout():
		return "no answer in time"
	case onSocket:
		return operation.Err.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "connection closed early"
	}
	return err.Error()
}
