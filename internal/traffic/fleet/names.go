package fleet

import (
	"net/netip"
	"sync"
	"time"
)

// So many connections to a host name in each answerLife look it up for themselves.
const keptAnswers, answerLife = 32, time.Second

// answers holds the addresses at which the latest look-ups of a name reached a server. In a storm the other
// connections take these in turn. So they spread over the addresses as DNS does, and follow it within a second.
type answers struct {
	mu   sync.Mutex
	ring [keptAnswers]struct {
		address netip.AddrPort
		at      time.Time
	}
	oldest, turn int
}

// take returns an address, unless it is time for another look-up.
func (a *answers) take() (address netip.AddrPort, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.ring[a.oldest].at) > answerLife {
		return address, false
	}
	a.turn++
	return a.ring[a.turn%keptAnswers].address, true
}

// add takes where a look-up that began at some time led.
func (a *answers) add(address netip.AddrPort, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ring[a.oldest].address, a.ring[a.oldest].at = netip.AddrPortFrom(address.Addr().Unmap(), address.Port()), at
	a.oldest = (a.oldest + 1) % keptAnswers
}

// forget is for when one of the addresses has failed.
func (a *answers) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.ring[:])
}
