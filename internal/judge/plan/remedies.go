package plan

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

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
	{name: "drain time", candidates: drains},
	{name: "admission rate", candidates: admissionRates, grows: "accept_rate"},
	{name: "instances", candidates: moreInstances, grows: "instances"},
	{name: "honour Retry-After", candidates: honouring},
	{name: "keep retrying", candidates: persisting},
}

func ofServer(key, value string) Setting  { return Setting{Key: key, Value: value} }
func ofClients(key, value string) Setting { return Setting{Key: key, Value: value, OfClients: true} }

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
		if base, _ := time.ParseDuration(window); q.Profile.Backoff.Ceiling > 0 && q.Profile.Backoff.Ceiling < base {
			set = append(set, ofClients("ceiling", window))
		}
		return set
	})
}

func ceilings(q *Question, _ Outcome) []Settings {
	return each([]string{"2s", "5s", "15s", "30s", "60s", "120s"}, func(ceiling string) Settings {
		if backoff := q.Profile.Backoff; backoff.Multiplier <= 1 && len(backoff.Steps) == 0 { // it would never get there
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

func retryAfters(q *Question, _ Outcome) []Settings {
	return each(waits(q, q.Profile.HonoursRetryAfter), func(wait string) Settings { return Settings{ofServer("retry_after", "1s.."+wait)} })
}

func retryHints(q *Question, _ Outcome) []Settings {
	shed := func(wait string) Settings {
		return Settings{ofServer("shed_with", "retry"), ofServer("retry_after", "1s.."+wait)}
	}
	all := each(waits(q, q.Profile.Hint != policy.HintIgnored || q.Profile.HonoursRetryAfter), shed)
	if q.Profile.Hint != policy.HintIgnored { // a hint on each stream spreads the first attempts too
		all = append(all, each(windows(max(2, q.floor().Seconds()), 0.25, 1.1, 1.4), func(hint string) Settings {
			return append(shed(waits(q, true)[0]), ofServer("retry_hint", "1s.."+hint))
		})...)
	}
	return all
}

// drains restart one instance at a time, and close its streams about as fast as the others can admit them.
func drains(q *Question, _ Outcome) []Settings {
	if q.Event == ZoneLoss || q.Instances == 1 {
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
	var rates []string
	for _, share := range []float64{0.8, 0.95} {
		rate := min(2*q.pace(), q.handshakeRate(share))
		if rate >= 10 {
			rate = math.Floor(rate)
		}
		rates = append(rates, strconv.FormatFloat(rate, 'f', -1, 32))
	}
	return each(slices.Compact(rates), func(rate string) Settings { return Settings{ofServer("accept_rate", rate)} })
}

func moreInstances(q *Question, _ Outcome) []Settings {
	if q.Instances == simulator.MaxInstances {
		return nil
	}
	return []Settings{{ofServer("instances", strconv.Itoa(min(2*q.Instances, simulator.MaxInstances)))}}
}

func honouring(q *Question, _ Outcome) []Settings {
	if q.Profile.HonoursRetryAfter {
		return nil
	}
	return []Settings{{ofClients("retry_after", "honour")}}
}

func persisting(q *Question, today Outcome) []Settings {
	if today.Stranded == 0 {
		return nil
	}
	var set Settings
	if !q.Profile.RetryOn.Has(http.StatusServiceUnavailable) {
		set = append(set, ofClients("retry_on", "any"))
	}
	if q.Profile.MaxAttempts > 0 {
		set = append(set, ofClients("max_attempts", "0"))
	}
	if q.Profile.GiveUpAfter > 0 {
		set = append(set, ofClients("give_up_after", "never"))
	}
	if q.Profile.StopsOnClose {
		set = append(set, ofClients("on_close", "retry"))
	}
	return []Settings{set}
}
