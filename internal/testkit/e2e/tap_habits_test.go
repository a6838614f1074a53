//nolint:thelper // these are tests, which together runs
package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model/view"
)

func TestHabitsOfRealClientsAreNamed(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"two sockets with one id": twoSocketsWithOneID, "tokens that expire together": tokensExpireTogether,
		"a delay that overflows": delayOverflows, "a timeout on the whole request": requestTimeout,
		"no sticky sessions": noStickySessions, "no subscription": noSubscription, "no connect timeout": noConnectTimeout,
	})
}

func userOf(r *http.Request) int {
	user, _ := strconv.Atoi(r.FormValue("user"))
	return user
}

func twoSocketsWithOneID(t *testing.T) {
	var latest sync.Map
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		if older, had := latest.Swap(userOf(r), conn); had {
			go older.(*websocket.Conn).Close(4000, "replaced")
		}
		<-conn.CloseRead(t.Context()).Done()
	})
	for socket := range 110 {
		s.clients.Go(func() {
			for sleep(t.Context(), time.Second) {
				if conn, _, err := websocket.Dial(t.Context(), fmt.Sprint(s.url, "/ws?user=", socket%100), nil); err == nil { //nolint:bodyclose // it has none
					<-conn.CloseRead(t.Context()).Done()
				}
			}
		})
	}
	s.awaitFinding("id-takeover", "10 client ids")
}

func tokensExpireTogether(t *testing.T) {
	const lifetime = 10 * time.Second
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithDeadline(r.Context(), time.Now().Truncate(lifetime).Add(lifetime))
		defer cancel()
		heartbeats(w, r.WithContext(ctx))
	})
	for user := range 200 {
		s.join(user, func() time.Duration { return rand.N(3 * time.Second) })
	}
	s.awaitFinding("recurring-storm", "about every 10s")
}

func delayOverflows(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	for user := range 10 {
		var refusals int
		s.join(user, func() time.Duration {
			if refusals++; refusals > 7 {
				return 100 * time.Millisecond
			}
			return 50 * time.Millisecond << refusals
		})
	}
	s.awaitFinding("no-backoff", "backed off to")
}

func requestTimeout(t *testing.T) {
	s := startTapped(t, heartbeats)
	s.connect(70, after(time.Second))
	for user := 70; user < 100; user++ {
		s.clients.Go(func() {
			for sleep(t.Context(), rand.N(time.Second)) {
				ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
				s.request(ctx, "/stream", user)
				cancel()
			}
		})
	}
	s.awaitFinding("periodic-drop", "clients hang up about every 8s")
}

func noStickySessions(t *testing.T) {
	var servers []*httputil.ReverseProxy
	for range 2 {
		address, _ := url.Parse(strings.Replace(brokers.SocketIO(t).URL, "ws", "http", 1))
		proxy := httputil.NewSingleHostReverseProxy(address)
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		servers = append(servers, proxy)
	}
	var turn atomic.Int64
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) { servers[turn.Add(1)%2].ServeHTTP(w, r) })
	command := brokers.Node(t, "client.js", "socket.io", s.url, "40", "flags", "good")
	testkit.Start(t, exec.Command(command[0], command[1:]...))
	if got := findingIn(s.awaitFinding("refused-loop", "keep getting 400").Findings, "refused-loop"); !strings.Contains(got.Fix, "sticky sessions") {
		t.Errorf("%+v", got)
	}
}

func noSubscription(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			<-conn.CloseRead(t.Context()).Done()
		}
	}, "--protocol", "phoenix")
	for user := range 5 {
		streamtest.Dial(t, fmt.Sprint(s.url, "/socket/websocket?user=", user))
	}
	s.awaitFinding("never-subscribed", "5 of 5 clients")
	s.raisedOnly("never-subscribed")
}

func noConnectTimeout(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		if userOf(r) >= 20 {
			heartbeats(w, r)
		}
		<-r.Context().Done()
	})
	for user := range 100 {
		s.join(user, after(time.Second))
	}
	s.await("half of the wait", func(s *view.Snapshot) bool { return len(s.Clients.Worst) > 0 && s.Clients.Worst[0].Pending > 20_000 })
	s.awaitFinding("no-connect-timeout", "20 of 100 clients")
	s.raisedOnly("no-connect-timeout")
}
