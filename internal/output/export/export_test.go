package export_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/internal/output/export"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const hostile = `</script><img src=x onerror="document.title='run'">"\`

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func calm() *view.Snapshot {
	p := view.EmptyPoint(noon.Add(-time.Minute), noon)
	p.ActiveLow, p.ActiveHigh = 240, 240
	return &view.Snapshot{
		Time: noon, Target: "flags", State: view.StateSteady, AllClear: true, Reason: "240 streams", History: view.History{p},
		Streams: view.Streams{Active: new(int64(240))}, Sources: []view.Source{{Name: "prom", Up: true}},
	}
}

func stuck() *view.Snapshot {
	s := calm()
	s.State, s.AllClear, s.Target, s.Reason = view.StateStuck, false, hostile, hostile
	s.Streams = view.Streams{Active: new(int64(48)), Expected: new(int64(240)), Missing: &view.Range{Low: 180, Estimate: 192, High: 205}, Route: hostile}
	s.Attempts.PerSecond = new(120.0)
	s.Storm = &view.Storm{Number: 1, Onset: noon.Add(-30 * time.Second), Cause: hostile, ETA: new(observe.Millis(42_500))}
	s.Findings = []view.Finding{{ID: "retry-overload", Cohort: "a", Evidence: hostile}, {ID: "retry-overload", Cohort: "b"}}
	s.Sources = append(s.Sources, view.Source{Name: hostile, Error: hostile})
	s.Groups = []view.Group{{Label: "zone", Value: hostile, Active: new(int64(48))}}
	s.Beside = []view.Beside{{Name: hostile, History: s.History}}
	s.Log = []view.LogEntry{{At: s.Storm.Onset, Kind: view.LogStorm, Text: hostile}, {At: s.Storm.Onset, Kind: view.LogRecovered}}
	return s
}

func get(t *testing.T, h http.Handler, path string) string {
	t.Helper()
	w := httptest.NewRecorder()
	if h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil)); w.Code != http.StatusOK {
		t.Fatalf("%s: %d %s", path, w.Code, w.Body)
	}
	return w.Body.String()
}

// expect looks for each text in a body, or for its absence after a minus sign.
func expect(t *testing.T, body string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "-"); strings.Contains(body, text) == absent {
			t.Errorf("%q: want it absent = %t in:\n%s", text, absent, body)
		}
	}
}

func TestMetricsFollowTheSnapshotAndLeaveOutWhatIsUnknown(t *testing.T) {
	h := export.New()
	expect(t, get(t, h, "/metrics"), `stormwatch_state{state="no-data"} 1`, "stormwatch_all_clear 0", "-stormwatch_watch")
	h.Add(stuck())
	expect(t, get(t, h, "/metrics"),
		`stormwatch_state{state="stuck"} 1`, `stormwatch_state{state="steady"} 0`, "stormwatch_all_clear 0", `stormwatch_finding{id="retry-overload"} 1`,
		`stormwatch_source_up{source="prom"} 1`, `'run'\">\"\\"} 0`, "stormwatch_watch_streams 48", "stormwatch_watch_expected_streams 240",
		`stormwatch_watch_flow_per_second{flow="attempts"} 120`, "stormwatch_watch_storm_eta_seconds 42.5", "stormwatch_watch_group_streams{",
		`-flow="refused"`, "-pending", "-group_expected", "-stormwatch_watch_clients", "-recording_ok", "-group_missing",
		`stormwatch_watch_missing_streams{bound="low"} 180`, `{bound="estimate"} 192`, `{bound="high"} 205`)
	h.Add(calm())
	expect(t, get(t, h, "/metrics"), "stormwatch_all_clear 1", `stormwatch_finding{id="retry-overload"} 0`, "-storm_eta", "-expected", "-missing")
	for ok, want := range map[bool]string{true: "1", false: "0"} {
		h.Recording = func() (bool, bool) { return true, ok }
		expect(t, get(t, h, "/metrics"), "stormwatch_watch_recording_ok "+want)
	}
}

func TestAStalledWatchIsNotGreen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := export.New()
		h.Add(stuck())
		h.Add(calm())
		time.Sleep(9 * time.Second)
		expect(t, get(t, h, "/"), `class="outcome good"`)
		time.Sleep(time.Second)
		expect(t, get(t, h, "/"), `-class="outcome good"`, "NO DATA", "no snapshot for 10s")
		expect(t, get(t, h, "/metrics"), `stormwatch_state{state="no-data"} 1`, "stormwatch_all_clear 0", "-stormwatch_watch", "-stormwatch_finding")
		var s view.Snapshot
		if err := json.Unmarshal([]byte(get(t, h, "/snapshot.json")), &s); err != nil || s.AllClear || s.Streams.Active != nil || !s.Time.Equal(noon) {
			t.Errorf("%v: %+v", err, s)
		}
	})
}

func TestOnlyAllClearIsGreenAndOutsideTextStaysText(t *testing.T) {
	h, unhealthy := export.New(), calm()
	unhealthy.AllClear = false
	for _, s := range []*view.Snapshot{unhealthy, stuck()} {
		h.Add(s)
		expect(t, get(t, h, "/"), `- good"`, "-<img", "<svg")
	}
}

func TestNothingButReadingIsOffered(t *testing.T) {
	for _, target := range []string{"POST /", "POST /v1/actions", "GET /v1/actions", "DELETE /snapshot.json", "PUT /metrics"} {
		method, path, _ := strings.Cut(target, " ")
		w := httptest.NewRecorder()
		if export.New().ServeHTTP(w, httptest.NewRequest(method, path, nil)); w.Code != http.StatusNotFound && w.Code != http.StatusMethodNotAllowed {
			t.Errorf("%s: %d", target, w.Code)
		}
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool, deploy := testkit.Program(t, "promtool", "prometheus"), filepath.Join(testkit.Root(), "deploy")
	if out, err := exec.Command(promtool, "test", "rules", filepath.Join(deploy, "alerts_test.yaml")).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	rules, err := os.ReadFile(filepath.Join(deploy, "alerts.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	h := export.New()
	h.Recording = func() (bool, bool) { return true, true }
	h.Add(stuck())
	expect(t, get(t, h, "/metrics"), regexp.MustCompile(`stormwatch_\w+`).FindAllString(string(rules), -1)...)
}

func TestEveryMetricIsDocumented(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "export.md"))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile("metrics.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`gauge\("(\w+)"`).FindAllSubmatch(source, -1) {
		expect(t, string(manual), "`stormwatch_"+string(name[1]))
	}
}
