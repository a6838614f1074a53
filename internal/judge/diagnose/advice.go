package diagnose

import (
	"fmt"
	"slices"
)

// HTTP statuses.
const (
	badRequest, unauthorized, forbidden, notFound, tooManyRequests = 400, 401, 403, 404, 429
	serverError, badGateway, unavailable, gatewayTimeout           = 500, 502, 503, 504
)

// Sender is who answered a client.
type Sender int

// The senders.
const (
	SenderUnknown Sender = iota
	SenderServer
	SenderProxy
)

// Stranding is what is known of the last thing that clients saw before they gave up. Any part may be unset.
type Stranding struct {
	// Status is the HTTP status that refused them, or 0.
	Status int
	// Sender is who sent it. An unknown one is a proxy for 502 and 504, which only gateways send.
	Sender Sender
	// CleanClose is set if they stopped when their stream ended cleanly.
	CleanClose bool
	// NotSSE is set for WebSocket and other clients that have no retry: field.
	NotSSE bool
}

// StrandedAdvice says what to do now about clients that gave up, and then how to prevent it.
func StrandedAdvice(s Stranding) string {
	return "Reload or restart these clients. To prevent it, " + s.prevention() + "."
}

func (s Stranding) prevention() string {
	retry := fmt.Sprintf("make clients retry a %d with backoff", s.Status)
	switch {
	case s.CleanClose:
		return "make clients reconnect after a clean close too"
	case s.Status == 0:
		return "make clients reconnect after every close and every error, with backoff and no limit on attempts"
	case s.Status == unauthorized || s.Status == forbidden:
		return fmt.Sprintf("make clients get a new token after a %d, and then reconnect", s.Status)
	case s.Status < badRequest:
		return fmt.Sprintf("find what answers %d with no stream, such as a login page, and make clients retry that too", s.Status)
	case s.Status < serverError && s.Status != tooManyRequests:
		return fmt.Sprintf("find why they got a %d, and make clients retry it if it can pass", s.Status)
	case s.NotSSE:
		return retry
	case s.sender() == SenderProxy:
		return retry + ", or have the proxy answer 200 with a retry: field while no server is up. The server cannot change the proxy's answer"
	case s.sender() == SenderServer:
		return retry + ", or have the server shed with 200 and a random retry: field"
	}
	return retry + ", or have whichever sent it, the server or a proxy, answer 200 with a random retry: field"
}

func (s Stranding) sender() Sender {
	if s.Sender == SenderUnknown && slices.Contains([]int{badGateway, gatewayTimeout}, s.Status) {
		return SenderProxy
	}
	return s.Sender
}

// senderOf says who sent a status, as far as the servers' own count of sheds tells.
func (f *facts) senderOf(status int) Sender {
	if status != unavailable && status != tooManyRequests {
		return SenderUnknown
	}
	for _, shed := range f.ShedByLayer {
		if shed.Layer == "server" && shed.Total != nil && *shed.Total > 0 {
			return SenderServer
		}
	}
	return SenderUnknown
}
