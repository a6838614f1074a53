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

// Profile is how a client behaves. Get one from [LookupProfile]; docs/libraries.md explains the keys.
type Profile struct {
	name string
	// NotLearned lists the keys that an audit could not measure. Their values are only defaults, until they are set.
	NotLearned []string

	// Backoff takes its Base from Base, a range in which each client has its own point.
	Backoff Backoff
	Base    input.Span
	// Added is a range from which a further wait is drawn for each delay.
	Added input.Span
	// Schedule, if set, gives the delay before retry n in place of Backoff, for a habit that no key describes.
	Schedule    func(n int) time.Duration
	MaxAttempts int
	// GiveUpAfter is how long after its start, or the last reset of its backoff, a client still retries. 0 is for ever.
	GiveUpAfter    time.Duration
	ResetAfter     time.Duration
	ResetFromEvent bool

	RetryOn           Statuses
	HonoursRetryAfter bool
	Hint              HintRule
	// RetriesWrongType is set if a 200 that is no stream, such as a page of HTML, is tried again.
	RetriesWrongType bool
	StopsOnClose     bool
	// StopCodes are the close codes that it takes for final, and AtOnceCodes those after which it does not wait.
	StopCodes, AtOnceCodes CloseCodes
	// These stop it at an attempt that gets no answer, at a refusal of its protocol's connect message, and at any
	// failure before its first stream.
	StopsOnNoAnswer, StopsOnConnectRefusal, StopsOnFirstFailure bool
	Resubscribe                                                 ResubscribeRule
	// ResubscribeSteps are the waits before it subscribes again on the same socket. Without any, it backs off as usual.
	ResubscribeSteps []time.Duration
	// For none, ConnectTimeout is Longest and ReadTimeout is 0.
	ConnectTimeout, ReadTimeout time.Duration
	// StopsOnReset is the share of broken streams after which the client never reconnects.
	StopsOnReset observe.Share
	// Duplicates is the share of lost streams after which the client opens two.
	Duplicates observe.Share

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

// HintRule is what a client makes of a retry: field.
type HintRule uint8

// The rules.
const (
	HintIgnored   HintRule = iota
	HintIsBase             // it replaces the base delay
	HintResets             // it also resets the backoff
	HintPerStream          // as HintResets, until a stream opens without one
)

// Statuses is a set of HTTP statuses.
type Statuses struct {
	All bool
	// Listed are those that the user named one by one, and so takes for sheds.
	Listed []int
	// implied come from a class such as 5xx, or from a built-in profile.
	implied []int
}

// Has reports whether status is in the set.
func (s Statuses) Has(status int) bool {
	return s.All || slices.Contains(s.Listed, status) || slices.Contains(s.implied, status)
}

// Name returns that of the built-in profile or the file that p started as.
func (p *Profile) Name() string { return p.name }

// Set overrides one key. Keys take - for _, and keys and words take any letter case.
func (p *Profile) Set(key, value string) error {
	key = strings.ReplaceAll(word(key), "-", "_")
	set, known := p.keys()[key]
	if !known {
		return input.Unknown("profile key", key, Keys())
	}
	if err := set(word(value)); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	p.NotLearned = slices.DeleteFunc(slices.Clone(p.NotLearned), func(unknown string) bool { return unknown == key })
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
	stop := oneOf(2, []option[bool]{{"retry", false}, {"stop", true}})
	hints := []option[HintRule]{{"ignore", HintIgnored}, {"honour", HintIsBase}, {"reset", HintResets}, {"per-stream", HintPerStream}}
	for _, o := range honour {
		hints = append(hints, option[HintRule]{o.word, map[bool]HintRule{true: HintIsBase}[o.value]})
	}
	return map[string]func(string) error{
		"base":          into(&p.Base, parseSpan),
		"multiplier":    into(&p.Backoff.Multiplier, parseMultiplier),
		"ceiling":       into(&p.Backoff.Ceiling, durationOr("none", 0)),
		"hard_ceiling":  into(&p.Backoff.HardCeiling, oneOf(2, yesNo)),
		"steps":         into(&p.Backoff.Steps, listOf(parseDuration)),
		"jitter":        jitterInto(&p.Backoff),
		"exact_first":   into(&p.Backoff.ExactFirst, oneOf(2, yesNo)),
		"added_delay":   into(&p.Added, parseSpan),
		"give_up_after": into(&p.GiveUpAfter, durationOr("never", 0)),
		"max_attempts":  into(&p.MaxAttempts, input.Count),
		"reset_after":   into(&p.ResetAfter, durationOr("never", Never)),
		"reset_from":    into(&p.ResetFromEvent, oneOf(2, []option[bool]{{"open", false}, {"event", true}})),

		"retry_on":        into(&p.RetryOn, parseStatuses),
		"retry_after":     into(&p.HonoursRetryAfter, oneOf(2, honour)),
		"retry_hint":      into(&p.Hint, oneOf(4, hints)),
		"on_wrong_type":   into(&p.RetriesWrongType, oneOf(2, []option[bool]{{"retry", true}, {"stop", false}})),
		"on_close":        into(&p.StopsOnClose, stop),
		"stop_on_reset":   into(&p.StopsOnReset, observe.ParseShare),
		"connect_timeout": into(&p.ConnectTimeout, parseTimeout),
		"duplicate":       into(&p.Duplicates, observe.ParseShare),
		"read_timeout":    into(&p.ReadTimeout, durationOr("none", 0)),

		"on_no_answer":       into(&p.StopsOnNoAnswer, stop),
		"on_first_failure":   into(&p.StopsOnFirstFailure, stop),
		"on_connect_refusal": into(&p.StopsOnConnectRefusal, stop),
		"stop_on_codes":      into(&p.StopCodes, parseCloseCodes),
		"at_once_on_codes":   into(&p.AtOnceCodes, parseCloseCodes),
		"resubscribe_steps":  into(&p.ResubscribeSteps, listOf(parseDuration)),
		"resubscribe": into(&p.Resubscribe, oneOf(4, []option[ResubscribeRule]{
			{"reconnect", ResubscribeByReconnecting}, {"never", ResubscribeNever}, {"unless-denied", ResubscribeUnlessDenied}, {"always", ResubscribeAlways},
		})),

		"resume":        into(&p.Resumes, oneOf(2, yesNo)),
		"on_expired":    into(&p.OnExpired, oneOf(3, []option[ExpiryRule]{{"resync", ExpiryResync}, {"repeat", ExpiryRepeat}, {"stop", ExpiryStop}})),
		"resync_jitter": into(&p.ResyncJitter, durationOr("none", 0)),
		"skip_deltas":   into(&p.SkipDeltas, observe.ParseShare),

		"poll":                  into(&p.Polls, oneOf(2, yesNo)),
		"poll_interval":         into(&p.PollInterval, parsePositive),
		"poll_jitter":           into(&p.PollJitter, durationOr("none", 0)),
		"poll_retries":          into(&p.PollRetries, input.Count),
		"poll_retry_base":       into(&p.PollBackoff.Base, parseDuration),
		"poll_retry_multiplier": into(&p.PollBackoff.Multiplier, parseMultiplier),
		"poll_retry_ceiling":    into(&p.PollBackoff.Ceiling, durationOr("none", 0)),
		"poll_retry_jitter":     jitterInto(&p.PollBackoff),
	}
}
