package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// WriteFile puts content in a new temporary folder and returns its path.
func WriteFile(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

const nchanModule = "/usr/lib/nginx/modules/ngx_nchan_module.so"

// Nchan starts nginx with one nchan channel and returns its address. Subscribe at /sub over SSE or
// WebSocket (or /newest, to skip the history), POST to /pub to publish, DELETE /pub to drop everyone, and read /status.
func Nchan(tb testing.TB) string {
	tb.Helper()
	nginx := Program(tb, "nginx", "nginx")
	if _, err := os.Stat(nchanModule); err != nil {
		Missing(tb, "the nchan module", "apt-get install libnginx-mod-nchan")
	}
	address := FreeAddress(tb)
	config := WriteFile(tb, "nginx.conf", fmt.Sprintf(`
load_module %s;
daemon off;
pid nginx.pid;
error_log stderr;
worker_rlimit_nofile 8192;
events { worker_connections 4096; }
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen %s backlog=4096;
    nchan_channel_id flags;
    location = /sub     { nchan_subscriber; }
    location = /newest  { nchan_subscriber; nchan_subscriber_first_message newest; }
    location = /pub     { nchan_publisher; nchan_message_buffer_length 100; }
    location = /status  { nchan_stub_status; }
    location = /healthz { return 200; }
  }
}`, nchanModule, address))
	Start(tb, exec.Command(nginx, "-e", "stderr", "-p", filepath.Dir(config), "-c", config))
	AwaitPort(tb, address)
	return address
}

// HAProxy is a running proxy in front of one server, which it calls streams/s1, and api/a1 for paths under /api/.
type HAProxy struct {
	*Process
	// Front takes the clients, Metrics serves /metrics, and Admin is the runtime API over TCP.
	Front, Metrics, Admin string
}

// StartHAProxy starts a proxy that answers 503 once maxStreams are open.
func StartHAProxy(tb testing.TB, backend string, maxStreams int) HAProxy {
	tb.Helper()
	haproxy := Program(tb, "haproxy", "haproxy")
	p := HAProxy{Front: FreeAddress(tb), Metrics: FreeAddress(tb), Admin: FreeAddress(tb)}
	config := WriteFile(tb, "haproxy.cfg", fmt.Sprintf(`
global
  maxconn 4000
  stats socket ipv4@%s level admin
defaults
  mode http
  retries 0
  timeout connect 5s
  timeout client 10m
  timeout server 10m
  timeout queue 1ms
frontend metrics
  bind %s
  http-request use-service prometheus-exporter
frontend clients
  bind %s
  use_backend api if { path_beg /api/ }
  default_backend streams
backend api
  server a1 %s
backend streams
  server s1 %s maxconn %d
`, p.Admin, p.Metrics, p.Front, backend, backend, maxStreams))
	p.Process = Start(tb, exec.Command(haproxy, "-db", "-f", config))
	AwaitPort(tb, p.Metrics)
	return p
}
