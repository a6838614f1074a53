package policy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/model/observe"
)

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// into makes a setter that leaves the field alone when the text is refused.
func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err == nil {
			*field = value
		}
		return err
	}
}

type option[T any] struct {
	word  string
	value T
}

// oneOf reads a word. The error names the first few options; the rest are other spellings of them.
func oneOf[T any](named int, options []option[T]) func(string) (T, error) {
	return func(text string) (none T, _ error) {
		var words []string
		for _, o := range options {
			if o.word == text {
				return o.value, nil
			}
			words = append(words, o.word)
		}
		return none, fmt.Errorf("%q is not one of %s", text, strings.Join(words[:named], ", "))
	}
}

// listOf reads items apart by commas or spaces, in brackets or not.
func listOf[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) ([]T, error) {
		var list []T
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("[, \t]", r) }) {
			value, err := parse(item)
			if err != nil {
				return nil, err
			}
			list = append(list, value)
		}
		if list == nil {
			return nil, errors.New("the list is empty")
		}
		return list, nil
	}
}

func parseDuration(text string) (time.Duration, error) {
	var d observe.Duration
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return 0, err
	}
	if time.Duration(d) > Longest {
		return 0, fmt.Errorf("%s is longer than a day", text)
	}
	return time.Duration(d), nil
}

func parsePositive(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("it must be longer than 0s")
	}
	return d, err
}

func durationOr(special string, meaning time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		if text == special {
			return meaning, nil
		}
		return parseDuration(text)
	}
}

func parseTimeout(text string) (time.Duration, error) {
	if text == "none" {
		return Longest, nil
	}
	return parsePositive(text)
}

func parseSpan(text string) (span input.Span, err error) {
	err = span.UnmarshalText([]byte(text))
	return span, err
}

func parseMultiplier(text string) (float64, error) {
	m, err := input.Number(text)
	if err != nil || m < 1 || m > 1000 {
		return 0, fmt.Errorf("%q is not a number from 1 to 1000: 1 is no growth, 2 doubles", text)
	}
	return m, nil
}

func parseStatuses(text string) (set Statuses, _ error) {
	if text == "any" || text == "none" {
		return Statuses{All: text == "any"}, nil
	}
	items, err := listOf(func(item string) (string, error) { return item, nil })(text)
	for _, item := range items {
		status, err := strconv.Atoi(strings.Replace(item, "xx", "00", 1))
		switch {
		case err != nil || status < 400 || status > 599:
			return set, fmt.Errorf("%q is not a status from 400 to 599: write a list like 429,503 or 408,5xx, or any, or none", item)
		case strings.HasSuffix(item, "xx"):
			for i := range 100 {
				set.implied = append(set.implied, status+i)
			}
		default:
			set.Listed = append(set.Listed, status)
		}
	}
	return set, err
}

func jitterInto(backoff *Backoff) func(string) error {
	kinds := map[string]Jitter{"none": JitterNone, "full": JitterFull, "equal": JitterEqual, "decorrelated": JitterDecorrelated}
	return func(text string) error {
		if kind, named := kinds[text]; named {
			backoff.Jitter = kind
			return nil
		}
		spread, err := observe.ParseShare(strings.TrimPrefix(text, "±"))
		if err != nil {
			return fmt.Errorf("%q is not none, full, equal, decorrelated or a share such as 20%%", text)
		}
		backoff.Jitter, backoff.Spread = JitterProportional, float64(spread)
		return nil
	}
}
