package export_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/tidwall/gjson"

	"stormwatch/internal/output/export"
	"stormwatch/internal/output/report"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// browser is one tab of a headless Chromium, driven over the DevTools protocol.
type browser struct {
	t       *testing.T
	conn    *websocket.Conn
	session string
	calls   int64
}

func openBrowser(t *testing.T, url string) *browser {
	t.Helper()
	chromium := testkit.Program(t, "chromium", "chromium")
	profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // its helpers may still write while it is removed, which would fail the test
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(profile) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	process, address := testkit.Start(t, exec.Command(chromium, args...)), regexp.MustCompile(`(ws://\S+)\n`)
	testkit.Eventually(t, "the browser", func() bool { return address.MatchString(process.Stderr.String()) })
	conn, _, err := websocket.Dial(t.Context(), address.FindStringSubmatch(process.Stderr.String())[1], nil) //nolint:bodyclose // Dial does
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	b := &browser{t: t, conn: conn}
	tab := b.call("Target.createTarget", map[string]any{"url": url}).Get("targetId").String()
	b.session = b.call("Target.attachToTarget", map[string]any{"targetId": tab, "flatten": true}).Get("sessionId").String()
	return b
}

func (b *browser) call(method string, params map[string]any) gjson.Result {
	b.t.Helper()
	b.calls++
	request := map[string]any{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	for err := wsjson.Write(b.t.Context(), b.conn, request); ; {
		var answer json.RawMessage
		if err == nil {
			err = wsjson.Read(b.t.Context(), b.conn, &answer)
		}
		if err != nil {
			b.t.Fatal(err)
		}
		if gjson.GetBytes(answer, "id").Int() == b.calls {
			return gjson.GetBytes(answer, "result")
		}
	}
}

// await waits until a JavaScript expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	testkit.Eventually(b.t, expression, func() bool {
		return b.call("Runtime.evaluate", map[string]any{"expression": expression}).Get("result.value").Bool()
	})
}

const (
	greyed = `getComputedStyle(document.querySelector(".content")).filter.includes("grayscale(1)")`
	warned = `document.body.innerText.includes("NO ANSWER")`
	green  = `!!document.querySelector(".outcome.good") && !` + greyed + ` && !` + warned
	dead   = greyed + " && " + warned + ` && document.title.startsWith("NO ANSWER") && !document.querySelector(".outcome.good")`
)

func TestThePageInABrowser(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	h := export.New()
	var answer atomic.Pointer[http.HandlerFunc]
	show := func(s *view.Snapshot) {
		answer.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.Add(s)
			h.ServeHTTP(w, r)
		})))
	}
	show(calm())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*answer.Load())(w, r) }))
	t.Cleanup(server.Close)
	b := openBrowser(t, server.URL)
	b.await(green + ` && document.querySelector("svg path.streams") !== null`)

	show(stuck())
	quoted, _ := json.Marshal(hostile)
	b.await(`document.title.startsWith("STUCK") && document.querySelector("h1").innerText === ` + string(quoted) + ` && document.images.length === 0`)

	for _, failure := range []http.HandlerFunc{
		func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },                           // the watch hangs
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<p>Please log in</p>")) }, // a proxy answers in its place
	} {
		show(calm())
		b.await(green)
		answer.Store(&failure)
		b.await(dead)
	}

	show(calm())
	b.await(green)
	// What a tab shows when its script has not run for a while.
	b.await(`document.getAnimations().forEach(a => a.currentTime = 13000), ` + greyed + " && " + warned)
	b.await(green)
	server.Close()
	b.await(dead)
}

// busy is a storm with tables of every kind, as it stands some seconds after noon.
func busy(seconds int) *view.Snapshot {
	s := stuck()
	s.Time, s.Reason = noon.Add(time.Duration(seconds)*time.Second), fmt.Sprint(seconds, "s since onset")
	s.Findings[0].Evidence = fmt.Sprint("seen for ", seconds, "s")
	for i := range 30 {
		s.Groups = append(s.Groups, view.Group{
			Label: "tenant", Value: fmt.Sprint("a-tenant-with-a-long-name-", i), Active: new(int64(1_200_000 + seconds)), Expected: new(int64(1_500_000)),
			Missing: &view.Range{Low: 250_000, Estimate: 300_000, High: 350_000}, ShedPerSecond: new(12_000.0),
		})
	}
	s.Verdict = &observe.Verdict{Checks: []observe.Check{{Name: "arrivals_per_second_at_most", Limit: "1,000", Outcome: observe.Inconclusive, Measured: "peak 435/s"}}}
	return s
}

func TestPagesFitAPhoneAndKeepTheReadersPlace(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	h, run := export.New(), report.NewRun("drill")
	run.Add(busy(0))
	var seconds atomic.Int64
	var recovered atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/report" {
			_ = report.HTML(w, run, nil)
			return
		}
		s := busy(int(seconds.Add(1)))
		if recovered.Load() {
			s.State = view.StateRecovering
		}
		h.Add(s)
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	b := openBrowser(t, server.URL)
	b.call("Emulation.setDeviceMetricsOverride", map[string]any{"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true})
	const fits = `innerWidth === 390 && [...document.querySelectorAll("td")].every(td => td.getBoundingClientRect().right <= 390)`
	b.await(`!!document.querySelector('td[data-column="Shed"]') && ` + fits)

	const shown = `document.querySelector('[data-title="Breakdown"]').innerText`
	b.await(`getSelection().setBaseAndExtent(document.querySelector(".outcome p"), 0, document.querySelector(".finding p"), 1), scrollTo(0, 1500),
		window.copied = getSelection().toString(), window.before = ` + shown + `, copied.includes("since onset") && copied.includes("seen for")`)
	b.await(shown + ` !== before`)
	b.await(`getSelection().toString() === copied && scrollY === 1500`)

	recovered.Store(true)
	b.await(`document.querySelector(".content .outcome strong").innerText === "RECOVERING"`)
	b.await(`getSelection().empty(), !document.querySelector(".held") && !copied.includes(document.querySelector(".finding p").innerText)`)

	b.call("Page.navigate", map[string]any{"url": server.URL + "/report"})
	b.await(`!!document.querySelector('td[data-column="Measured"]') && ` + fits)
}
