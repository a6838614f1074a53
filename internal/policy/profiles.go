package policy

import (
	"fmt"
	"strings"
)

// DefaultProfile is the one that follows the whole recovery protocol.
const DefaultProfile = "recommended"

// BareProfile has no ceiling, reset or timeout, so it adds none to a client in which an audit found none.
const BareProfile = "bare"

// Profiles are written in the keys that users override them with. Each is laid over plainClient.
const (
	plainClient = `multiplier=1 jitter=none reset_after=0s retry_on=429,502,503,504,529 resume=true on_expired=resync
		resync_jitter=5s connect_timeout=10s poll_interval=10s poll_jitter=5s
		poll_retries=3 poll_retry_base=500ms poll_retry_multiplier=2 poll_retry_ceiling=30s poll_retry_jitter=20% `
	protocolClient = `base=500ms multiplier=2 ceiling=30s reset_after=5s retry_after=honour poll=true read_timeout=60s `
	// browserClient is the standard EventSource.
	browserClient = `retry_hint=honour retry_on=none on_expired=stop connect_timeout=none `
	// statusBlind is a library that treats every refusal alike.
	statusBlind = `retry_on=any on_expired=repeat on_wrong_type=retry connect_timeout=none `
)

var profiles = []struct{ name, settings string }{
	{DefaultProfile, protocolClient + "jitter=full"},
	{"equal-jitter", protocolClient + "jitter=equal"},
	{"watchdog", "base=1s multiplier=2 ceiling=60s jitter=20% read_timeout=60s"},
	{"conservative", "base=2s multiplier=1.5 ceiling=120s jitter=50% read_timeout=60s"},
	{"fixed", "base=1s"},
	{BareProfile, "base=1s reset_after=never connect_timeout=none"},
	{"eventsource", browserClient + "base=3s"},
	{"eventsource-firefox", browserClient + "base=5s"},
	{"fetch-event-source", statusBlind + "base=1s retry_hint=honour on_close=stop"},
	{"launchdarkly", `base=1s multiplier=2 ceiling=30s jitter=equal reset_after=60s reset_from=event retry_hint=reset
		retry_on=400,408,429,5xx on_wrong_type=retry on_expired=stop connect_timeout=5m read_timeout=5m`},
	{"r3labs-sse", statusBlind + "base=500ms multiplier=1.5 ceiling=60s jitter=50% reset_after=never give_up_after=15m on_close=stop on_wrong_type=stop"},
	{"go-sse", browserClient + "base=500ms multiplier=1.5 jitter=50% retry_hint=per-stream"},
	{"socket.io", statusBlind + "base=1s multiplier=2 ceiling=5s jitter=50% hard_ceiling=true connect_timeout=20s resubscribe=never"},
	{"reconnecting-websocket", statusBlind + "base=1s..5s multiplier=1.3 ceiling=10s reset_after=5s connect_timeout=4s"},
	{"partysocket", statusBlind + "base=3s multiplier=1.3 ceiling=10s reset_after=5s connect_timeout=4s"},
	{"phoenix", statusBlind + "steps=10ms,50ms,100ms,150ms,200ms,250ms,500ms,1s,2s,5s resubscribe=always resubscribe_steps=1s,2s,5s,10s"},
	{"signalr", statusBlind + "steps=0s,2s,10s,30s max_attempts=4 connect_timeout=100s on_first_failure=stop resubscribe=never"},
	{"grpc", statusBlind + "base=1s multiplier=1.6 ceiling=120s jitter=20% exact_first=true connect_timeout=20s"},
	{"mqtt.js", statusBlind + "base=1s connect_timeout=30s on_connect_refusal=stop resubscribe=never"},
	{"graphql-ws", `base=1s multiplier=2 added_delay=300ms..3s max_attempts=5 retry_on=none on_no_answer=stop on_expired=stop connect_timeout=none
		at_once_on_codes=1000 stop_on_codes=1002..1004,1007..1011,1015..1999,4004,4005,4400,4401,4406,4409,4429,4500 resubscribe=never`},
	{"centrifuge", statusBlind + "base=500ms multiplier=2 ceiling=19.5s jitter=full added_delay=500ms connect_timeout=5s stop_on_codes=1009 resubscribe=unless-denied"},
}

// ProfileNames lists the built-in profiles, the default first.
func ProfileNames() []string {
	names := make([]string, len(profiles))
	for i, p := range profiles {
		names[i] = p.name
	}
	return names
}

// LookupProfile returns a copy of a built-in profile, for the caller to change with [Profile.Set].
func LookupProfile(name string) (Profile, error) {
	// A library may be named as its repository is: r3labs/sse, tmaxmax/go-sse.
	wanted := strings.ReplaceAll(word(name), "_", "-")
	_, repository, _ := strings.Cut(wanted, "/")
	for _, builtIn := range profiles {
		if builtIn.name != repository && builtIn.name != strings.ReplaceAll(wanted, "/", "-") {
			continue
		}
		p := Profile{name: builtIn.name}
		err := p.SetAll(strings.Fields(plainClient + builtIn.settings))
		// That a library retries a status does not make it a shed.
		p.RetryOn.implied, p.RetryOn.Listed = append(p.RetryOn.implied, p.RetryOn.Listed...), nil
		return p, err
	}
	return Profile{}, fmt.Errorf("unknown profile %q: use %s, or the path of a YAML file", name, strings.Join(ProfileNames(), ", "))
}
