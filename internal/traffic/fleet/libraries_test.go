package fleet

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
	"stormwatch/model/observe"
)

// library is a real client, the profile and protocol that stand for it, and what its own protocol can say to it.
type library struct {
	profile, protocol string
	// dialect is nil for SSE.
	dialect *dialect
	mishaps []mishap
}

var libraries = map[string]library{
	"eventsource": {profile: "eventsource"}, "fetch-event-source": {profile: "fetch-event-source"}, "launchdarkly": {profile: "launchdarkly"},
	"go-sse": {profile: "go-sse"}, "r3labs-sse": {profile: "r3labs-sse"},
	"reconnecting-websocket": {profile: "reconnecting-websocket", dialect: plainSocket},
	"partysocket":            {profile: "partysocket", dialect: plainSocket},
	"graphql-ws": {"graphql-ws", "graphql-ws", graphQL, []mishap{
		{at: atConnect, code: 1000}, {at: atConnect, code: 1008}, {at: atConnect, code: 4403}, {at: atConnect, code: 4408}, {at: atConnect, code: 4429},
		{at: whileLive, code: 4004}, {at: whileLive, code: 4401}, {at: whileLive, code: 1002}, {at: whileLive, code: 1014},
		{at: atSubscribe, say: `{"type":"error","id":ID,"payload":[{"message":"too many subscriptions"}]}`},
		{at: whileLive, say: `{"type":"error","id":ID,"payload":[{"message":"timed out"}]}`},
		{at: whileLive, say: `{"type":"complete","id":ID}`},
	}},
	"phoenix": {"phoenix", "phoenix", phoenixChannels, []mishap{
		{at: atSubscribe, say: `[ID,ID,"flags","phx_reply",{"status":"error","response":{"reason":"join crashed"}}]`},
		{at: atSubscribe, say: `[ID,ID,"flags","phx_reply",{"status":"error","response":{"reason":"unauthorized"}}]`},
		{at: whileLive, say: `[ID,ID,"flags","phx_error",{}]`}, {at: whileLive, say: `[ID,ID,"flags","phx_close",{}]`},
		{at: whileLive, say: `[ID,ID,"flags","phx_error",{}]`, code: 1001},
	}},
	"socket.io": {"socket.io", "socket.io", socketIO, []mishap{
		{at: atConnect, say: `44{"message":"too many clients"}`}, {at: atSubscribe, say: `43ID[{"error":"too many rooms"}]`},
		{at: whileLive, say: "41"}, {at: whileLive, say: "1", code: 1000},
	}},
	"mqtt": {"mqtt.js", "mqtt", mqttBroker("\x20\x02\x00\x00", "\x90\x03ID\x00"), []mishap{
		{at: atConnect, say: "\x20\x02\x00\x03", code: 1000}, {at: atConnect, say: "\x20\x02\x00\x05", code: 1000}, {at: atSubscribe, say: "\x90\x03ID\x80"},
	}},
	"mqtt5": {"mqtt.js", "mqtt5", mqttBroker("\x20\x03\x00\x00\x00", "\x90\x04ID\x00\x00"), []mishap{
		{at: atConnect, say: "\x20\x03\x00\x89\x00", code: 1000}, {at: atSubscribe, say: "\x90\x04ID\x00\x97"},
		{at: whileLive, say: "\xe0\x02\x8e\x00", code: 1000}, {at: whileLive, say: "\xe0\x02\x87\x00", code: 1000}, {at: whileLive, say: "\xe0\x02\x89\x00", code: 1000},
	}},
	"centrifuge": {"centrifuge", "centrifugo", centrifugo, []mishap{
		{at: atConnect, say: `{"id":ID,"error":{"code":100,"message":"internal server error","temporary":true}}`},
		{at: atConnect, say: `{"id":ID,"error":{"code":101,"message":"unauthorized"}}`},
		{at: atConnect, say: `{"id":ID,"error":{"code":106,"message":"limit exceeded"}}`},
		{at: atConnect, say: `{"id":ID,"error":{"code":108,"message":"service unavailable"}}`},
		{at: atConnect, say: `{"id":ID,"error":{"code":109,"message":"token expired"}}`},
		{at: atSubscribe, say: `{"id":ID,"error":{"code":111,"message":"too many requests","temporary":true}}`},
		{at: atSubscribe, say: `{"id":ID,"error":{"code":103,"message":"permission denied"}}`},
		{at: whileLive, say: `{"push":{"channel":"flags","unsubscribe":{"code":2000,"reason":"server unsubscribe"}}}`},
		{at: whileLive, say: `{"push":{"channel":"flags","unsubscribe":{"code":2500,"reason":"insufficient state"}}}`},
		{at: whileLive, code: 3001}, {at: whileLive, code: 3501}, {at: atConnect, code: 3013}, {at: atConnect, code: 3504},
	}},
	"signalr": {"signalr", "signalr", signalR, []mishap{
		{at: atConnect, say: "{\"error\":\"no\"}\x1e", code: 1000}, {at: atSubscribe, say: "{\"type\":3,\"invocationId\":ID,\"error\":\"too many groups\"}\x1e"},
		{at: whileLive, say: "{\"type\":7}\x1e", code: 1000}, {at: whileLive, say: "{\"type\":7,\"error\":\"restart\",\"allowReconnect\":true}\x1e", code: 1000},
	}},
}

