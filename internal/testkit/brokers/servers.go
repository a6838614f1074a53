//nolint:misspell // Mosquitto is the broker's name
package brokers

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"stormwatch/internal/testkit"
)

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func onNode(tb testing.TB, kind string, b *Broker) *Broker {
	tb.Helper()
	address := testkit.FreeAddress(tb)
	b.URL = "ws://" + address
	return b.start(tb, address, Node(tb, "server.js", kind, portOf(address))...).withRoutes()
}

// SocketIO has connection state recovery and compression on.
func SocketIO(tb testing.TB) *Broker {
	tb.Helper()
	return onNode(tb, "socket.io", &Broker{
		Protocol: "socket.io", Subscribe: "flags", VersionPath: "version", Replays: true,
		Denials: []Denial{{"flags", `{"token":"bad"}`, "connect_error: unauthorized"}, {"/nope", "", "Invalid namespace"}, {"secret", "", "not your room"}},
	})
}

// GraphQLWS runs on the ws package.
func GraphQLWS(tb testing.TB) *Broker {
	tb.Helper()
	const query = "subscription { flags { version } }"
	return onNode(tb, "graphql-ws", &Broker{
		Protocol: "graphql-ws", Subscribe: query, VersionPath: "flags.version",
		Denials: []Denial{{query, `{"token":"bad"}`, "4403 Forbidden"}, {"subscription { secret }", "", "Cannot query field"}},
	})
}

const briskKeepAlive = `{"keepalive":3}`

// Aedes is an MQTT 3.1.1 broker over WebSocket, which sends a packet in many frames.
func Aedes(tb testing.TB) *Broker {
	tb.Helper()
	return onNode(tb, "aedes", &Broker{
		Protocol: "mqtt", Subscribe: "flags", Payload: briskKeepAlive, VersionPath: "version", Replays: true,
		Denials: []Denial{{"flags", `{"password":"bad"}`, "not authorized (code 5)"}, {"secret", "", "subscription refused"}},
	})
}

// Phoenix is a stand-in, which the real client is tested against too.
func Phoenix(tb testing.TB) *Broker {
	tb.Helper()
	return onNode(tb, "phoenix", &Broker{
		Protocol: "phoenix", Subscribe: "flags", VersionPath: "version", Denials: []Denial{{"secret", "", "join refused: unauthorized"}},
	})
}

// Mosquitto is reached with a protocol, mqtt or mqtt5, over a scheme, mqtt or ws.
func Mosquitto(protocol, scheme string) func(testing.TB) *Broker {
	return func(tb testing.TB) *Broker {
		tb.Helper()
		program, publisher, subscriber := testkit.Program(tb, "mosquitto", "mosquitto"),
			testkit.Program(tb, "mosquitto_pub", "mosquitto-clients"), testkit.Program(tb, "mosquitto_sub", "mosquitto-clients")
		addresses := map[string]string{"mqtt": testkit.FreeAddress(tb), "ws": testkit.FreeAddress(tb)}
		// With an empty password file, anyone who gives a name is denied.
		config := testkit.WriteFile(tb, "mosquitto.conf", fmt.Sprintf(
			"user root\nsys_interval 1\nlog_type error\nallow_anonymous true\npassword_file %s\nlistener %s 127.0.0.1\nlistener %s 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n",
			testkit.WriteFile(tb, "passwords", "nobody:$6$AAAAAAAAAAAAAAAA$"+strings.Repeat("A", 86)+"==\n"), portOf(addresses["mqtt"]), portOf(addresses["ws"])))
		client := func(program string, args ...string) string {
			output, err := exec.Command(program, append([]string{"-h", "127.0.0.1", "-p", portOf(addresses["mqtt"])}, args...)...).Output()
			if err != nil {
				tb.Logf("%s: %v", program, err)
			}
			return strings.TrimSpace(string(output))
		}
		b := &Broker{
			Protocol: protocol, URL: scheme + "://" + addresses[scheme], Subscribe: "flags", Payload: briskKeepAlive, VersionPath: "version", Replays: true,
			Denials: []Denial{{"flags", `{"password":"bad"}`, "not authorized"}},
			Publish: func(version int) {
				client(publisher, "-t", "flags", "-q", "1", "-m", fmt.Sprintf(`{"version":%d}`, version))
			},
			Subscribers: func() int {
				// The first is a retained count, and the second the one that includes this reader.
				counts := strings.Fields(client(subscriber, "-t", "$SYS/broker/subscriptions/count", "-C", "2", "-W", "2"))
				if len(counts) == 0 {
					return 0
				}
				count, _ := strconv.Atoi(counts[len(counts)-1])
				return count - 1
			},
		}
		return b.start(tb, addresses[scheme], program, "-c", config)
	}
}

