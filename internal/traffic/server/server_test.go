package server

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model"
	"stormwatch/model/observe"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type instance struct {
	*Server
	t           *testing.T
	url, stream string
}

func configured(t *testing.T, settings ...string) Config {
	t.Helper()
	config := DefaultConfig()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if err := config.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	return config
}

func start(t *testing.T, settings ...string) instance {
	t.Helper()
	return startWith(t, configured(t, settings...))
}

func startWith(t *testing.T, config Config) instance {
	t.Helper()
	return startOn(t, config, testkit.Listen(t))
}

func startOn(t *testing.T, config Config, listener net.Listener) instance {
	t.Helper()
	server, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	url := "http://" + listener.Addr().String()
	if config.TLS != nil {
		url = "https://" + listener.Addr().String()
	}
	return instance{server, t, url, url + "/flags/stream"}
}

func (in instance) act(body string) int {
	in.t.Helper()
	var action observe.Action
	if err := json.Unmarshal([]byte(body), &action); err != nil {
		in.t.Fatal(err)
	}
	affected, err := in.Act(action)
	if err != nil {
		in.t.Fatal(err)
	}
	return affected
}

func (in instance) publish(times int) {
	for range times {
		in.act(`{"kind": "publish"}`)
	}
}

func (in instance) metric(name string) float64 {
	page := httptest.NewRecorder()
	in.Metrics().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return streamtest.Metric(page.Body.String(), "stormwatch_"+name)
}

func (in instance) wantMetric(name string, want float64) {
	in.t.Helper()
	if got := in.metric(name); got != want {
		in.t.Errorf("%s = %v, want %v", name, got, want)
	}
}

// open returns a stream that has been read past its opening comment.
func (in instance) open(headers ...string) *streamtest.Stream {
	in.t.Helper()
	s := streamtest.Open(in.t, in.stream, headers...)
	s.Expect(": stream open\n\n")
	return s
}

func (in instance) awaitStreams(n int) {
	in.t.Helper()
	testkit.Eventually(in.t, model.CountOf(n, "stream"), func() bool { return in.Streams() == n })
}

// next returns a stream's next event as "delta 3", with its data.
func next(t *testing.T, s *streamtest.Stream) (string, flagset.Update) {
	t.Helper()
	block := s.Block()
	head, data, _ := strings.Cut(block, "\ndata: ")
	var update flagset.Update
	if err := json.Unmarshal([]byte(data), &update); err != nil {
		t.Fatalf("%q: %v", block, err)
	}
	return strings.NewReplacer("event: ", "", "\nid:", "").Replace(head), update
}

func wantEvents(t *testing.T, s *streamtest.Stream, want ...string) {
	t.Helper()
	for _, name := range want {
		if got, _ := next(t, s); got != name {
			t.Fatalf("got %q, want %q", got, name)
		}
	}
}

func wantEnding(t *testing.T, s *streamtest.Stream, want string) {
	t.Helper()
	if _, got := s.Rest(); got != want {
		t.Errorf("the stream's ending is %q, want %q", got, want)
	}
}

func wantStatus(t *testing.T, s *streamtest.Stream, want int) {
	t.Helper()
	if s.StatusCode != want {
		t.Errorf("%s %s answered %s, want %d", s.Request.Method, s.Request.URL.Path, s.Status, want)
	}
}

func TestSettingsThatMakeNoSenseAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"max_stream=5":         "max_streams",
		"retry_after=5":        "no unit",
		"shed_with=silence":    "status or retry",
		"break=tls":            "unknown defence",
		"max_streams=-1":       "cannot be negative",
		"flags=50001":          "1 to 50000",
		"heartbeat=1ns":        "at least 1ms",
		"retry_hint=999h":      "a day at most",
		"retry_after=1s..999h": "a day at most",
		"break=cap":            "set max-streams",
		"warmup_hold=8s":       "needs warmup-streams",
		"warmup_streams=5":     "set both",
		"MAX_STREAMS=9;warmup-streams=5;warmup_rate=0": "never recover",
	} {
		config := DefaultConfig()
		var err error
		for setting := range strings.SplitSeq(settings, ";") {
			key, value, _ := strings.Cut(setting, "=")
			err = config.Set(key, value)
		}
		if err == nil {
			err = config.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", settings, err, want)
		}
	}
}
