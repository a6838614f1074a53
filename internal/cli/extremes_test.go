package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/internal/testkit"
)

// asMain makes the test binary act as stormwatch, for itself and for the children that it starts.
const asMain = "STORMWATCH_TEST_AS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asMain) != "" {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// extremes returns a flag's zero, negative and huge values, or none if it takes no quantity.
func extremes(flag *pflag.Flag) (zero, negative string, huge []string) {
	switch kind := flag.Value.Type(); {
	case strings.Contains(kind, "int"):
		return "0", "-1", []string{"2147483647", "9223372036854775807"}
	case kind == "float64":
		return "0", "-1", []string{"1e308", "1e-308"}
	case kind == "share":
		return "0", "-1", []string{"1e308"}
	case kind == "duration" || kind == "range":
		return "0s", "-1s", []string{"2562047h", "1ns"}
	case flag.Name == "record-limit":
		return "0", "-1", []string{"15EiB"}
	case flag.Name == "from" || flag.Name == "to":
		return "0", "-1", []string{"9999-12-31", "0001-01-02", "now-2562047h", "+2562047h"}
	}
	return "", "", nil
}

func eachFlag(visit func(*cobra.Command, *pflag.Flag)) {
	for _, command := range rootCommand().Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) { visit(command, flag) })
	}
}

func TestEveryNumericFlagReadsAsPeopleTypeIt(t *testing.T) {
	seen := 0
	eachFlag(func(command *cobra.Command, flag *pflag.Flag) {
		spellings := map[string]string{"0100": "100", "10,000": "10000", "10_000": "10000", "10k": "10000"}
		switch kind := flag.Value.Type(); {
		case kind == "duration" || kind == "range":
			spellings = map[string]string{"1d": "24h0m0s"}
		case !strings.Contains(kind, "int") && kind != "float64":
			return
		}
		seen++
		for text, want := range spellings {
			if err := flag.Value.Set(text); err != nil || flag.Value.String() != want {
				t.Errorf("%s --%s %s is %s (%v)", command.Name(), flag.Name, text, flag.Value, err)
			}
		}
		_, negative, _ := extremes(flag)
		for _, text := range []string{negative, "NaN", "Inf", "1e999", "x"} {
			if flag.Value.Set(text) == nil {
				t.Errorf("%s --%s takes %s", command.Name(), flag.Name, text)
			}
		}
	})
	if seen < 30 {
		t.Errorf("only %d flags were tried", seen)
	}
}

// shortRuns gives each command arguments with which it ends by itself, and reaches only upstream.
func shortRuns(upstream string) map[string]string {
	const daemon = " --for=300ms --control=127.0.0.1:0"
	const window = "--prometheus=%s --from=now-1m"
	return map[string]string{
		"demo":   "--for=300ms --clients=5 --json",
		"watch":  fmt.Sprintf("%s --for=300ms --json --stream=%[1]s/events --clients=2 --tap=%[1]s --listen=127.0.0.1:0 --record-dir=storms", upstream),
		"check":  upstream,
		"wait":   upstream + " --timeout=300ms --min-streams=1",
		"drill":  "restart --dry-run",
		"audit":  "-- true",
		"plan":   "--clients=20 --instances=3 --accept-rate=10",
		"replay": fmt.Sprintf(window, upstream),
		"report": fmt.Sprintf(window, upstream),
		"serve":  "--listen=127.0.0.1:0 --max-streams=10 --warmup-streams=5 --warmup-at-start" + daemon,
		"fleet":  upstream + "/events --clients=2" + daemon,
		"tap":    upstream + " --listen=127.0.0.1:0" + daemon,
	}
}

func TestNoFlagCrashesAtZeroNegativeOrHugeValues(t *testing.T) {
	testkit.Slow(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/api/"):
			fmt.Fprint(w, `{"status":"success","data":{"resultType":"matrix","result":[]}}`)
		case r.URL.Path == "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: 1\ndata: a\n\n")
		default:
			fmt.Fprintln(w, "stormwatch_streams_active 5")
		}
	}))
	t.Cleanup(upstream.Close)
	runs := shortRuns(upstream.URL)
	eachFlag(func(command *cobra.Command, flag *pflag.Flag) {
		zero, negative, huge := extremes(flag)
		if zero == "" {
			return
		}
		t.Run(command.Name()+"/"+flag.Name, func(t *testing.T) {
			t.Parallel()
			base, known := runs[command.Name()]
			if !known {
				t.Fatal("add the command to shortRuns")
			}
			before, after, _ := strings.Cut(" "+base, " -- ")
			for _, value := range append(huge, zero, negative) {
				args := slices.Concat([]string{command.Name()}, strings.Fields(before), []string{"--" + flag.Name + "=" + value, "--"}, strings.Fields(after))
				survives(t, args, flag.Name == "for" || flag.Name == "timeout" || command.Name() == "plan", value == negative)
			}
		})
	})
}

// survives runs stormwatch. One that may go on for long is stopped once it has had the time to start.
func survives(t *testing.T, args []string, unbounded, refused bool) {
	t.Helper()
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Dir = append(os.Environ(), asMain+"=1", "GORACE=atexit_sleep_ms=0"), t.TempDir()
	p := testkit.Start(t, cmd)
	if unbounded && !refused {
		defer time.AfterFunc(500*time.Millisecond, func() { _ = cmd.Process.Signal(syscall.SIGTERM) }).Stop()
	}
	code, stderr := p.Wait(), p.Stderr.String()
	if strings.Contains(stderr, "goroutine ") || (code == exitUsage && stderr == "") || (refused && code != exitUsage) || (!unbounded && (code < 0 || code > exitUnmeasured)) {
		t.Errorf("%v: exit code %d: %.600s", args, code, stderr)
	}
}
