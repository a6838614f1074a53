package policy

import (
	"fmt"
	"strconv"
)

// WhileDown is what a client gets from the proxy or balancer while no instance is up. A value above zero is an
// HTTP status.
type WhileDown int

// The answers that are not a plain error status.
const (
	DownRefuses WhileDown = 0  // the connection is refused
	DownHangs   WhileDown = -1 // the request is never answered
	// DownRetries gives a request for an SSE stream 200 and a retry: field, and any other request 502.
	DownRetries WhileDown = 200
)

// Status is that of an answer which has no retry: field. It is 0 when there is no answer.
func (d WhileDown) Status() int {
	if d == DownRetries {
		const badGateway = 502
		return badGateway
	}
	return max(int(d), 0)
}

func (d WhileDown) String() string {
	switch d {
	case DownRefuses:
		return "refuse"
	case DownHangs:
		return "hang"
	}
	return strconv.Itoa(int(d))
}

// MarshalText implements encoding.TextMarshaler.
func (d WhileDown) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *WhileDown) UnmarshalText(text []byte) error {
	value := word(string(text))
	switch status, _ := strconv.Atoi(value); {
	case value == "refuse":
		*d = DownRefuses
	case value == "hang":
		*d = DownHangs
	case WhileDown(status) == DownRetries || (status >= 400 && status <= 599):
		*d = WhileDown(status)
	default:
		return fmt.Errorf("%q is not an answer: use refuse, hang, a status from 400 to 599, or 200 for a retry: field", value)
	}
	return nil
}
