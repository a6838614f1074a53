package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func TestAnswersAreSharedInTurnAndOnlyWhileFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a answers
		first, second := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.2:1")
		for i := range keptAnswers {
			_, shared := a.take()
			equal(t, "shared before there are enough", shared, false)
			a.add(map[bool]netip.AddrPort{true: first, false: second}[i%4 == 0], time.Now())
		}
		taken := map[netip.AddrPort]int{}
		for range 10 * keptAnswers {
			address, _ := a.take()
			taken[address]++
		}
		equal(t, "a weight of one in four", taken[first]*3, taken[second])
		time.Sleep(answerLife + 1)
		_, shared := a.take()
		equal(t, "shared after a second", shared, false)
	})
}

// resolverOf answers every question for an IPv4 address from memory.
func resolverOf(addresses *atomic.Pointer[[][4]byte]) *net.Resolver {
	answer := func(conn net.Conn) {
		defer conn.Close()
		var size uint16
		_ = binary.Read(conn, binary.BigEndian, &size)
		query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
		var m dnsmessage.Message
		if m.Unpack(query) != nil {
			return
		}
		m.Response, m.Authoritative = true, true
		if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
			for _, address := range *addresses.Load() {
				m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: address}})
			}
		}
		packed := must(m.Pack())
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...))
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go answer(theirs)
		return ours, nil
	}}
}

func TestAFleetFollowsItsHostToAnotherAddress(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs a second loopback address")
	}
	t.Parallel()
	const clients = 200
	var mu sync.Mutex
	var reached []string
	record := func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		reached = append(reached, r.Context().Value(http.LocalAddrContextKey).(net.Addr).String())
		mu.Unlock()
		holds(hello)(w, r)
	}
	old, moved := serve(t, record), unstarted(t, record)
	_, port, _ := net.SplitHostPort(old.Listener.Addr().String())
	moved.Listener.Close()
	moved.Listener = must(net.Listen("tcp", "127.0.0.2:"+port))
	moved.Start()

	var addresses atomic.Pointer[[][4]byte]
	addresses.Store(&[][4]byte{{127, 0, 0, 1}})
	config := configFor(t, "http://push.test.:"+port, clients, "fixed base=0s..100ms connect_timeout=none")
	config.resolver, config.Ramp = resolverOf(&addresses), new(100*time.Millisecond)
	f := run(t, config)
	storms := int64(1)
	storm := func() {
		f.awaitTransport(observe.Streaming)
		f.act(observe.Action{Kind: observe.ActionDrop})
		storms++
		testkit.Eventually(t, "everyone to be back", func() bool { return f.page().Accepted == storms*clients })
	}
	allReached := func(server *script) {
		mu.Lock()
		defer mu.Unlock()
		if last := slices.Compact(slices.Clone(reached[len(reached)-clients:])); !slices.Equal(last, []string{server.Listener.Addr().String()}) {
			t.Errorf("storm %d reached %v", storms, last)
		}
	}
	storm()
	allReached(old)

	addresses.Store(&[][4]byte{{127, 0, 0, 2}, {127, 0, 0, 1}})
	time.Sleep(answerLife)
	storm()
	allReached(moved)

	// A shared address that has just died costs nobody an attempt.
	moved.Listener.Close()
	storm()
	allReached(old)
	equal(t, "failed attempts", slices.ContainsFunc(f.page().Events, func(e observe.ClientEvent) bool { return e.Outcome == observe.Failed }), false)
}

func TestAVerifiedChainVouchesForNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		roots := x509.NewCertPool()
		sent := func(host string, lasts time.Duration, trusted bool) (state tls.ConnectionState) {
			chain, root := chainFor(host, time.Now().Add(lasts))
			if trusted {
				roots.AddCert(root)
			}
			for _, raw := range chain.Certificate {
				state.PeerCertificates = append(state.PeerCertificates, must(x509.ParseCertificate(raw)))
			}
			return state
		}
		s := securer{roots: roots}
		accepts := func(host string, state tls.ConnectionState) bool {
			return s.config(host, "").VerifyConnection(state) == nil
		}
		good := sent("a.test", 3*time.Second, true)
		equal(t, "its own host", accepts("a.test", good), true)
		equal(t, "from memory", accepts("a.test", good), true)
		equal(t, "another host", accepts("b.test", good), false)
		equal(t, "without its intermediate", accepts("a.test", tls.ConnectionState{PeerCertificates: good.PeerCertificates[:1]}), false)
		equal(t, "another authority", accepts("a.test", sent("a.test", time.Hour, false)), false)
		time.Sleep(4 * time.Second)
		equal(t, "once it has expired", accepts("a.test", good), false)
	})
}
