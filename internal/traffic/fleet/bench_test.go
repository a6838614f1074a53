package fleet

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
	"stormwatch/internal/traffic/server"
	"stormwatch/model/observe"
)

const benchClients = 10000

// route is how a benchmark's clients reach their server, and how many drops they go through.
type route struct {
	scheme, host string
	storms       int
}

// BenchmarkStorm runs the fleet and a plain net/http one, each in its own process, through the same drops
// on the reference server. Memory is resident size above the idle process, without the kernel's sockets.
// CPU is the process's own, so it holds on a busy machine. A real game day takes the first route.
func BenchmarkStorm(b *testing.B) {
	b.Run("tls", func(b *testing.B) { compareFleets(b, route{"https", "localhost", 2}) })
	b.Run("name", func(b *testing.B) { compareFleets(b, route{"http", "localhost", 5}) })
}

func compareFleets(b *testing.B, r route) {
	b.Helper()
	var ours, plain cost
	for b.Loop() {
		plain, ours = measure(b, "net/http", r), measure(b, "fleet", r)
	}
	b.ReportMetric(0, "ns/op")
	for unit, pair := range map[string][2]float64{
		"held-KB": {ours.held, plain.held}, "peak-KB": {ours.peak, plain.peak}, "reconnect-µs": {ours.cpu, plain.cpu},
	} {
		b.ReportMetric(pair[0], unit)
		b.ReportMetric(pair[1], unit+"-net/http")
		b.ReportMetric(pair[0]/pair[1], unit+"-ratio")
	}
}

// cost is per client in KB, and per reconnect in µs.
type cost struct{ held, peak, cpu float64 }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// subject is a fleet in a process of its own.
type subject struct {
	*testkit.Process
	proc procfs.Proc
	idle uint64
}

// startSubject returns once the process has been measured at rest, and told to start its clients.
func startSubject(b *testing.B, role string, args ...string) subject {
	b.Helper()
	if runtime.GOOS != "linux" {
		b.Skip("it reads /proc")
	}
	command := exec.Command(os.Args[0], args...)
	command.Env = append(os.Environ(), roleVariable+"="+role)
	stdin := must(command.StdinPipe())
	s := subject{Process: testkit.Start(b, command), proc: must(procfs.NewProc(command.Process.Pid))}
	testkit.Eventually(b, "an idle process", func() bool { return s.Stdout.String() != "" })
	s.idle = must(s.proc.NewStatus()).VmRSS
	fmt.Fprintln(stdin)
	return s
}

// memory is in KB above the idle process.
func (s subject) memory() (now, peak float64) {
	status := must(s.proc.NewStatus())
	return float64(status.VmRSS-s.idle) / 1000, float64(status.VmHWM-s.idle) / 1000
}

func serveReference(b *testing.B, config server.Config) (*server.Server, string) {
	b.Helper()
	reference, listener := must(server.New(config)), must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = reference.Serve(b.Context(), listener) }()
	return reference, listener.Addr().String()
}

func measure(b *testing.B, role string, r route) (c cost) {
	b.Helper()
	config, certificate := server.DefaultConfig(), ""
	if r.scheme == "https" {
		chain, root := chainFor(r.host, time.Now().Add(time.Hour))
		config.TLS, certificate = &tls.Config{Certificates: []tls.Certificate{chain}}, hex.EncodeToString(root.Raw)
	}
	server, address := serveReference(b, config)
	defer server.Close()
	child := startSubject(b, role, r.scheme+"://"+strings.Replace(address, "127.0.0.1", r.host, 1)+"/flags/stream", strconv.Itoa(benchClients), certificate, "", "")
	defer child.Kill()
	settle := func() {
		for _, streams := range []int{benchClients / 4, benchClients / 2, benchClients} {
			testkit.Eventually(b, "every stream", func() bool { return server.Streams() >= streams })
		}
		time.Sleep(2 * time.Second) // for the clients to read what they were sent
	}
	settle()
	held, _ := child.memory()

	before := must(child.proc.Stat()).CPUTime()
	for range r.storms {
		must(server.Act(observe.Action{Kind: observe.ActionDrop}))
		must(server.Act(observe.Action{Kind: observe.ActionPublish}))
		testkit.Eventually(b, "the drop", func() bool { return server.Streams() < benchClients })
		settle()
	}
	_, peak := child.memory()
	return cost{held / benchClients, peak / benchClients, (must(child.proc.Stat()).CPUTime() - before) * 1e6 / float64(r.storms) / benchClients}
}

