package plan

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"stormwatch/internal/judge/plan/incident"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/simulator"
)

// Remedy is a change, with the outcome of a simulation that has it.
type Remedy struct {
	// Row is its place among the remedies that help, from 1.
	Row  int      `json:"row,omitempty"`
	Name string   `json:"name"`
	Set  Settings `json:"set"`
	// NeedsClientRelease is set when a key is the profile's.
	NeedsClientRelease bool `json:"needs_client_release"`
	Outcome

	effort effort
}

// effort orders changes by what they take.
type effort int

const (
	serverSetting effort = iota
	moreCapacity
	clientRelease
)

// remedyKind is one thing to change, and the values that are worth a try. Without any, it does not apply.
type remedyKind struct {
	name       string
	candidates func(*Question, Outcome) []Settings
	// grows names the key of a kind that adds capacity. Against a limit, its least value is searched for.
	grows string
	// fewAttempts is set where clients make about one each, so that a search can afford more of them.
	fewAttempts bool
}

var remedyKinds = []remedyKind{
	{name: "jitter window", candidates: jitterWindows, fewAttempts: true},
	{name: "ceiling", candidates: ceilings},
	{name: "Retry-After", candidates: retryAfters},
	{name: "shed with retry:", candidates: retryHints},
	{name: "proxy sends retry:", candidates: proxyRetries},
	{name: "proxy refuses", candidates: proxyRefusals},
	{name: "cap", candidates: caps},
	{name: "warm-up", candidates: warmups},
	{name: "drain time", candidates: drains},
	{name: "admission rate", candidates: admissionRates, grows: "accept_rate"},
	{name: "instances", candidates: moreInstances, grows: "instances"},
	{name: "honour Retry-After", candidates: honouring},
	{name: "keep retrying", candidates: persisting},
}

// windows returns multiples of a time in whole seconds, each once.
func windows(seconds float64, multiples ...float64) (texts []string) {
	for _, m := range multiples {
		texts = append(texts, fmt.Sprintf("%.0fs", math.Ceil(max(1, seconds*m))))
	}
	return slices.Compact(texts)
}

func each(values []string, settings func(string) Settings) (all []Settings) {
	for _, value := range values {
		all = append(all, settings(value))
	}
	return all
}

// jitterWindows spread the first attempts over about the time that it takes to admit them.
func jitterWindows(q *Question, _ Outcome) []Settings {
	return each(windows(q.floor().Seconds(), 0.25, 1.05, 1.15, 1.4, 2), func(window string) Settings {
		set := Settings{ofClients("base", window), ofClients("jitter", "full")}
		base, _ := time.ParseDuration(window)
		if q.anyProfile(func(p *policy.Profile) bool { return p.Backoff.Ceiling > 0 && p.Backoff.Ceiling < base }) {
			set = append(set, ofClients("ceiling", window))
		}
		return set
	})
}

func ceilings(q *Question, _ Outcome) []Settings {
	return each([]string{"2s", "5s", "15s", "30s", "60s", "120s"}, func(ceiling string) Settings {
		neverGrows := func(p *policy.Profile) bool { return p.Backoff.Multiplier <= 1 && len(p.Backoff.Steps) == 0 }
		if q.anyProfile(neverGrows) {
			return Settings{ofClients("ceiling", ceiling), ofClients("multiplier", "2")}
		}
		return Settings{ofClients("ceiling", ceiling)}
	})
}

// waits are ranges to ask of shed clients. Where the clients take no notice, one shows that as well as many.
func waits(q *Question, heeded bool) []string {
	if !heeded {
		return windows(max(2, q.admissionSeconds()), 1)
	}
	return windows(max(20, q.admissionSeconds()), 0.1, 0.25, 0.5, 1, 1.25)
}

func followsRetryAfter(p *policy.Profile) bool { return p.HonoursRetryAfter }
func followsHints(p *policy.Profile) bool      { return p.Hint != policy.HintIgnored }

func retryAfters(q *Question, _ Outcome) []Settings {
	return each(waits(q, q.anyProfile(followsRetryAfter)), func(wait string) Settings { return Settings{ofServer("retry_after", "1s.."+wait)} })
}

func retryHints(q *Question, _ Outcome) []Settings {
	shed := func(wait string) Settings {
		return Settings{ofServer("shed_with", "retry"), ofServer("retry_after", "1s.."+wait)}
	}
	all := each(waits(q, q.anyProfile(followsHints) || q.anyProfile(followsRetryAfter)), shed)
	if q.anyProfile(followsHints) { // a hint on each stream spreads the first attempts too
		all = append(all, each(windows(max(2, q.floor().Seconds()), 0.25, 1.1, 1.4), func(hint string) Settings {
			return append(shed(waits(q, true)[0]), ofServer("retry_hint", "1s.."+hint))
		})...)
	}
	return all
}

// drains restart one instance at a time, and close its streams about as fast as the others can admit them.
func drains(q *Question, _ Outcome) []Settings {
	if q.Event == ZoneLoss || q.Event == Drop || q.Instances == 1 {
		return nil
	}
	seconds := float64(q.Clients) / float64(q.Instances) / (float64(q.Instances-1) * q.pace())
	return each(windows(seconds, 1, 1.5, 2, 3, 4), func(drain string) Settings { return Settings{ofServer("drain", drain)} })
}

// handshakeRate is a share of what an instance's worker can do, which is infinite with no handshake time.
func (q *Question) handshakeRate(share float64) float64 {
	return share / q.Limits.HandshakeTime.Seconds()
}

