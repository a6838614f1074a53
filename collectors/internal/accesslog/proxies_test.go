package accesslog

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// realProxies start a proxy on front for backend, which logs to dir/access.log.
var realProxies = []struct {
	name, program, config string
	args                  []string
	// untimed is how many streams have no start in the log, and left how many are known to be hung up.
	untimed, left int
	cohort        string
}{
	{name: "nginx", program: "nginx", config: nginxConfig("combined"), args: nginxArgs, untimed: 12, cohort: "okhttp"},
	{name: "nginx with times", program: "nginx", config: nginxConfig("timed"), args: nginxArgs, cohort: "okhttp"},
	{name: "nginx as ingress-nginx", program: "nginx", config: nginxConfig("upstreaminfo"), args: nginxArgs, cohort: "okhttp"},
	{name: "nginx JSON", program: "nginx", config: nginxConfig("json"), args: nginxArgs, cohort: "okhttp"},
	{name: "HAProxy", program: "haproxy", args: []string{"-db", "-f", "CONFIG"}, left: 4, cohort: "okhttp", config: `
global
  maxconn 100
defaults
  mode http
  log stdout format raw local0
  option httplog
  option abortonclose
  timeout connect 1m
  timeout client 1m
  timeout server 1m
frontend web
  bind FRONT
  capture request header Host len 50
  capture request header User-Agent len 200
  default_backend streams
backend streams
  server s1 BACKEND
`},
	{name: "Caddy", program: "caddy", args: []string{"run", "--adapter", "caddyfile", "--config", "CONFIG"}, cohort: "okhttp", config: `
{
  admin off
  persist_config off
  storage file_system DIR
}
http://FRONT {
  bind 127.0.0.1
  log {
    output stdout
    format json
  }
  reverse_proxy BACKEND
}
`},
	{name: "Traefik", program: "traefik", cohort: "okhttp", args: traefikArgs("common"), config: traefikConfig},
	{name: "Traefik JSON", program: "traefik", cohort: "okhttp", args: traefikArgs("json"), config: traefikConfig},
}

const traefikConfig = `
http:
  routers: {all: {rule: "PathPrefix(\"/\")", service: streams}}
  services: {streams: {loadBalancer: {servers: [{url: "http://BACKEND"}]}}}
`

func traefikArgs(format string) []string {
	return []string{
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--entrypoints.web.address=FRONT", "--providers.file.filename=CONFIG",
		"--accesslog", "--accesslog.format=" + format, "--accesslog.fields.headers.names.User-Agent=keep",
	}
}

var nginxArgs = []string{"-e", "stderr", "-p", "DIR", "-c", "CONFIG"}

func nginxConfig(format string) string {
	const combined = `'$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"'`
	return `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  log_format timed ` + combined + ` ' $msec $request_time';
  log_format upstreaminfo ` + combined + ` ' $request_length $request_time [default-push-80] [] $upstream_addr $upstream_response_length $upstream_response_time $upstream_status $request_id';
  log_format json escape=json '{"msec":"$msec","remote_addr":"$remote_addr","request":"$request","status":$status,"request_time":$request_time,"http_user_agent":"$http_user_agent"}';
  access_log access.log ` + format + `;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen FRONT; location / { proxy_pass http://BACKEND; proxy_buffering off; } }
}`
}

