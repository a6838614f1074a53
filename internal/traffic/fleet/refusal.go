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
	"strings"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// refusal is why a request gave no stream or no answer.
type refusal struct {
	outcome observe.Outcome
	status  int
	reason  string
	// fatal is set when no profile tries again.
	fatal bool
	// wrongType is set for a 200 that is no stream.
	wrongType bool
	// retryAfter comes from the header, and hint from a shed made with retry:.
	retryAfter, hint time.Duration
	// badToken is set if a new token might get in, inBand if the no came inside an open socket, and
	// abandoned if the client stopped waiting.
	badToken, inBand, abandoned bool
	closeCode                   int
	within                      policy.Within
}

func (r *refusal) Error() string { return r.reason }

func (r *refusal) recordedIn(event observe.ClientEvent) observe.ClientEvent {
	event.Outcome, event.Status, event.RetryAfter, event.Abandoned = r.outcome, r.status, observe.ToMillis(r.retryAfter), r.abandoned
	if r.inBand {
		event.Reason = r.reason
	}
	return event
}

func (r *refusal) event(kind policy.EventKind) policy.Event {
	return policy.Event{
		Kind: kind, Outcome: r.outcome, Status: r.status, Wait: max(r.retryAfter, r.hint),
		Fatal: r.fatal, WrongType: r.wrongType, CloseCode: r.closeCode, Within: r.within,
	}
}

func rejection(status int, reason string) *refusal {
	return &refusal{outcome: observe.Rejected, status: status, reason: reason, fatal: true}
}

// refusalOf reads an answer whose status is not the one hoped for.
func (c *client) refusalOf(a *http.Response) *refusal {
	status := a.StatusCode
	r := &refusal{
		outcome: protocol.OutcomeOf(status, c.presented() != ""), status: status, retryAfter: protocol.RetryAfter(a.Header, time.Now()),
		reason:   strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))),
		badToken: status == http.StatusUnauthorized || status == http.StatusForbidden,
	}
	switch {
	case r.outcome == observe.Accepted:
		r.outcome = observe.Rejected
	case r.outcome == observe.Rejected && slices.Contains(c.profile().RetryOn.Listed, status):
		r.outcome = observe.Shed // the user has said that this server means "later" by it
	}
	return r
}

// failure reads the error of a request that got no answer.
func failure(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return rejection(0, "certificate rejected: "+strings.TrimPrefix(bad.Err.Error(), "x509: "))
	}
	if reason := localCause(err); reason != "" {
		return &refusal{outcome: observe.Local, reason: reason}
	}
	return &refusal{outcome: observe.Failed, reason: describe(err), abandoned: timedOut(err)}
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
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
	case timedOut(err):
		return "no answer in time"
	case onSocket:
		return operation.Err.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "connection closed early"
	}
	return err.Error()
}
