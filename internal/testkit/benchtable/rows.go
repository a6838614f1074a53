package main

type benchmark struct {
	pkg, name, benchtime string
	rows                 []row
}

// A row's measured cell names figures in braces: see figures.fill.
type row struct{ what, measured, target string }

const (
	fleet = "./internal/traffic/fleet"
	e2e   = "./internal/testkit/e2e"
)

var benchmarks = []benchmark{
	{fleet, "Storm", "1x", []row{
		{"**a fleet that dials a host name over TLS**: memory for each of 10,000 SSE clients, held",
			"{tls held-KB} KB; a `net/http` fleet takes {tls held-KB-net/http} KB, so {tls held-KB-ratio}", "0.22"},
		{"its memory at a storm's peak", "{tls peak-KB} KB beside {tls peak-KB-net/http} KB, so {tls peak-KB-ratio}", ""},
		{"its CPU for each reconnect", "{tls reconnect-µs} µs beside {tls reconnect-µs-net/http} µs, so {tls reconnect-µs-ratio}", ""},
		{"without TLS: memory for each client, held", "{name held-KB} KB beside {name held-KB-net/http} KB, so {name held-KB-ratio}", "0.10"},
		{"its memory at a storm's peak", "{name peak-KB} KB beside {name peak-KB-net/http} KB, so {name peak-KB-ratio}", "0.20"},
		{"its CPU for each reconnect", "{name reconnect-µs} µs beside {name reconnect-µs-net/http} µs, so {name reconnect-µs-ratio}", "0.45"},
	}},
	{fleet, "Protocols", "1x", []row{
		{"a held client of each protocol, as a multiple of a plain WebSocket's memory",
			"Socket.IO {socket.io held-KB-ratio}, graphql-ws {graphql-ws held-KB-ratio}, MQTT {aedes held-KB-ratio}, NATS {nats_ws held-KB-ratio}, " +
				"Centrifugo {centrifugo held-KB-ratio}, Phoenix {phoenix held-KB-ratio}, SignalR {signalr held-KB-ratio}, Action Cable {actioncable held-KB-ratio}", "2"},
	}},
	{fleet, "LargeEvent", "1x", []row{
		{"a fleet's peak memory while 300 clients read an event of 10 MiB", "{peak-MB} MB", "[bounded](fleet.md)"},
	}},
	{"./internal/traffic/tap", "Budget", "20x", []row{
		{"the tap's memory for each of 5,000 streams", "{tap KB/stream} KB; a bare `ReverseProxy` takes {bare KB/stream} KB, so {tap KB/stream ÷ bare KB/stream}", "1.25"},
		{"its median delivery delay", "{tap p50-µs} µs beside {bare p50-µs} µs, so {tap p50-µs ÷ bare p50-µs}", "1.25"},
	}},
	{e2e, "ThirtyThousandStreams", "1x", []row{
		{"30,000 real streams, dropped with a first window of 8 s", "all back and converged in {s-to-recover} s", ""},
	}},
	{e2e, "HundredThousandStreams", "1x", []row{
		{"100,000 real streams, dropped with a first window of 30 s", "all back and converged in {s-to-recover} s; key press to frame p50 {key-p50-ms} ms, p99 {key-p99-ms} ms", "converges"},
	}},

	{"./collectors", "Scrape", "1s", []row{
		{"a scrape of 100,000 series, five families wanted",
			"{stormwatch ns/op} and {stormwatch B/op}; `expfmt` takes {expfmt ns/op} and {expfmt B/op}, so 1/{expfmt ns/op ÷ stormwatch ns/op}", "1/40, 2 MB"},
	}},
	{"./collectors/internal/sockets", "ReadPort", "30x", []row{
		{"a read of a port with 15,000 sockets", "{stormwatch cpu-ms} ms of CPU; `ss -tn` takes {ss cpu-ms} ms, so {stormwatch cpu-ms ÷ ss cpu-ms}", "1"},
	}},
	{e2e, "SearchOfAMillionSeries", "3x", []row{
		{"a search for streams in a Prometheus with 1,000,000 series on 2,000 targets", "{ns/op}, to read {series} series in {queries} queries", ""},
	}},
	{"./collectors/internal/accesslog", "Parse", "300ms", []row{
		{"parsing a line of an access log", "nginx {nginx ns/op}, HAProxy {HAProxy ns/op}, Envoy {Envoy ns/op}, ALB {ALB ns/op}, Caddy {Caddy ns/op}", ""},
	}},
	{"./collectors/internal/accesslog", "AttemptsWithinOneSecond", "3x", []row{
		{"reading a log with 12,000 and 120,000 attempts in one second", "{12000 ns/op} and {120000 ns/op}", "linear"},
	}},
	{e2e, "AccessLogBesideGoAccess", "1x", []row{
		{"`report` on a log of 1,000,000 lines", "{cpu-s/op} s of CPU; `goaccess` takes {goaccess-cpu-s/op} s, so {times-as-fast} times as fast", "3 times"},
	}},
	{e2e, "AccessLogOfTenMillionLines", "1x", []row{
		{"`report` on a log of 10,000,000 lines, from 100,000 and 10,000,000 clients",
			"{100k_clients MB-peak} and {10M_clients MB-peak} MB; {100k_clients cpu-s/op} and {10M_clients cpu-s/op} s of CPU", "1 GB"},
	}},

	{"./model", "Fold", "3x", []row{
		{"folding one observation, at 10,000, 100,000 and 1,000,000 clients", "{10000 ns/observation}, {100000 ns/observation} and {1000000 ns/observation} ns", "1,000 ns, and flat"},
	}},
	{"./model", "MemoryOverADay", "1x", []row{
		{"memory for each client, after a simulated hour and day of storms", "{B/client@1h} and {B/client@24h} bytes", "1 KB, and flat"},
	}},
	{"./model", "TickWithTenThousandTargets", "30x", []row{
		{"a tick with 10,000 targets, in a storm", "{storm ns/op}; a calm one takes {calm ns/op}, so {storm ns/op ÷ calm ns/op}", "2"},
	}},
	{"./model", "TickWithOwnEventIDs", "200x", []row{
		{"a tick where each of 100,000 clients has an event id of its own", "{tap ns/op} from a tap, {fleet ns/op} from a fleet", "1 ms"},
	}},
	{"./model", "ClientPage", "300ms", []row{
		{"sorting out a page of the client table, at 1,000 and 100,000 clients", "{1000 ns/op} and {100000 ns/op}", ""},
	}},

	{"./ui", "Frame", "500ms", []row{
		{"a frame with the client table open, at 1,000 and 100,000 clients", "{clients=1000/draw ns/op} and {clients=100000/draw ns/op}", "1.5 times"},
	}},
	{"./ui", "Overview", "500ms", []row{
		{"a frame of the overview, at 80x24 and 160x48", "{80x24 ns/op} and {160x48 ns/op}", ""},
	}},
	{e2e, "KeyToFrame", "300x", []row{
		{"key press to frame in a storm of 10,000 clients", "p50 {p50-ms} ms, p99 {p99-ms} ms", "p99 50 ms"},
	}},
	{e2e, "CalmDashboard", "30x", []row{
		{"a calm dashboard on ten servers", "{%core}% of a core", "2%"},
	}},

	{"./internal/run/session", "LockHeldByAStormPage", "30x", []row{
		{"the monitor's lock, for 10,000 clients that drop at once", "held {recorded=true ms-held/op} ms while recording, and {recorded=false ms-held/op} ms while not", "no gzip under it"},
	}},
	{"./internal/run/recording", "MemoryCalmDay", "1x", []row{
		{"keeping a calm day of ten servers, to scroll back through", "{MB-kept} MB and {%-of-a-core}% of a core", ""},
	}},
	{"./internal/run/recording", "DrillSteps", "1x", []row{
		{"a drill's recording, at 100 and 1,000 steps", "{100 bytes/step} and {1000 bytes/step} bytes a step", "linear"},
	}},
	{"./internal/run/replay", "TenMinuteRun", "1x", []row{
		{"a recording of ten simulated minutes, 10,000 clients and three storms", "{MB} MB", "20 MB"},
		{"its replay without a screen", "{x-real-time} times real time", "100 times"},
	}},
	{"./internal/run/replay", "SeekBack", "3x", []row{
		{"seeking back in two hours of 10,000 clients",
			"{checkpoints s-slowest} s at worst, from {checkpoints MB-of-checkpoints} MB of checkpoints; {from-the-start s-slowest} s with one an hour", "0.3 s"},
	}},
	{e2e, "ReportOnAMillionClients", "1x", []row{
		{"`report` on a recording of 1,000,000 clients", "{ns/op} and {MB-peak} MB", "15.5 s, 600 MB"},
	}},

	{"./internal/drill", "SimulatedDrop", "1x", []row{
		{"a simulated attempt, at 100,000 clients with outages of 0, 10 and 40 s, and at 1,000,000",
			"{clients=100000/outage=0s ns/attempt}, {clients=100000/outage=10s ns/attempt}, {clients=100000/outage=40s ns/attempt} and {clients=1000000/outage=0s ns/attempt} ns", "flat"},
	}},
	{e2e, "AtScale", "1x", []row{
		{"1,000,000 simulated clients, from a drop to convergence", "{million ns/op} and {million peak-MB} MB", "20 s, 2 GB"},
		{"`plan` for 400,000 clients on 20 instances", "{plan ns/op}", "30 s"},
	}},
	{e2e, "SimulationAgainstSockets", "1x", []row{
		{"the simulation's widest gap from [the same drills on real sockets](simulation.md)", "{%-off-in-time}% in time to recover, {%-off-in-attempts}% in attempts", "15%"},
	}},
}
