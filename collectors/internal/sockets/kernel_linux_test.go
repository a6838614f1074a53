package sockets

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stormwatch/collectors/internal/source"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// listen shares its port with other listeners.
func listen(tb testing.TB, address string) *net.TCPListener {
	tb.Helper()
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	l, err := config.Listen(tb.Context(), "tcp", address)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { l.Close() })
	return l.(*net.TCPListener)
}

func dial(tb testing.TB, l net.Listener) net.Conn {
	tb.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { conn.Close() })
	return conn
}

// connect opens n streams to a listener that has its address to itself, and returns the server's ends.
func connect(tb testing.TB, l net.Listener, n int) (held []net.Conn) {
	tb.Helper()
	for range n {
		dial(tb, l)
		conn, err := l.Accept()
		if err != nil {
			tb.Fatal(err)
		}
		tb.Cleanup(func() { conn.Close() })
		held = append(held, conn)
	}
	return held
}

func readerOf(l net.Listener) *port {
	return New(Options{Ports: []uint16{l.Addr().(*net.TCPAddr).AddrPort().Port()}, Every: time.Second, Names: &source.Names{}})[0]
}

func await(t *testing.T, p *port, want string) (r *observe.Reading) {
	t.Helper()
	testkit.Eventually(t, want, func() bool {
		result, err := p.Read(t.Context(), time.Now)
		if err != nil {
			t.Fatal(err)
		}
		r = result.Observations[0].Reading
		return strings.Contains(inWords(r), want)
	})
	return r
}

func countedBySS(tb testing.TB, p *port) int {
	tb.Helper()
	output, err := exec.Command(testkit.Program(tb, "ss", "iproute2"), "-Htn", "state", "established", "sport", "=", fmt.Sprint(":", p.number)).Output()
	if err != nil {
		tb.Fatal(err)
	}
	return bytes.Count(output, []byte("\n"))
}

func TestBothFamiliesAndEveryListenerCountAsInSS(t *testing.T) {
	four := listen(t, testkit.FreeAddress(t))
	p := readerOf(four)
	want := len(connect(t, four, 5))
	if probe, err := net.Listen("tcp", "[::1]:0"); err == nil {
		probe.Close()
		want += len(connect(t, listen(t, fmt.Sprint("[::1]:", p.number)), 3))
	}
	connect(t, listen(t, testkit.FreeAddress(t)), 2)
	await(t, p, fmt.Sprintf("active=%d pending=0 accepted=%[1]d", want))
	if got := countedBySS(t, p); got != want {
		t.Errorf("ss counts %d, and we count %d", got, want)
	}

	listen(t, four.Addr().String())
	for range 20 { // the kernel deals these to both listeners
		dial(t, four)
	}
	if r := await(t, p, fmt.Sprintf("active=%d pending=20", want)); !r.Started.IsZero() {
		t.Error("a second listener was taken for a restart")
	}
}

func TestAFullQueueIsPendingAndThenSheds(t *testing.T) {
	l := listen(t, testkit.FreeAddress(t))
	raw, _ := l.SyscallConn()
	_ = raw.Control(func(fd uintptr) { _ = unix.Listen(int(fd), 2) }) // the queue holds one more than this
	p := readerOf(l)
	impatient := dial(t, l)
	dial(t, l)
	dial(t, l)
	await(t, p, "active=0 pending=3 accepted=0 shed=0 attempts=3 abandoned=0")
	if conn, err := net.DialTimeout("tcp", l.Addr().String(), 200*time.Millisecond); err == nil {
		conn.Close()
		t.Fatal("the full queue took another connection")
	}
	impatient.Close()
	if r := await(t, p, "abandoned=1"); r.Shed["drops"] == 0 || *r.Pending != 3 {
		t.Errorf("got %s", inWords(r))
	}
}

func TestAServerThatDiesHasNoStreamsAndThenRestarts(t *testing.T) {
	l := listen(t, testkit.FreeAddress(t))
	p, held := readerOf(l), connect(t, l, 4)
	await(t, p, "active=4")
	l.Close()
	if result, _ := p.Read(t.Context(), time.Now); len(result.Warnings) != 1 || *result.Observations[0].Reading.Active != 4 {
		t.Errorf("while it drains: %+v", result)
	}
	for _, conn := range held {
		conn.Close()
	}
	await(t, p, "active=0")
	if in := readerOf(l).inspect(t.Context()); !strings.Contains(in.Error, "nothing listens") {
		t.Errorf("a port that never had a listener: %+v", in)
	}
	connect(t, listen(t, l.Addr().String()), 2)
	await(t, p, "active=2 pending=0 accepted=2 shed=0 attempts=2 abandoned=0 started=")
}

// holdSockets leaves n established sockets on one port.
func holdSockets(b *testing.B, n int) *port {
	b.Helper()
	l := listen(b, testkit.FreeAddress(b))
	for held := 0; held < n; held += 1000 {
		// Two ends of 15,000 connections are more files than one process may have, so children keep the clients'.
		holder := exec.Command("sleep", "600")
		for range 1000 {
			client := dial(b, l).(*net.TCPConn)
			file, _ := client.File()
			client.Close()
			server, err := l.Accept()
			if err != nil {
				b.Fatal(err)
			}
			b.Cleanup(func() { server.Close() })
			holder.ExtraFiles = append(holder.ExtraFiles, file)
		}
		testkit.Start(b, holder)
		for _, file := range holder.ExtraFiles {
			file.Close()
		}
	}
	return readerOf(l)
}

// cpuTime is that of this process and of its children that have ended, in the kernel too.
func cpuTime() (total time.Duration) {
	for _, who := range []int{unix.RUSAGE_SELF, unix.RUSAGE_CHILDREN} {
		var usage unix.Rusage
		_ = unix.Getrusage(who, &usage) // both are valid
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func BenchmarkReadPort(b *testing.B) {
	const sockets = 15_000
	p := holdSockets(b, sockets)
	measure := func(name string, count func() int) {
		b.Run(name, func(b *testing.B) {
			before := cpuTime()
			for b.Loop() {
				if n := count(); n != sockets {
					b.Fatal(n)
				}
			}
			b.ReportMetric(float64((cpuTime()-before).Microseconds())/1000/float64(b.N), "cpu-ms")
		})
	}
	measure("stormwatch", func() int {
		result, err := p.Read(b.Context(), time.Now)
		if err != nil {
			return -1
		}
		return int(*result.Observations[0].Reading.Active)
	})
	measure("ss", func() int { return countedBySS(b, p) })
}
