package e2e

import (
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

func TestCheck(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen", "127.0.0.1:0", "--control", "127.0.0.1:0", "--max-streams", "1200")
	runExpecting(t, []string{"check", server.Announced("control")}, 0,
		": stormwatch", "active 0 stormwatch_streams_active", "max-streams 1,200", "server-version 1 (", "1 source ready to watch")

	unknown := serveEditablePage(t, `app_sse_clients{topic="a"} 40
app_sse_clients{topic="`+"\x1b[2J"+`"} 2
app_sse_connections_total 99
db_connections_open 4
http_requests_total{code="200"} 5
http_requests_total{code="503"} 7
`).address
	output := runExpecting(t, []string{"check", unknown}, 1, "no known server",
		"# 42 now", `--active app_sse_clients --accepted app_sse_connections_total --shed 'http_requests_total{code=~"429|503"}' --by topic`)
	if strings.Contains(output, "db_connections") {
		t.Errorf("a database pool is suggested:\n%s", output)
	}
	runExpecting(t, []string{"check", unknown, "--active", "app_sse_clients"}, 0, "active 42 app_sse_clients (2 series)", "shed not exported",
		"--accepted app_sse_connections_total 99", `--shed 'http_requests_total{code=~"429|503"}' 7`)
	runExpecting(t, []string{"check", unknown, "--active", "app_sse_client"}, 1, "active no value app_sse_client", "# 42 now", unknown+" --active app_sse_clients ")
	runExpecting(t, []string{"check", unknown, "--active", "app_sse_clients", "--shed", "app_refused_total"}, 0, "shed none yet")
	runExpecting(t, []string{"check", unknown, "--active", "app_sse_clients", "--shed", "http_request_total"}, 1, "Did you mean http_requests_total?")
	runExpecting(t, []string{"check", unknown, "--active", "app_sse_clients", "--accepted", "app_opened_total"}, 1, "accepted no value")
	output = runExpecting(t, []string{"check", unknown, "--client-version", "app_sse_clients", "--version-label", "topic"}, 0, "2 clients")
	if strings.Contains(output, "\x1b") {
		t.Errorf("a page's escape sequence reached the terminal: %q", output)
	}

	runExpecting(t, []string{"check", unknown, testkit.FreeAddress(t)}, 3, "connection refused", "1 of 2 sources could not be read")
	runExpecting(t, []string{"check", unknown, "--active", "rate(x[1m])"}, 2, "give the raw series")
	runExpecting(t, []string{"check"}, 2, "nothing to read")
}
