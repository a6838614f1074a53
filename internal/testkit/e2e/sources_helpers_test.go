package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// jsonWatch is a running 'watch --json'.
type jsonWatch struct {
	*testkit.Process
	t *testing.T
}

func startJSONWatch(t *testing.T, args ...string) jsonWatch {
	t.Helper()
	return jsonWatch{start(t, append([]string{"watch", "--json", "--interval", "100ms"}, args...)...), t}
}

// until waits for the latest snapshot to pass a test, and returns it.
func (w jsonWatch) until(what string, test func(view.Snapshot) bool) (s view.Snapshot) {
	w.t.Helper()
	testkit.Eventually(w.t, what, func() bool {
		output := w.Stdout.String()
		complete := output[:max(0, strings.LastIndexByte(output, '\n'))]
		s = view.Snapshot{}
		return json.Unmarshal([]byte(complete[strings.LastIndexByte(complete, '\n')+1:]), &s) == nil && test(s)
	})
	return s
}

// shows waits for the open streams and the totals of accepted and shed ones.
func (w jsonWatch) shows(active, accepted, shed any) view.Snapshot {
	w.t.Helper()
	text := func(n *int64) any {
		if n == nil {
			return nil
		}
		return *n
	}
	want := fmt.Sprintln(active, accepted, shed)
	return w.until("active, accepted and shed to be "+want, func(s view.Snapshot) bool {
		return fmt.Sprintln(text(s.Streams.Active), text(s.Accepted.Total), text(s.Shed.Total)) == want
	})
}

// editablePage is a server whose one page a test can change. With no text, it answers 500.
type editablePage struct {
	address string
	text    atomic.Value
}

func serveEditablePage(t *testing.T, text string) *editablePage {
	t.Helper()
	p := &editablePage{}
	p.text.Store(text)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		text := p.text.Load().(string)
		if text == "" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, text)
	}))
	t.Cleanup(server.Close)
	p.address = server.Listener.Addr().String()
	return p
}

// runExpecting runs stormwatch, and checks its exit code and that it printed each of parts, spaces aside.
func runExpecting(t *testing.T, args []string, wantCode int, parts ...string) (output string) {
	t.Helper()
	stdout, stderr, code := run(t, args...)
	output = stdout + stderr
	if code != wantCode {
		t.Errorf("%v: exit code %d, want %d\n%s", args, code, wantCode, output)
	}
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			t.Errorf("%v: no %q in\n%s", args, part, output)
		}
	}
	return output
}