// admissionRates double the rate, up to what the handshakes allow. Past that, the cure is a lower one.
func admissionRates(q *Question, _ Outcome) []Settings {
	if q.unlimited() {
		return nil
	}
	var rates []string
	for _, share := range []float64{0.8, 0.95} {
		rate := min(2*q.pace(), q.handshakeRate(share))
		if rate >= 10 {
			rate = math.Floor(rate)
		}
		rates = append(rates, number(rate))
	}
	return each(slices.Compact(rates), func(rate string) Settings { return Settings{ofServer("accept_rate", rate)} })
}

func moreInstances(q *Question, _ Outcome) []Settings {
	if q.Instances == simulator.MaxInstances || q.unlimited() {
		return nil
	}
	return []Settings{{ofServer("instances", strconv.Itoa(min(2*q.Instances, simulator.MaxInstances)))}}
}

// caps keep a queue of handshakes short, or else make room where today's cap leaves too little.
func caps(q *Question, _ Outcome) (all []Settings) {
	for _, room := range []float64{1.02, 1.1, 1.5} {
		if limit := int(math.Ceil(room * q.fairShare())); limit != q.Limits.MaxStreams {
			all = append(all, Settings{ofServer("max_streams", strconv.Itoa(limit))})
		}
	}
	return all
}

// fairShare is the streams that each instance holds once all clients are back.
func (q *Question) fairShare() float64 { return float64(q.Clients) / float64(q.Instances-q.lost()) }

// warmups raise the cap of a restarted instance a little slower than it can admit streams.
func warmups(q *Question, _ Outcome) (all []Settings) {
	if q.Event == ZoneLoss || q.Event == Drop { // no instance restarts
		return nil
	}
	const usualWarmup = 30 // seconds, where no limit on admissions is known
	pace := q.pace()
	if q.unlimited() {
		pace = q.fairShare() / usualWarmup
	}
	limit := cmp.Or(q.Limits.MaxStreams, int(math.Ceil(2*q.fairShare())))
	for _, share := range []float64{0.95, 0.8, 0.5} {
		all = append(all, Settings{
			ofServer("max_streams", strconv.Itoa(limit)), ofServer("warmup_streams", strconv.Itoa(min(int(math.Ceil(pace*share)), limit))),
			ofServer("warmup_hold", "0s"), ofServer("warmup_rate", number(incident.Round(pace*share))),
		})
	}
	return all
}

// proxyRetries have the proxy answer as a server does that sheds with retry:. Nothing that the server does can save
// the clients that give up at the proxy's own answer.
func proxyRetries(q *Question, today Outcome) (all []Settings) {
	if today.unserved == 0 || q.WhileDown == policy.DownRefuses || q.WhileDown == policy.DownRetries || !q.anyProfile(followsHints) {
		return nil
	}
	for _, set := range retryHints(q, today) {
		all = append(all, append(Settings{ofServer("while_down", policy.DownRetries.String())}, set...))
	}
	return all
}

// proxyRefusals spare the clients a wait for an answer that never comes.
func proxyRefusals(q *Question, today Outcome) []Settings {
	if today.unserved == 0 || q.WhileDown != policy.DownHangs {
		return nil
	}
	return []Settings{{ofServer("while_down", policy.DownRefuses.String())}}
}

func honouring(q *Question, _ Outcome) []Settings {
	if !q.anyProfile(func(p *policy.Profile) bool { return !p.HonoursRetryAfter }) {
		return nil
	}
	return []Settings{{ofClients("retry_after", "honour")}}
}

func (q *Question) stopsAtAStatus(p *policy.Profile) bool {
	return !p.RetryOn.Has(http.StatusServiceUnavailable) || (q.WhileDown.Status() != 0 && !p.RetryOn.Has(q.WhileDown.Status()))
}

func (q *Question) hangsForGood(p *policy.Profile) bool {
	return q.WhileDown == policy.DownHangs && p.ConnectTimeout == policy.Longest
}

func (q *Question) canGiveUp(p *policy.Profile) bool {
	return q.stopsAtAStatus(p) || q.hangsForGood(p) || p.MaxAttempts > 0 || p.GiveUpAfter > 0 || p.StopsOnReset > 0 ||
		p.StopsOnNoAnswer || p.StopsOnFirstFailure
}

// persisting takes away each reason for which a client stops.
func persisting(q *Question, today Outcome) []Settings {
	if today.Stranded == 0 {
		return nil
	}
	var set Settings
	add := func(key, value string, stops func(*policy.Profile) bool) {
		if q.anyProfile(stops) {
			set = append(set, ofClients(key, value))
		}
	}
	add("retry_on", "any", q.stopsAtAStatus)
	add("max_attempts", "0", func(p *policy.Profile) bool { return p.MaxAttempts > 0 })
	add("give_up_after", "never", func(p *policy.Profile) bool { return p.GiveUpAfter > 0 })
	add("on_close", "retry", func(p *policy.Profile) bool { return p.StopsOnClose })
	add("on_no_answer", "retry", func(p *policy.Profile) bool { return p.StopsOnNoAnswer })
	add("on_first_failure", "retry", func(p *policy.Profile) bool { return p.StopsOnFirstFailure && q.hasVisitors() })
	add("stop_on_reset", "0", func(p *policy.Profile) bool { return p.StopsOnReset > 0 })
	add("connect_timeout", "10s", q.hangsForGood)
	return []Settings{set}
}
