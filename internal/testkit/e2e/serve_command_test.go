package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
)

// frontProcess is a running serve or tap.
type frontProcess struct {
	*testkit.Process
	t            *testing.T
	url, control string
}

func startFront(t *testing.T, args ...string) frontProcess {
	t.Helper()
	p := start(t, append(args, "--listen", testkit.FreeAddress(t), "--control", ":0")...)
	return frontProcess{p, t, p.Announced("listen"), p.Announced("control")}
}

func (f frontProcess) act(action string) int {
	f.t.Helper()
	response, err := http.Post(f.control+"/v1/actions", "application/json", strings.NewReader(action))
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	var answer struct{ Affected int }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		f.t.Fatalf("%s: %s, %v", action, response.Status, err)
	}
	return answer.Affected
}

func TestServeDropsOnSIGHUPAndDrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	server := startFront(t, "serve", "--drain", "600ms")
	for _, step := range []struct {
		signal syscall.Signal
		ending string
		least  time.Duration
	}{{syscall.SIGHUP, "reset", 0}, {syscall.SIGTERM, "clean", 400 * time.Millisecond}} {
		var streams []*streamtest.Stream
		for range 3 {
			streams = append(streams, streamtest.Open(t, server.url+"/flags/stream"))
		}
		sent := time.Now()
		if err := server.Cmd.Process.Signal(step.signal); err != nil {
			t.Fatal(err)
		}
		for _, s := range streams {
			if _, ending := s.Rest(); ending != step.ending {
				t.Errorf("after %s a stream's ending is %s", step.signal, ending)
			}
		}
		if took := time.Since(sent); took < step.least {
			t.Errorf("%s ended every stream within %s", step.signal, took)
		}
	}
	if code := server.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestServeKeepsItsControlPortDuringAnOutage(t *testing.T) {
	t.Parallel()
	server := startFront(t, "serve")
	server.act(`{"kind": "outage"}`)
	server.act(`{"kind": "publish"}`)
	_, err := streamtest.Try(t, streamtest.Client, http.MethodGet, server.url+"/healthz")
	page, _ := streamtest.Get(t, server.control+"/metrics").Rest()
	if streamtest.Ending(err) != "refused" || streamtest.Metric(page, "stormwatch_flags_version") != 2 {
		t.Errorf("got %v and\n%s", err, page)
	}
}

func TestServeSaysWhenItIsOutOfFilesAndRecovers(t *testing.T) {
	t.Parallel()
	server := testkit.Start(t, exec.Command("sh", "-c", `ulimit -n 32 && exec "$0" serve --listen :0 --control :0`, binary))
	url := server.Announced("listen")
	var conns []net.Conn
	for range 40 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		conns = append(conns, conn)
	}
	testkit.Eventually(t, "the warning", func() bool { return strings.Contains(server.Stderr.String(), "ulimit -n") })
	for _, conn := range conns {
		conn.Close()
	}
	streamtest.Open(t, url+"/flags/stream").Body.Close()
}

func TestServeAndTapSpeakTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewUnstartedServer(nil)
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	secret, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err := errors.Join(err,
		os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600),
		os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	server := startFront(t, "serve", "--tls-cert", cert, "--tls-key", key)
	tap := startFront(t, "tap", server.url, "--upstream-ca", cert, "--tls-cert", cert, "--tls-key", key)
	for _, front := range []frontProcess{server, tap} {
		stream, err := streamtest.Try(t, donor.Client(), http.MethodGet, front.url+"/flags/stream")
		if err != nil || stream.ProtoMajor != 2 {
			t.Fatalf("%+v, %v", stream, err)
		}
		stream.Expect(": stream open\n\nevent: snapshot\n")
		stream.Body.Close()
	}
}

func TestServeAndTapEndByThemselvesOrSayWhyTheyCannotStart(t *testing.T) {
	t.Parallel()
	taken := testkit.Listen(t)
	defer taken.Close()
	free := testkit.FreeAddress(t)
	for args, want := range map[string]string{
		"serve --for 10ms":                          "",
		"tap :1 --for 10ms":                         "",
		"serve --listen " + taken.Addr().String():   "give --listen another address",
		"tap :1 --control " + taken.Addr().String(): "give --control another address",
		"serve --retry-after 30":                    "no unit",
		"serve --tls-cert cert.pem":                 "both --tls-cert and --tls-key",
		"tap":                                       "give the server's address",
		"tap :1 --client-id user":                   "header:NAME",
		"tap ann:hunter2@localhost:1":               "without credentials",
		"tap " + free + " --listen " + free:         "the tap itself",
	} {
		words := strings.Fields(args)
		_, stderr, code := run(t, append([]string{words[0], "--listen", ":0", "--control", ":0"}, words[1:]...)...)
		if !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") || (want == "" && code != 0) || (want != "" && code != 2) {
			t.Errorf("%s: exit code %d, %q", args, code, stderr)
		}
	}
}