// backend holds a stream until release is closed, refuses ?shed, and leaves ?hang unanswered.
func backend(t *testing.T, hanging chan<- struct{}, release <-chan struct{}) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case r.URL.Path != "/events":
		case query.Has("shed"):
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusServiceUnavailable)
		case query.Has("hang"):
			hanging <- struct{}{}
			<-r.Context().Done()
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			for {
				_, _ = io.WriteString(w, ": beat\n\n")
				w.(http.Flusher).Flush()
				select {
				case <-time.After(50 * time.Millisecond):
				case <-r.Context().Done():
					return
				case <-release:
					return
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// visit makes 12 streams, of which it hangs up 4, then 5 attempts that are shed and 3 that it gives up on. It
// returns when the streams were asked for and when all had been answered.
func visit(t *testing.T, front string, live *seen, hanging <-chan struct{}, release chan<- struct{}) (asked, answered time.Time) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	get := func(ctx context.Context, target string) (int, io.ReadCloser) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+front+target, nil)
		request.Header.Set("User-Agent", "okhttp/4.12.0")
		response, err := client.Do(request)
		if err != nil {
			return 0, http.NoBody
		}
		return response.StatusCode, response.Body
	}
	testkit.Eventually(t, "the proxy", func() bool {
		status, body := get(t.Context(), "/api")
		return body.Close() == nil && status == http.StatusOK
	})
	var streams []io.ReadCloser
	asked = time.Now()
	for i := range 12 {
		_, body := get(t.Context(), fmt.Sprintf("/events?token=SECRET&u=%d", i))
		streams = append(streams, body)
	}
	answered = time.Now()
	time.Sleep(2100 * time.Millisecond) // so that a start can be told from an end in whole seconds
	for _, body := range streams[:4] {
		must(t, body.Close())
	}
	testkit.Eventually(t, "the lines of four streams", func() bool { return strings.HasSuffix(live.totals(), "ended=4") })
	for i := range 5 {
		_, body := get(t.Context(), fmt.Sprintf("/events?shed&u=%d", i))
		must(t, body.Close())
	}
	for i := range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		var request sync.WaitGroup
		request.Go(func() { get(ctx, fmt.Sprintf("/events?hang&u=%d", i)) })
		<-hanging
		cancel()
		request.Wait()
	}
	close(release)
	for _, body := range streams[4:] {
		_, _ = io.Copy(io.Discard, body)
		must(t, body.Close())
	}
	return asked, answered
}

// installed finds Debian's nginx and HAProxy, and the newer Caddy and Traefik that .ci/servers/proxies installs.
func installed(t *testing.T, name string) string {
	t.Helper()
	if name == "nginx" || name == "haproxy" {
		return testkit.Program(t, name, name)
	}
	cache, err := os.UserCacheDir()
	must(t, err)
	path, err := exec.LookPath(filepath.Join(cache, "stormwatch-test", "proxies", "bin", name))
	if err != nil {
		testkit.Missing(t, name, ".ci/servers/proxies")
	}
	return path
}

func TestRealProxiesLogWhatTheirClientsDid(t *testing.T) {
	testkit.Slow(t)
	for _, proxy := range realProxies {
		t.Run(proxy.name, func(t *testing.T) {
			t.Parallel()
			program := installed(t, proxy.program)
			hanging, release := make(chan struct{}), make(chan struct{})
			dir, front := t.TempDir(), testkit.FreeAddress(t)
			config, path := filepath.Join(dir, "config.yaml"), filepath.Join(dir, "access.log")
			fill := strings.NewReplacer("FRONT", front, "BACKEND", backend(t, hanging, release), "DIR", dir, "CONFIG", config).Replace
			must(t, os.WriteFile(config, []byte(fill(proxy.config)), 0o600))
			must(t, os.WriteFile(path, nil, 0o600))
			o := byUser(path)
			o.Every = 20 * time.Millisecond
			live := runLive(t, open(t, o))

			command := exec.Command("sh", "-c", `exec "$@" >> "$0"`, path, program)
			for _, arg := range proxy.args {
				command.Args = append(command.Args, fill(arg))
			}
			command.Env = append(os.Environ(), "TZ=UTC", "XDG_DATA_HOME="+dir, "XDG_CONFIG_HOME="+dir)
			testkit.Start(t, command)
			asked, answered := visit(t, front, live, hanging, release)

			const totals = "attempts=20 accepted=12 shed=5 abandoned=3 ended=12"
			defer func() {
				if text, _ := os.ReadFile(path); t.Failed() {
					t.Logf("%s\n%s", live.totals(), text)
				}
			}()
			testkit.Eventually(t, totals, func() bool { return live.totals() == totals })
			past := readWhole(t, o)
			expect(t, past.totals(), totals)
			expect(t, len(past.cohorts) == 1 && past.cohorts[proxy.cohort] > 0, true)
			starts := 0
			for _, e := range past.events {
				if slack := past.page.Resolution + 500; e.Kind == observe.EventAttempt && e.Outcome == observe.Accepted {
					starts++
					expect(t, e.At >= unixOf(asked)-slack && e.At <= unixOf(answered)+slack, true)
				}
			}
			expect(t, starts, 12-proxy.untimed)
			expect(t, int(*past.page.Left), proxy.left)
		})
	}
}