// BenchmarkProtocols measures a held client of each protocol on its real server, beside a plain WebSocket
// on the reference server. Each has had an event.
func BenchmarkProtocols(b *testing.B) {
	const clients = 3000
	b.Setenv("STORMWATCH_MANY_CLIENTS", "1")
	held := func(b *testing.B, publish func(), args ...string) float64 {
		b.Helper()
		child := startSubject(b, "fleet", slices.Insert(args, 1, strconv.Itoa(clients), "")...)
		defer child.Kill()
		testkit.Eventually(b, "every stream", func() bool { return strings.Contains(child.Stdout.String(), "streaming") })
		publish()
		time.Sleep(2 * time.Second)
		now, _ := child.memory()
		return now / clients
	}
	reference, address := serveReference(b, server.DefaultConfig())
	defer reference.Close()
	plain := held(b, func() { must(reference.Act(observe.Action{Kind: observe.ActionPublish})) }, "ws://"+address+"/flags/ws", "", "")
	for _, name := range []string{"socket.io", "graphql-ws", "aedes", "nats ws", "centrifugo", "phoenix", "signalr", "actioncable"} {
		b.Run(name, func(b *testing.B) {
			broker, each := brokers.All[name](b), 0.0
			for b.Loop() {
				each = held(b, func() { broker.Publish(2) }, broker.URL, broker.Protocol, broker.Subscribe)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(each, "held-KB")
			b.ReportMetric(each/plain, "held-KB-ratio")
		})
	}
}

// BenchmarkLargeEvent sends one event of 10 MiB to 300 clients, all of which are in the middle of it at once.
func BenchmarkLargeEvent(b *testing.B) {
	const clients = 300
	data := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	event := "id: 1\ndata: " + hex.EncodeToString(data)
	for b.Loop() {
		var started sync.WaitGroup
		started.Add(clients)
		upstream := serve(b, func(w http.ResponseWriter, r *http.Request) {
			ends(event)(w, r)
			started.Done()
			started.Wait()
			holds("\n\n")(w, r)
		})
		child := startSubject(b, "fleet", upstream.URL, strconv.Itoa(clients), "", "", "")
		testkit.Eventually(b, "the event", func() bool { return strings.Contains(child.Stdout.String(), "versioned") })
		_, peak := child.memory()
		child.Kill()
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(peak/1000, "peak-MB")
	}
}

// playRole starts its clients on a line from stdin, and ends with it. Its arguments are the stream, the
// number of clients, and, or else empty, a certificate in hex, a protocol and a subscription.
func playRole(role string, args []string) {
	stream, clients := args[0], must(strconv.Atoi(args[1]))
	config := Config{Stream: must(url.Parse(stream)), RootCAs: x509.NewCertPool()}
	config.Cohorts = []Cohort{must(ParseCohort(fmt.Sprint("reset_after=0s,connect_timeout=none,read_timeout=none,clients=", clients), policy.DefaultProfile, nil))}
	if args[2] != "" {
		config.RootCAs.AddCert(must(x509.ParseCertificate(must(hex.DecodeString(args[2])))))
		config.Ramp = new(30 * time.Second)                                                                   // as fast as the server can shake hands
		http.DefaultClient.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: config.RootCAs}} // HTTP/1.1, as the fleet
	}
	if args[3] != "" {
		config.Protocol, config.Subscribe = must(LoadProtocol(args[3])), args[4:]
	}
	if config.webSocket() || config.Protocol != nil {
		config.Ramp = new(10 * time.Second) // as fast as the slowest real server can take them
	}
	fmt.Println("idle")
	_, _ = fmt.Scanln()
	if role == "fleet" {
		f := must(New(config))
		go f.Run(context.Background())
		go announce(f)
	} else {
		for i := range clients {
			go plainClientLoop(stream, config.ramp()/time.Duration(clients)*time.Duration(i))
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// announce says when every client is streaming, and then when each has a version.
func announce(f *Fleet) {
	await := func(word string, reached func(*client) bool) {
		for _, c := range f.cohorts[0].members {
			for c.mu.Lock(); !reached(c); c.mu.Lock() {
				c.mu.Unlock()
				time.Sleep(100 * time.Millisecond)
			}
			c.mu.Unlock()
		}
		fmt.Println(word)
	}
	await("streaming", func(c *client) bool { return c.stream() != nil })
	await("versioned", func(c *client) bool { return c.version != "" })
}

// plainClientLoop is the usual way to write a client. It keeps a cursor, and neither applies nor reports.
func plainClientLoop(stream string, wait time.Duration) {
	for cursor := ""; ; wait = rand.N(500 * time.Millisecond) {
		time.Sleep(wait)
		request := must(http.NewRequest(http.MethodGet, stream, nil))
		request.Header.Set("Accept", "text/event-stream")
		if cursor != "" {
			request.Header.Set(headerCursor, cursor)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			continue
		}
		for lines := bufio.NewScanner(response.Body); lines.Scan(); {
			if id, found := strings.CutPrefix(lines.Text(), "id: "); found {
				cursor = id
			}
		}
		response.Body.Close()
	}
}
