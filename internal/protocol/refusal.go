package protocol

import (
	"fmt"
	"regexp"
	"strings"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/ws"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Refusal is a server's no inside an open socket.
type Refusal struct {
	// Outcome is Rejected, Shed, Expired for a cursor, or Closed for an end that blames nobody.
	Outcome observe.Outcome
	// Reason is the server's own words. Show it through [Redact].
	Reason string
	// Final is set if the protocol tells its clients not to try again.
	Final bool
	// BadToken is set if a new token might get in.
	BadToken bool
	// CloseCode is set for a close frame, and Within for a refusal of the connect message or of a subscription.
	CloseCode int
	Within    policy.Within
}

var (
	aboutTokens = regexp.MustCompile(`(?i)auth|token|jwt|expired|forbidden|credential`)
	aboutLoad   = regexp.MustCompile(`(?i)overload|too many|rate.?limit|try again|unavailable|\bbusy\b|maximum connections|capacity`)
	// A server that is slow in a storm runs out its own timers, which is no verdict on the client. SignalR calls it cancelled.
	aboutTime = regexp.MustCompile(`(?i)time(d |-)?out|handshake was cancel`)
)

// refusal reads words that a protocol gives no code for.
func refusal(what, words string) Refusal {
	r := Refusal{Outcome: observe.Rejected, Reason: strings.TrimSuffix(what+": "+words, ": ")}
	switch {
	case aboutLoad.MatchString(words):
		r.Outcome = observe.Shed
	case aboutTime.MatchString(words):
		r.Outcome = observe.Closed
	default:
		r.BadToken = aboutTokens.MatchString(words)
	}
	return r
}

func ended(reason string) Refusal { return Refusal{Outcome: observe.Closed, Reason: reason} }

// Closed reads a close frame.
func (p *Protocol) Closed(code int, words string) Refusal {
	r := ended(strings.TrimSpace(fmt.Sprintf("closed with code %d %s", code, words)))
	switch r.CloseCode = code; {
	case code == ws.TryAgainLater:
		r.Outcome = observe.Shed
	case code == 1008 || code >= 3000:
		read := refusal("", words)
		r.Outcome, r.BadToken = read.Outcome, read.BadToken
	}
	if p.closed != nil {
		p.closed(code, &r)
	}
	return r
}

var longWord = regexp.MustCompile(`[\w.+/=~-]{20,}`)

// Redact makes a server's words fit to show. They may echo a credential, so the secrets given are
// masked, and so is any long word with a digit in it.
func Redact(words string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			words = strings.ReplaceAll(words, secret, "***")
		}
	}
	const enough = 1000 // more than is shown
	return model.Plain(longWord.ReplaceAllStringFunc(strings.Clone(words[:min(len(words), enough)]), func(word string) string {
		if strings.ContainsAny(word, "0123456789") {
			return "***"
		}
		return word
	}))
}
