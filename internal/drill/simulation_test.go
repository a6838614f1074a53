package drill

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/run/session"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// simulated runs a drill on virtual time, and shows each snapshot to visit, which may be nil.
func simulated(tb testing.TB, text string, seed uint64, visit func(*view.Snapshot)) *view.Snapshot {
	tb.Helper()
	d, err := Options{Simulate: true, Seed: &seed, Unrecorded: true}.Parse("test.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	run := NewRun(d, "")
	s, err := session.New(run.SessionOptions())
	if err != nil {
		tb.Fatal(err)
	}
	if run.Attach(s); visit != nil {
		s.OnSnapshot(visit)
	}
	s.Start(nil)
	run.Perform(tb.Context())
	last, _ := s.Stop()
	return last
}

// These are the parameters of a capture of HAProxy and two pods, whose clients were 95% back after 190 s and
// 3,226 attempts. Their backoff is as its access log shows.
func TestTheSimulationPredictsARecordedCrash(t *testing.T) {
	t.Parallel()
	const crash = `
server: {instances: 2, accept_rate: 0.9}
fleet: [{clients: 240, profile: watchdog, base: 2s, ceiling: 20s, jitter: full, visit: 5m}]
steps: [restart: {batch: 2, down: 8s}, wait_until: {streams_at_least: 228, timeout: 10m}]`
	var seconds, counts []float64
	for seed := range uint64(9) {
		var took time.Duration
		var attempts int
		simulated(t, crash, seed+1, func(s *view.Snapshot) {
			if took == 0 && s.Storm != nil && s.Streams.Active != nil && *s.Streams.Active >= 228 {
				took = s.Time.Sub(s.Storm.Onset)
				for i, first := range s.Arrivals.First {
					attempts += first + s.Arrivals.Retries[i]
				}
			}
		})
		seconds, counts = append(seconds, took.Seconds()), append(counts, float64(attempts))
	}
	slices.Sort(seconds)
	slices.Sort(counts)
	if t.Logf("95%% back after %v seconds, and %v attempts", seconds, counts); math.Abs(seconds[4]/190-1) > 0.2 || math.Abs(counts[4]/3226-1) > 0.2 {
		t.Error("the median is more than 20% off")
	}
}

func TestASimulationHasZonesDelayAndVisitors(t *testing.T) {
	t.Parallel()
	last := simulated(t, `
server: {instances: 6, zones: 3, network_delay: 200ms..400ms}
fleet: [{clients: 3000, profile: fixed, visit: 10m}]
steps: [remove_instance: {zone: B}, publish]
expect: {converged_within: 5s, clients_gone_at_most: 0}`, 1, nil)
	// The loss takes half a round trip to be noticed, and an attempt one and a half to arrive, after its second's wait.
	if took := last.Storm.Recovered; last.Verdict.Outcome != observe.Pass || took == nil || *took < 1800 {
		t.Errorf("storm %+v, verdict %+v", last.Storm, last.Verdict)
	}
	if len(last.Instances) != 4 || math.Abs(float64(*last.Storm.Low)-2000) > 20 || *last.Accepted.Total < 1010 || last.Clients.Total > 3000 {
		t.Errorf("%d instances, a low of %d, %d accepted, clients %+v", len(last.Instances), *last.Storm.Low, *last.Accepted.Total, last.Clients.Tally)
	}
}

func TestWhatTheProxyAnswersDecidesWhetherEventSourceReturns(t *testing.T) {
	t.Parallel()
	for answer, back := range map[string]int64{"refuse": 50, "200": 50, "502": 0, "hang": 0} {
		last := simulated(t, `
server: {shed_with: retry, retry_after: 1s..2s, while_down: `+answer+`}
fleet: [{clients: 50, profile: eventsource}]
steps: [restart: {down: 5s}, sleep: 10s]
expect: {clients_gone_at_most: 0}`, 1, nil)
		if *last.Streams.Active != back || (last.Verdict.Outcome == observe.Pass) != (back > 0) {
			t.Errorf("while_down %s: %d streams, verdict %+v", answer, *last.Streams.Active, last.Verdict)
		}
	}
}

func TestFlagsTakeThePlaceOfWhatTheFileSays(t *testing.T) {
	const text = "server: {while_down: hang}\nfleet: {clients: 5}\nsteps: [drop: {fraction: 1}]"
	o := Options{
		Profile: "fixed", Cohorts: []string{"name=a,clients=7,retry_on=429,503", "Clients = 9, profile=eventsource"},
		WhileDown: new(policy.WhileDown(502)), RefusalTime: new(2 * time.Millisecond),
	}
	d, err := o.Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	want := [][2]string{{"server", "while_down=502, refusal_time=2ms"}, {"cohort a", "7 clients, fixed, retry_on=429,503"}, {"cohort eventsource", "9 clients, eventsource"}}
	if !slices.Equal(d.setup(), want) || d.server.whileDown != 502 || d.server.RefusalTime != 2*time.Millisecond {
		t.Errorf("got %q", d.setup())
	}
	o.Cohorts = []string{"clients=3,base=soon"}
	if _, err := o.Parse("test.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "--cohort clients=3,base=soon: base: ") {
		t.Errorf("got %v", err)
	}
}

func TestABlackholeEndsByTheReadTimeoutOrDeliversLate(t *testing.T) {
	t.Parallel()
	for timeout, reconnects := range map[string]int64{"2s": 100, "none": 0} {
		last := simulated(t, `
server: {heartbeat: 500ms}
fleet: [{clients: 100, profile: fixed, base: 3s, read_timeout: `+timeout+`}]
steps: [blackhole: {for: 4s}, publish]
expect: {converged_within: 10s}`, 1, nil)
		if *last.Accepted.Total != reconnects || last.Verdict.Outcome != observe.Pass || *last.Clients.Reference.Milestones[0].After < 4000 {
			t.Errorf("read timeout %s: %d reconnects, verdict %+v", timeout, *last.Accepted.Total, last.Verdict)
		}
	}
}

func TestWhatCannotRunOneWayIsRefusedAtItsLine(t *testing.T) {
	const drop = "\nsteps: [drop: {fraction: 1}]"
	for _, c := range []struct {
		simulate   bool
		text, want string
	}{
		{true, "fleet: {clients: 5}\nsteps: [exec: ./restart]", "line 2: an exec step cannot be simulated"},
		{true, "fleet: {clients: 5}" + drop + "\ncleanup: [http: {url: 'localhost:1'}]", "line 3: an http step cannot be simulated"},
		{true, "target: {stream: 'localhost:1'}\nfleet: {clients: 5}" + drop, "line 1: a target cannot be simulated"},
		{true, "fleet: {clients: 2000001}" + drop, "the limit is 2,000,000"},
		{true, "fleet: [{name: a, clients: 2000000}, {name: b, clients: 1}]" + drop, "the limit is 2,000,000"},
		{true, "server: {instances: 1001}\nfleet: {clients: 5}" + drop, "1,000 instances at most"},
		{true, "server: {instances: 2, zones: 2}\nfleet: {clients: 5}\nsteps: [restart: {zone: c}]", "zone c has no instance"},
		{false, "fleet: {clients: 100001}" + drop, "add --simulate"},
		{false, "server: {instances: 33}\nfleet: {clients: 5}" + drop, "add --simulate"},
		{false, "fleet: {clients: 5, visit: 1m}" + drop, "visit is only for a simulation"},
		{false, "server: {network_delay: 5ms}\nfleet: {clients: 5}" + drop, "network_delay is only for a simulation"},
	} {
		if _, err := (Options{Simulate: c.simulate}).Parse("test.yaml", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}

// BenchmarkSimulatedDrop shows how the cost grows with the clients, and with the attempts that each makes.
func BenchmarkSimulatedDrop(b *testing.B) {
	for _, c := range []struct{ clients, outage int }{{100_000, 0}, {100_000, 10}, {100_000, 40}, {1_000_000, 0}} {
		b.Run(fmt.Sprintf("clients=%d/outage=%ds", c.clients, c.outage), func(b *testing.B) {
			text := fmt.Sprintf("server: {instances: 20}\nfleet: {clients: %d, profile: watchdog, jitter: full, ceiling: 2s}\n"+
				"steps: [outage: {status: 503, for: %ds1ms}, publish]\nexpect: {converged_within: 2m}", c.clients, c.outage)
			attempts := 0
			for b.Loop() {
				last := simulated(b, text, 1, nil)
				if attempts += int(*last.Accepted.Total + *last.Shed.Total); last.Verdict.Outcome != observe.Pass {
					b.Fatalf("%+v", last.Verdict)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(attempts), "ns/attempt")
		})
	}
}
