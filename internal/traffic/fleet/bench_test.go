package fleet

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/internal/traffic/server"
	"stormwatch/model/observe"
)

const benchClients, benchStorms = 10000, 5

// BenchmarkStorm runs the fleet and a plain net/http one, each in its own process, through the same drops
// on the reference server. Memory is resident size above the idle process, without the kernel's sockets.
func BenchmarkStorm(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("it reads /proc")
	}
	var ours, plain cost
	for b.Loop() {
		plain, ours = measure(b, "net/http"), measure(b, "fleet")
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

func measure(b *testing.B, role string) (c cost) {
	b.Helper()
	server := must(server.New(server.DefaultConfig()))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(b.Context(), listener) }()
	defer server.Close()

	command := exec.Command(os.Args[0], "http://"+listener.Addr().String()+"/flags/stream")
	command.Env = append(os.Environ(), roleVariable+"="+role)
	stdin := must(command.StdinPipe())
	child := testkit.Start(b, command)
	defer child.Kill()
	process := must(procfs.NewProc(command.Process.Pid))
	settle := func() {
		testkit.Eventually(b, "every stream", func() bool { return server.Streams() == benchClients })
		time.Sleep(time.Second) // for the clients to read what they were sent
	}

	testkit.Eventually(b, "an idle process", func() bool { return child.Stdout.String() != "" })
	idle := must(process.NewStatus()).VmRSS
	fmt.Fprintln(stdin)
	settle()
	c.held = float64(must(process.NewStatus()).VmRSS-idle) / 1000 / benchClients

	before := must(process.Stat()).CPUTime()
	for range benchStorms {
		must(server.Act(observe.Action{Kind: observe.ActionDrop}))
		must(server.Act(observe.Action{Kind: observe.ActionPublish}))
		testkit.Eventually(b, "the drop", func() bool { return server.Streams() < benchClients })
		settle()
	}
	c.cpu = (must(process.Stat()).CPUTime() - before) * 1e6 / benchStorms / benchClients
	c.peak = float64(must(process.NewStatus()).VmHWM-idle) / 1000 / benchClients
	return c
}

// playRole starts its clients on a line from stdin, and ends with it.
func playRole(role, stream string) {
	fmt.Println("idle")
	_, _ = fmt.Scanln()
	config := Config{Stream: must(url.Parse(stream))}
	config.Cohorts = []Cohort{must(ParseCohort(fmt.Sprint("reset_after=0s,clients=", benchClients), policy.DefaultProfile, nil))}
	if role == "fleet" {
		go must(New(config)).Run(context.Background())
	} else {
		for i := range benchClients {
			go plainClientLoop(stream, config.ramp()/benchClients*time.Duration(i))
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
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
