package policy

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/model/observe"
)

// Profile is how a client behaves. Get one from [LookupProfile]; docs/fleet.md explains the keys.
type Profile struct {
	name string

	// Backoff takes its Base from Base, a range in which each client has its own point.
	Backoff Backoff
	Base    input.Span
	// Schedule, if set, gives the delay before retry n in place of Backoff, for a habit that no key describes.
	Schedule       func(n int) time.Duration
	MaxAttempts    int
	ResetAfter     time.Duration
	ResetFromEvent bool

	RetryOn                     Statuses
	HonoursRetryAfter           bool
	HonoursHint                 bool
	StopsOnClose                bool
	ConnectTimeout, ReadTimeout time.Duration

	Resumes      bool
	OnExpired    ExpiryRule
	ResyncJitter time.Duration
	SkipDeltas   observe.Share

	Polls                    bool
	PollInterval, PollJitter time.Duration
	PollRetries              int
	PollBackoff              Backoff
}

// Never is the ResetAfter of a backoff that does not reset.
const Never = time.Duration(math.MaxInt64)

// ExpiryRule is what a client does when told that its cursor is too old.
type ExpiryRule uint8

// The rules.
const (
	ExpiryResync ExpiryRule = iota // ask again without it
	ExpiryRepeat                   // ask again with it
	ExpiryStop
)

// Statuses is a set of HTTP statuses.
type Statuses struct {
	All    bool
	Listed []int
}

// Has reports whether status is in the set.
func (s Statuses) Has(status int) bool { return s.All || slices.Contains(s.Listed, status) }

// Name returns that of the built-in profile that p started as.
func (p *Profile) Name() string { return p.name }

// Set overrides one key. Keys take - for _, and keys and words take any letter case.
func (p *Profile) Set(key, value string) error {
	key = strings.ReplaceAll(word(key), "-", "_")
	set, known := p.keys()[key]
	if !known {
		return fmt.Errorf("unknown profile key %q: use %s", key, strings.Join(Keys(), ", "))
	}
	if err := set(word(value)); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	if key == "base" {
		p.Backoff.Steps = nil // or they would hide it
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

// Keys lists what [Profile.Set] takes, in order.
func Keys() []string { return slices.Sorted(maps.Keys(new(Profile).keys())) }

func (p *Profile) keys() map[string]func(string) error {
	yesNo := []option[bool]{{"true", true}, {"false", false}, {"yes", true}, {"no", false}, {"on", true}, {"off", false}}
	honour := append([]option[bool]{{"honour", true}, {"ignore", false}, {"honor", true}}, yesNo...)
	return map[string]func(string) error{
		"base":         func(text string) error { return p.Base.UnmarshalText([]byte(text)) },
		"multiplier":   into(&p.Backoff.Multiplier, parseMultiplier),
		"ceiling":      into(&p.Backoff.Ceiling, durationOr("none", 0)),
		"hard_ceiling": into(&p.Backoff.HardCeiling, oneOf(2, yesNo)),
		"steps":        into(&p.Backoff.Steps, listOf(parseDuration)),
		"jitter":       jitterInto(&p.Backoff),
		"max_attempts": into(&p.MaxAttempts, ParseCount),
		"reset_after":  into(&p.ResetAfter, durationOr("never", Never)),
		"reset_from":   into(&p.ResetFromEvent, oneOf(2, []option[bool]{{"open", false}, {"event", true}})),

		"retry_on":        into(&p.RetryOn, parseStatuses),
		"retry_after":     into(&p.HonoursRetryAfter, oneOf(2, honour)),
		"retry_hint":      into(&p.HonoursHint, oneOf(2, honour)),
		"on_close":        into(&p.StopsOnClose, oneOf(2, []option[bool]{{"retry", false}, {"stop", true}})),
		"connect_timeout": into(&p.ConnectTimeout, parsePositive),
		"read_timeout":    into(&p.ReadTimeout, durationOr("none", 0)),

		"resume":        into(&p.Resumes, oneOf(2, yesNo)),
		"on_expired":    into(&p.OnExpired, oneOf(3, []option[ExpiryRule]{{"resync", ExpiryResync}, {"repeat", ExpiryRepeat}, {"stop", ExpiryStop}})),
		"resync_jitter": into(&p.ResyncJitter, durationOr("none", 0)),
		"skip_deltas":   into(&p.SkipDeltas, observe.ParseShare),

		"poll":                  into(&p.Polls, oneOf(2, yesNo)),
		"poll_interval":         into(&p.PollInterval, parsePositive),
		"poll_jitter":           into(&p.PollJitter, durationOr("none", 0)),
		"poll_retries":          into(&p.PollRetries, ParseCount),
		"poll_retry_base":       into(&p.PollBackoff.Base, parseDuration),
		"poll_retry_multiplier": into(&p.PollBackoff.Multiplier, parseMultiplier),
		"poll_retry_ceiling":    into(&p.PollBackoff.Ceiling, durationOr("none", 0)),
		"poll_retry_jitter":     jitterInto(&p.PollBackoff),
	}
}