// allMishaps adds what any server or proxy can do.
func (l library) allMishaps() []mishap {
	all := append(slices.Clone(l.mishaps), mishap{at: whileLive}, mishap{at: whileLive, code: 1000}, mishap{at: atFirstRequest}, mishap{at: atFirstRequest, status: 503})
	for _, status := range []int{0, 200, 204, 400, 401, 404, 429, 500, 502, 503} {
		all = append(all, mishap{at: atRequest, status: status})
	}
	if l.dialect == nil {
		return all
	}
	for _, code := range []int{1001, 1005, 1008, 1009, 1011, 1012, 1013, 4000, 4500} {
		all = append(all, mishap{at: whileLive, code: code})
	}
	if l.protocol != "" {
		all = append(all, mishap{at: atSubscribe}, mishap{at: atSubscribe, code: 1013}, mishap{at: atSubscribe, code: 1011})
	}
	return all
}

// Each library and its profile get every mishap, from two copies of one mock, and must do the same about it.
func TestEachProfileDoesWhatItsRealLibraryDoes(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	var all sync.WaitGroup
	defer all.Wait()
	for name, l := range libraries {
		all.Go(func() { t.Run(name, func(t *testing.T) { compareWithLibrary(t, name, l) }) })
	}
}

func compareWithLibrary(t *testing.T, name string, l library) {
	t.Helper()
	var theirs []*mock
	var urls []string
	for _, m := range l.allMishaps() {
		theirs = append(theirs, startMock(t, l.dialect, m))
		urls = append(urls, theirs[len(theirs)-1].URL+mockPath)
	}
	startLibrary(t, name, urls)
	var all sync.WaitGroup
	defer all.Wait()
	for _, their := range theirs {
		all.Go(func() {
			t.Run(their.mishap.String(), func(t *testing.T) {
				want, planned := l.playFleet(t, their.mishap)
				got, took := awaitOutcome(t, their, want)
				// A busy machine only makes the library slower.
				if t.Logf("the library %s after %s, the fleet %s after %s", got, took.Round(time.Millisecond), want, planned); got != want || (planned >= time.Second && took < settling) {
					t.Fail()
				}
			})
		})
	}
}

func startLibrary(t *testing.T, name string, urls []string) {
	t.Helper()
	if !strings.HasSuffix(name, "-sse") {
		brokers.NeedModule(t, "centrifuge")
		command := brokers.Node(t, "libraries.js", append([]string{name}, urls...)...)
		testkit.Start(t, exec.Command(command[0], command[1:]...))
		return
	}
	program := filepath.Join(t.TempDir(), "client")
	build := exec.Command("go", "build", "-C", filepath.Join(testkit.Root(), "internal/testkit/e2e/testdata/audit/go"), "-buildvcs=false", "-o", program, ".")
	if build.Env = append(os.Environ(), "GOPROXY=off"); build.Run() != nil {
		testkit.Missing(t, name, "run .ci/servers/audited-clients")
	}
	for _, url := range urls {
		client := exec.Command(program, name)
		client.Env = append(os.Environ(), "STORMWATCH_URL="+url)
		testkit.Start(t, client)
	}
}

// playFleet returns what a test client does about a mishap, and the wait that it planned.
func (l library) playFleet(t *testing.T, m mishap) (outcome string, planned time.Duration) {
	t.Helper()
	ours := startMock(t, l.dialect, m)
	config := configFor(t, ours.URL+mockPath, 1, l.profile+" connect_timeout=60s")
	if l.dialect != nil {
		config.Stream.Scheme = "ws"
	}
	if l.protocol != "" {
		config.Protocol, config.Subscribe = must(LoadProtocol(l.protocol)), []string{"flags"}
	}
	f := run(t, config)
	defer f.stop()
	f.await("back or gone", func(c observe.ClientReport) bool {
		outcome, _ = ours.outcome()
		return outcome != "" && (c.Transport == observe.Gone || (outcome != stops && c.Transport == observe.Streaming))
	})
	events := f.page().Events
	if n := len(events); outcome != stops && n > 1 {
		planned = (events[n-1].Planned - events[n-2].At - events[n-2].Took).Duration()
	}
	return outcome, planned
}

// awaitOutcome waits for a library that should return. One that should not gets longer than any waits at first.
func awaitOutcome(t *testing.T, m *mock, want string) (outcome string, took time.Duration) {
	t.Helper()
	patience := testkit.Patience / 2
	if want == stops {
		patience = 8 * time.Second
	}
	testkit.Eventually(t, "the mishap", func() bool { outcome, _ = m.outcome(); return outcome != "" })
	testkit.Eventually(t, "the library", func() bool {
		outcome, took = m.outcome()
		return outcome != stops || took > patience
	})
	return outcome, took
}
