package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// awaitSnapshot waits until the newest whole line of a --json run matches.
func awaitSnapshot(tb testing.TB, p *testkit.Process, what string, matches func(*view.Snapshot) bool) (s *view.Snapshot) {
	tb.Helper()
	testkit.Eventually(tb, what, func() bool {
		text := p.Stdout.String()
		text = text[:max(0, strings.LastIndexByte(text, '\n'))]
		s = &view.Snapshot{}
		return json.Unmarshal([]byte(text[strings.LastIndexByte(text, '\n')+1:]), s) == nil && matches(s)
	})
	return s
}

func recoveredFrom(storm, clients int) func(*view.Snapshot) bool {
	return func(s *view.Snapshot) bool {
		return s.State == view.StateSteady && s.Clients.Converged == clients && s.Clients.Streaming == clients &&
			(storm == 0 || (s.Storm != nil && s.Storm.Number >= storm))
	}
}

// counted sums a family on a metrics page, without the code under test.
func counted(t *testing.T, address, family string) (total int64) {
	t.Helper()
	response, err := http.Get(address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?m)^`+family+`(?:\{.*\})? (\S+)$`).FindAllSubmatch(page, -1) {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		if err != nil {
			t.Fatal(err)
		}
		total += int64(value)
	}
	return total
}

func post(tb testing.TB, control, action string) {
	tb.Helper()
	response, err := http.Post(control+"/v1/actions", "application/json", strings.NewReader(action))
	if err != nil {
		tb.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		tb.Fatalf("%s answered %d", action, response.StatusCode)
	}
}

func total(bins ...[]int) (n int64) {
	for _, counts := range bins {
		for _, count := range counts {
			n += int64(count)
		}
	}
	return n
}

func TestWatchCountsWhatTheServerCounted(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0", "--max-streams=360", "--retry-after=1s..2s",
		"--warmup-streams=100", "--warmup-hold=1s", "--warmup-rate=1000")
	control, fleetControl := server.Announced("control"), testkit.FreeAddress(t)
	watch := start(t, "watch", control, "--probe", fleetControl, "--interval=100ms", "--json")
	awaitSnapshot(t, watch, "a first reading", func(s *view.Snapshot) bool { return s.Streams.Active != nil })
	start(t, "fleet", server.Announced("listen")+"/flags/stream", "--clients=300", "--control", fleetControl)
	awaitSnapshot(t, watch, "the fleet", recoveredFrom(0, 300))

	post(t, control, `{"kind": "drop", "fraction": 1}`)
	post(t, control, `{"kind": "publish"}`)
	awaitSnapshot(t, watch, "recovery", recoveredFrom(1, 300))
	s := awaitSnapshot(t, watch, "the last accepts", func(s *view.Snapshot) bool { return *s.Streams.Active == 300 })

	shed := counted(t, control, "stormwatch_streams_shed_total")
	for name, c := range map[string][2]int64{
		"accepted":       {*s.Accepted.Total, counted(t, control, "stormwatch_streams_accepted_total")},
		"shed":           {*s.Shed.Total, shed},
		"peak":           {*s.Streams.Peak, 300},
		"first attempts": {total(s.Arrivals.First), 300},
		"retries":        {total(s.Arrivals.Retries), shed},
	} {
		if c[0] != c[1] {
			t.Errorf("%s = %d, want %d", name, c[0], c[1])
		}
	}
	if s.Clients.Reference.Version != "2" {
		t.Errorf("reference = %+v", s.Clients.Reference)
	}
}

func TestWatchRunsItsOwnFleetThroughItsOwnTap(t *testing.T) {
	t.Parallel()
	server, tap := start(t, "serve", "--listen=0", "--control=0"), testkit.FreeAddress(t)
	watch := start(t, "watch", "--tap", server.Announced("listen"), "--listen", tap,
		"--stream", tap+"/flags/stream", "--clients=60", "--interval=100ms", "--json")
	s := awaitSnapshot(t, watch, "60 clients, counted once", recoveredFrom(0, 60))
	if s.Clients.Total != 60 || s.Streams.Layer != "tap" || !strings.Contains(watch.Stderr.String(), "http://"+tap) {
		t.Errorf("clients %+v, streams %+v, stderr %q", s.Clients.Tally, s.Streams, watch.Stderr.String())
	}
	watch.Stop()
	if last := awaitSnapshot(t, watch, "a last line", func(*view.Snapshot) bool { return true }); last.Storm != nil || watch.Wait() != 0 {
		t.Errorf("leaving showed as a storm, or failed: %+v", last.Storm)
	}
}

func TestWatchKeepsRunningOnADeadSource(t *testing.T) {
	t.Parallel()
	watch := start(t, "watch", testkit.FreeAddress(t), "--interval=100ms", "--json")
	s := awaitSnapshot(t, watch, "an error", func(s *view.Snapshot) bool { return len(s.Sources) == 1 && s.Sources[0].Error != "" })
	if s.State != view.StateNoData || s.Streams.Active != nil || s.Shed.Total != nil {
		t.Errorf("%s with %+v", s.State, s.Streams)
	}
}

func TestClosedPipeEndsARunQuietly(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	command := exec.Command(binary, "demo", "--clients=10", "--json")
	command.Stdout = writer
	if p := testkit.Start(t, command); p.Wait() != 0 || p.Stderr.String() != "" {
		t.Errorf("exit code %d, stderr %q", p.Wait(), p.Stderr.String())
	}
}

func TestUsageMistakesSayHowToMendThem(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"watch":                                                        "give a metrics URL",
		"watch ftp://localhost":                                        "use http, https",
		"watch localhost:1 --active up{":                               "--active",
		"watch localhost:1 --interval 5":                               "write 5s or 5ms",
		"watch localhost:1 --theme sepia":                              "dark",
		"watch localhost:1 --clients 5":                                "without --stream",
		"demo --profile fixd":                                          "fixed",
		"demo --clients 0":                                             "at least 1",
		"wait localhost:1":                                             "--timeout",
		"wait --timeout 1s":                                            "nothing to read",
		"wait localhost:1 --converged 95":                              "write 95%",
		"wait localhost:1 --timeout 1s --want=":                        "--want is empty",
		"wait localhost:1 --timeout 1s --probe=":                       "--probe is empty",
		"wait localhost:1 --timeout 1s --hash-path h":                  "--hash-label",
		"wait --client-status localhost:1 --timeout 1s --hash-label h": "--hash-path",
		"wach":                               "watch",
		"watch localhost:1 --server-control": "needs an argument",
	} {
		if stdout, stderr, code := run(t, strings.Fields(args)...); code != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit code %d, stdout %q, stderr %q; want 2 and %q", args, code, stdout, stderr, want)
		}
	}
}