// NATS is reached over a scheme, nats or ws.
func NATS(scheme string) func(testing.TB) *Broker {
	return func(tb testing.TB) *Broker {
		tb.Helper()
		addresses, monitor := map[string]string{"nats": testkit.FreeAddress(tb), "ws": testkit.FreeAddress(tb)}, testkit.FreeAddress(tb)
		config := testkit.WriteFile(tb, "nats.conf", fmt.Sprintf(`
listen: %q
http: %q
ping_interval: "1s"
ping_max: 3
no_auth_user: anyone
authorization { timeout: 20, users: [{user: anyone, password: any, permissions: {subscribe: {deny: secret}}}] }
websocket { listen: %q, no_tls: true, handshake_timeout: "20s" }
`, addresses["nats"], monitor, addresses["ws"]))
		b := &Broker{
			Protocol: "nats", URL: scheme + "://" + addresses[scheme], Subscribe: "flags", VersionPath: "version",
			Denials: []Denial{{"flags", `{"user":"anyone","pass":"bad"}`, "Authorization Violation"}, {"secret", "", "Permissions Violation"}},
			Publish: func(version int) { publishToNATS(tb, addresses["nats"], fmt.Sprintf(`{"version":%d}`, version)) },
			Subscribers: func() int {
				return int(gjson.Get(ask(tb, "http://"+monitor+"/subsz?subs=1&test=flags", ""), "subscriptions_list.#").Int())
			},
		}
		return b.start(tb, addresses[scheme], testkit.Program(tb, "nats-server", "nats-server"), "-c", config)
	}
}

func publishToNATS(tb testing.TB, address, payload string) {
	tb.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		tb.Fatal(err)
	}
	defer conn.Close()
	// The server hangs up at the last line, which is no operation, and by then it has published.
	fmt.Fprintf(conn, "CONNECT {}\r\nPUB flags %d\r\n%s\r\nBYE\r\n", len(payload), payload)
	_, _ = io.Copy(io.Discard, conn)
}

// Centrifugo keeps a history to recover from.
func Centrifugo(tb testing.TB) *Broker {
	tb.Helper()
	address := testkit.FreeAddress(tb)
	config := testkit.WriteFile(tb, "config.json", fmt.Sprintf(`{
  "http_server": {"address": "127.0.0.1", "port": %s}, "http_api": {"insecure": true}, "log": {"level": "error"}, "usage_stats": {"disabled": true},
  "client": {"allow_anonymous_connect_without_token": true, "ping_interval": "2s", "pong_timeout": "1900ms", "stale_close_delay": "60s",
    "token": {"hmac_secret_key": "test"}},
  "channel": {
    "without_namespace": {
      "allow_subscribe_for_client": true, "allow_subscribe_for_anonymous": true, "history_size": 10, "history_ttl": "5m", "force_recovery": true
    },
    "namespaces": [{"name": "secret"}]
  }
}`, portOf(address)))
	b := &Broker{
		Protocol: "centrifugo", URL: "ws://" + address, Subscribe: "flags", VersionPath: "version", Replays: true,
		Denials: []Denial{{"flags", `{"token":"bad"}`, "3500 invalid token"}, {"secret:flags", "", "permission denied"}},
		Publish: func(version int) {
			ask(tb, "http://"+address+"/api/publish", fmt.Sprintf(`{"channel":"flags","data":{"version":%d}}`, version))
		},
		Subscribers: func() int {
			return int(gjson.Get(ask(tb, "http://"+address+"/api/channels", "{}"), "result.channels.flags.num_clients").Int())
		},
	}
	return b.start(tb, address, installed(tb, "centrifugo"), "-c", config)
}

// ActionCable runs on Puma.
func ActionCable(tb testing.TB) *Broker {
	tb.Helper()
	address := testkit.FreeAddress(tb)
	b := &Broker{
		Protocol: "actioncable", URL: "ws://" + address, Subscribe: "FlagsChannel", VersionPath: "version",
		Denials: []Denial{{"SecretChannel", "", "subscription rejected"}},
	}
	return b.start(tb, address, testkit.Program(tb, "puma", "puma ruby-actioncable"), "-q", "-e", "production", "-b", "tcp://"+address, source("actioncable.ru")).withRoutes()
}

// SignalR runs on ASP.NET Core.
func SignalR(tb testing.TB) *Broker {
	tb.Helper()
	address := testkit.FreeAddress(tb)
	b := &Broker{
		Protocol: "signalr", URL: "http://" + address + "/hub", Subscribe: "flags", VersionPath: "version",
		Denials: []Denial{{`Subscribe("secret")`, "", "not your group"}},
	}
	return b.start(tb, address, installed(tb, "dotnet/lib/dotnet/dotnet"), installed(tb, "signalr/hub.dll"), "--urls", "http://"+address).withRoutes()
}
