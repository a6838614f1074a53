package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"stormwatch/model/observe"
)

// Within says which step inside an open socket the server refused.
type Within uint8

// The steps. The zero value is for an HTTP answer, a close frame or a broken socket.
const (
	AtConnect      Within = iota + 1 // the protocol's connect message
	AtSubscription                   // a subscription, when it was asked for or later
	AtCompletion                     // a subscription that the server says is over
)

// ResubscribeRule is what a client does when a subscription is refused or ended, and its socket stays open.
type ResubscribeRule uint8

// The rules. Those that subscribe again do so on the same socket, and not after a completion.
const (
	ResubscribeByReconnecting ResubscribeRule = iota // unless it was denied
	ResubscribeNever
	ResubscribeUnlessDenied
	ResubscribeAlways
)

// CloseCodes is a set of WebSocket close codes, as ranges that include both ends.
type CloseCodes [][2]int

// Has reports whether code is in the set.
func (c CloseCodes) Has(code int) bool {
	return slices.ContainsFunc(c, func(r [2]int) bool { return code >= r[0] && code <= r[1] })
}

func parseCloseCodes(text string) (CloseCodes, error) {
	if text == "none" {
		return nil, nil
	}
	return listOf(func(item string) ([2]int, error) {
		first, last, isRange := strings.Cut(item, "..")
		if !isRange {
			last = first
		}
		low, _ := strconv.Atoi(first)
		high, _ := strconv.Atoi(last)
		if low < 1000 || high < low || high > 4999 {
			return [2]int{}, fmt.Errorf("%q is not a close code from 1000 to 4999: write a list like 1000,4400..4499, or none", item)
		}
		return [2]int{low, high}, nil
	})(text)
}

// stopsInside reports whether the profile takes for final what the server said inside an open socket.
func (p *Profile) stopsInside(e Event) bool {
	switch {
	case e.Within == AtConnect:
		return e.Fatal || p.StopsOnConnectRefusal
	case e.Within == 0:
		return e.Fatal || p.StopCodes.Has(e.CloseCode)
	case p.Resubscribe == ResubscribeByReconnecting:
		return e.Fatal
	}
	return p.Resubscribe == ResubscribeNever || e.Within == AtCompletion || (e.Fatal && p.Resubscribe == ResubscribeUnlessDenied)
}

// stopsAt reports whether the profile takes a refusal as final.
func (p *Profile) stopsAt(s *State, e Event) bool {
	switch {
	case e.NewToken:
		return false
	case p.stopsInside(e):
		return true
	case p.keepsSocket(e):
		return false
	case p.StopsOnFirstFailure && !s.hadStream:
		return true
	case e.WrongType:
		return !p.RetriesWrongType
	case e.Outcome == observe.Failed:
		return p.StopsOnNoAnswer && e.Status == 0
	case e.Outcome == observe.Expired:
		return p.OnExpired == ExpiryStop
	case e.Outcome == observe.Shed && e.Status < 400:
		return p.StopsOnClose // to the client, this is a stream that ended cleanly
	case e.CloseCode != 0 && p.StopCodes != nil:
		return false // it goes by the code alone
	}
	return !p.RetryOn.Has(e.Status)
}

// keepsSocket reports whether a client that does not stop at this event subscribes again on the same socket.
func (p *Profile) keepsSocket(e Event) bool {
	return e.Within == AtSubscription && p.Resubscribe >= ResubscribeUnlessDenied && !e.NewToken
}
