package fleet

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stormwatch/model/observe"
)

// On loopback a connect is over when the call returns, unless the listener's queue is full.
func TestAConnectThatTakesTime(t *testing.T) {
	t.Parallel()
	fd := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(fd, 0)); err != nil {
		t.Fatal(err)
	}
	server := unstarted(t, holds(hello))
	server.Listener.Close()
	server.Listener = must(net.FileListener(file))
	filler := must(net.Dial("tcp", server.Listener.Addr().String()))
	f := runOne(t, "http://"+server.Listener.Addr().String(), quick+"connect_timeout=1h")
	f.await("pending", func(c observe.ClientReport) bool { return c.PendingSince != 0 })
	filler.Close()
	server.Start()
	f.expect(observe.Accepted)
}

func TestAHostThatIsANameAndARequestThatFillsTheSocket(t *testing.T) {
	t.Parallel()
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		holds(fmt.Sprintf("id: %d\ndata: x\n\n", n))(w, r)
	})
	for _, host := range []string{"127.0.0.1", "localhost"} {
		config := configFor(t, strings.Replace(server.URL, "127.0.0.1", host, 1), 1, quick)
		config.Body = strings.Repeat("x", 6<<20)
		run(t, config).awaitVersion("6291456")
	}
}
