package testkit

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

var handedOut sync.Map

// FreeAddress returns a loopback address for a program that cannot take port 0. The port lies below the
// ephemeral range, where no client socket of a parallel test will take it in the meantime.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener := Listen(tb)
	defer listener.Close()
	return listener.Addr().String()
}

// Listen takes a port as [FreeAddress] does, and keeps it. No client is given it while an outage has it closed.
func Listen(tb testing.TB) net.Listener {
	tb.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(22000))
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			return listener
		}
	}
	tb.Fatal("no free port")
	return nil
}
