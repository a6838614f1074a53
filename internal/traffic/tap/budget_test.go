package tap

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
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

	"stormwatch/internal/testkit"
)

// Each proxy runs in a process of its own, which this variable makes of the test binary.
const (
	proxyVariable = "STORMWATCH_BENCHMARK_PROXY"
	heldStreams   = 5000
)

func runBenchmarkProxy(kind, upstream string) {
	config := DefaultConfig()
	config.Upstream, _ = url.Parse(upstream)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	memory := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		fmt.Fprint(w, stats.HeapInuse+stats.StackInuse)
	}))
	fmt.Printf("listen http://%s\nmemory %s\n", listener.Addr(), memory.URL)
	if kind == "bare" {
		log.Fatal(http.Serve(listener, httputil.NewSingleHostReverseProxy(config.Upstream)))
	}
	tap, _ := New(config)
	log.Fatal(tap.Serve(context.Background(), listener))
}

// BenchmarkBudget holds 5,000 streams through a bare ReverseProxy and through the tap, in turn, and
// sends each stream one event per iteration.
func BenchmarkBudget(b *testing.B) {
	for _, kind := range []string{"bare", "tap"} {
		b.Run(kind, func(b *testing.B) { benchmarkProxy(b, kind) })
	}
}

func benchmarkProxy(b *testing.B, kind string) { //nolint:thelper // it is the benchmark
	accepted := make(chan net.Conn, 1)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n: open\n\n")
		accepted <- conn
	}))
	defer upstream.Close()
	command := exec.Command(os.Args[0], upstream.URL)
	command.Env = append(os.Environ(), proxyVariable+"="+kind)
	proxy := testkit.Start(b, command)
	defer proxy.Kill()
	address := strings.TrimPrefix(proxy.Announced("listen"), "http://")
	idle := memoryOf(b, proxy)

	var (
		feeds     []net.Conn
		delays    = make([][]time.Duration, heldStreams)
		delivered sync.WaitGroup
		epoch     = time.Now()
	)
	for i := range heldStreams {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			b.Fatal(err)
		}
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: proxy\r\nAccept: text/event-stream\r\nX-Client-Id: %d\r\n\r\n", i)
		feed := <-accepted
		feeds = append(feeds, feed)
		b.Cleanup(func() { reset(conn.(*net.TCPConn)); reset(feed.(*net.TCPConn)) })
		go func() {
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				if text, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
					sent, _ := strconv.Atoi(text)
					delays[i] = append(delays[i], time.Since(epoch)-time.Duration(sent))
					delivered.Done()
				}
			}
		}()
	}

	for b.Loop() {
		// In batches, so that the delay is the proxy's and not the queue that one burst would make for itself.
		for batch := range slices.Chunk(feeds, 50) {
			delivered.Add(len(batch))
			for _, feed := range batch {
				fmt.Fprintf(feed, "id: %d\ndata: {\"flag\": true}\n\n", time.Since(epoch))
			}
			delivered.Wait()
		}
	}
	all := slices.Sorted(slices.Values(slices.Concat(delays...)))
	b.ReportMetric(float64(all[len(all)/2].Microseconds()), "p50-µs")
	b.ReportMetric(float64(all[len(all)*99/100].Microseconds()), "p99-µs")
	b.ReportMetric((memoryOf(b, proxy)-idle)/heldStreams/1024, "KB/stream")
}

func memoryOf(b *testing.B, proxy *testkit.Process) (bytes float64) {
	b.Helper()
	response, err := http.Get(proxy.Announced("memory"))
	if err != nil {
		b.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := fmt.Fscan(response.Body, &bytes); err != nil {
		b.Fatal(err)
	}
	return bytes
}
