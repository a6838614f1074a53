package fleet

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy/backoff"
	"stormwatch/model/observe"
)

// Profile is how a client behaves. Get one from [LookupProfile]; docs/fleet.md explains the keys.
type Profile struct {
	name string

	// backoff takes its Base from base, in which each client has its own place.
	backoff        backoff.Policy
	base           input.Span
	maxAttempts    int
	resetAfter     time.Duration
	resetFromEvent bool

	retryOn                     statuses
	honoursRetryAfter           bool
	honoursHint                 bool
	stopsOnClose                bool
	connectTimeout, readTimeout time.Duration

	resumes      bool
	onExpired    expiryRule
	resyncJitter time.Duration
	skipDeltas   observe.Share

	polls                    bool
	pollInterval, pollJitter time.Duration
	pollRetries              int
	pollBackoff              backoff.Policy
}

const never = time.Duration(math.MaxInt64)

// expiryRule is what a client does when told that its cursor is too old.
type expiryRule uint8

const (
	expiryResync expiryRule = iota
	expiryRepeat
	expiryStop
)

// statuses is a set of HTTP statuses.
type statuses struct {
	all    bool
	listed []int
}

func (s statuses) has(status int) bool { return s.all || slices.Contains(s.listed, status) }

// Name returns that of the built-in profile that p started as.
func (p *Profile) Name() string { return p.name }

// Set overrides one key. Keys take - for _, and keys and words take any letter case.
func (p *Profile) Set(key, value string) error {
	keys := p.keys()
	key = strings.ReplaceAll(word(key), "-", "_")
	set, known := keys[key]
	if !known {
		return fmt.Errorf("unknown profile key %q: use %s", key, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
	}
	if err := set(word(value)); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	if key == "base" {
		p.backoff.Steps = nil // or they would hide it
	}
	return nil
}

// SetAll applies settings that are written key=value, in order.
func (p *Profile) SetAll(settings []string) error {
	for _, setting := range settings {
		key, value, found := strings.Cut(setting, "=")
		if !found {
			return fmt.Errorf("%q has no value: write it like base=2s", setting)
		}
		if err := p.Set(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (p *Profile) keys() map[string]func(string) error {
	yesNo := []option[bool]{{"true", true}, {"false", false}, {"yes", true}, {"no", false}, {"on", true}, {"off", false}}
	honour := append([]option[bool]{{"honour", true}, {"ignore", false}, {"honor", true}}, yesNo...)
	return map[string]func(string) error{
		"base":         func(text string) error { return p.base.UnmarshalText([]byte(text)) },
		"multiplier":   into(&p.backoff.Multiplier, parseMultiplier),
		"ceiling":      into(&p.backoff.Ceiling, durationOr("none", 0)),
		"hard_ceiling": into(&p.backoff.HardCeiling, oneOf(2, yesNo)),
		"steps":        into(&p.backoff.Steps, listOf(parseDuration)),
		"jitter":       jitterInto(&p.backoff),
		"max_attempts": into(&p.maxAttempts, parseCount),
		"reset_after":  into(&p.resetAfter, durationOr("never", never)),
		"reset_from":   into(&p.resetFromEvent, oneOf(2, []option[bool]{{"open", false}, {"event", true}})),

		"retry_on":        into(&p.retryOn, parseStatuses),
		"retry_after":     into(&p.honoursRetryAfter, oneOf(2, honour)),
		"retry_hint":      into(&p.honoursHint, oneOf(2, honour)),
		"on_close":        into(&p.stopsOnClose, oneOf(2, []option[bool]{{"retry", false}, {"stop", true}})),
		"connect_timeout": into(&p.connectTimeout, parsePositive),
		"read_timeout":    into(&p.readTimeout, durationOr("none", 0)),

		"resume":        into(&p.resumes, oneOf(2, yesNo)),
		"on_expired":    into(&p.onExpired, oneOf(3, []option[expiryRule]{{"resync", expiryResync}, {"repeat", expiryRepeat}, {"stop", expiryStop}})),
		"resync_jitter": into(&p.resyncJitter, durationOr("none", 0)),
		"skip_deltas":   into(&p.skipDeltas, observe.ParseShare),

		"poll":                  into(&p.polls, oneOf(2, yesNo)),
		"poll_interval":         into(&p.pollInterval, parsePositive),
		"poll_jitter":           into(&p.pollJitter, durationOr("none", 0)),
		"poll_retries":          into(&p.pollRetries, parseCount),
		"poll_retry_base":       into(&p.pollBackoff.Base, parseDuration),
		"poll_retry_multiplier": into(&p.pollBackoff.Multiplier, parseMultiplier),
		"poll_retry_ceiling":    into(&p.pollBackoff.Ceiling, durationOr("none", 0)),
		"poll_retry_jitter":     jitterInto(&p.pollBackoff),
	}
}
