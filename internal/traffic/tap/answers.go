package tap

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/fault"
	"stormwatch/model"
	"stormwatch/model/observe"
)

func (x *exchange) outcomeOf(status int) observe.Outcome {
	return protocol.OutcomeOf(status, cursorOf(x.request) != "")
}

func (x *exchange) eventFor(response *http.Response) observe.ClientEvent {
	return observe.ClientEvent{
		Outcome: x.outcomeOf(response.StatusCode), Status: response.StatusCode,
		RetryAfter: observe.ToMillis(protocol.RetryAfter(response.Header, time.Now())),
	}
}

// record reports the attempt's answer. It comes before the answer is sent, so that the client's next
// attempt cannot overtake it.
func (x *exchange) record(event observe.ClientEvent, problem string) *client {
	if x.longPoll != nil {
		return nil
	}
	event.Cursor = cursorOf(x.request)
	return x.tap.roster.attempted(&x.attempt, event, problem, x.relay)
}

// remedied reports whether a shed is to be reworded as retry:.
func (x *exchange) remedied(status int) bool {
	return x.tap.config.ShedWith == policy.ShedRetry && protocol.IsShed(status) && x.isSSE()
}

// refuse gives the tap's own answer to an attempt.
func (x *exchange) refuse(answer fault.Answer, ownCap bool) {
	if p := x.shedsInBand(answer.Status, ownCap); p != nil {
		x.shedInBand(p)
		return
	}
	if x.remedied(answer.Status) {
		answer = x.tap.config.Retry(answer.RetryAfter)
	}
	event := observe.ClientEvent{
		Outcome: x.outcomeOf(answer.Status), Status: answer.Status,
		RetryAfter: observe.ToMillis(answer.RetryAfter), RetryHint: observe.ToMillis(answer.RetryHint),
	}
	problem := describe(answer.Status) + " from the tap"
	if answer.RetryHint > 0 {
		event.Outcome, problem = observe.Shed, "shed with retry: by the tap"
	}
	x.record(event, problem)
	// A page on another origin must be able to read this answer as it would the server's. It holds no data.
	if origin := x.request.Header.Get("Origin"); origin != "" {
		x.Header().Set("Access-Control-Allow-Origin", origin)
		x.Header().Set("Access-Control-Allow-Credentials", "true")
		x.Header().Set("Access-Control-Expose-Headers", "Retry-After")
	}
	answer.Send(x.ResponseWriter, x.request)
}

func describe(status int) string {
	if status == 0 {
		return "connection reset"
	}
	return fmt.Sprintf("%d %s", status, http.StatusText(status))
}

// refusedUpstream handles an upstream's answer to an attempt that is not a stream.
func (x *exchange) refusedUpstream(response *http.Response) error {
	event, problem := x.eventFor(response), describe(response.StatusCode)
	switch {
	case x.remedied(response.StatusCode), x.shedsInBand(response.StatusCode, false) != nil:
		x.refuse(fault.Answer{Status: response.StatusCode, RetryAfter: event.RetryAfter.Duration()}, false)
		return errAnswered
	case event.Outcome == observe.Accepted && response.StatusCode >= http.StatusMultipleChoices:
		return nil // a redirect: the request that follows it is the attempt
	case event.Outcome == observe.Accepted:
		event.Outcome, problem = observe.Rejected, problem+", but not a stream"
	}
	x.record(event, problem)
	return nil
}

// failed is ReverseProxy's ErrorHandler.
func (x *exchange) failed(_ http.ResponseWriter, _ *http.Request, err error) {
	switch {
	case errors.Is(err, errAnswered):
		return
	case x.relay != nil:
		return // an upgrade that broke half way, which the relay reports
	case x.longPoll != nil && !x.isAttempt:
		x.longPoll.failed(x)
	}
	event, problem := observe.ClientEvent{Outcome: observe.Failed}, "upstream: "+model.Plain(err.Error())
	switch {
	case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL):
		event.Outcome, problem = observe.Local, "the tap is out of files or ports: it needs two files a stream (ulimit -n)"
	case x.request.Context().Err() != nil:
		event.Abandoned, problem = true, "hung up before the upstream answered"
	case x.stream != nil && x.stream.Cut() != "":
		problem = "cut by the tap before the upstream answered"
	}
	if x.isAttempt {
		// Without the tap this client would have got no answer, and retried. A 502 would end an EventSource for good.
		x.record(event, problem)
		fault.Abort(x.request)
	}
	if x.poll {
		event.Cursor = cursorOf(x.request)
		x.tap.roster.polled(x.requester, x.start, event)
	}
	http.Error(x.ResponseWriter, "stormwatch tap: "+problem, http.StatusBadGateway)
}
