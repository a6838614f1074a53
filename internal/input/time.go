package input

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"stormwatch/model/observe"
)

// Nine or ten digits are seconds. Twelve or thirteen are milliseconds, as in the address of a Grafana page.
var unixTime = regexp.MustCompile(`^(?:(\d{9,10}(?:\.\d+)?)|(\d{12,13}))$`)

// months is a capital M as a unit, which is a month in Grafana and would be a minute here.
var months = regexp.MustCompile(`\d\s*M(?:$|[^a-zA-Z])`)

// RefuseMonths is the error for a time, or a length of time, that has a capital M.
func RefuseMonths(text string) error {
	if months.MatchString(text) {
		return fmt.Errorf("%q has a capital M, which is a month in Grafana: write minutes with a small m, and longer times in days, as in 7d", text)
	}
	return nil
}

// Time reads a moment: RFC 3339, "2026-12-26 09:15" in UTC, Unix seconds, "now" or "now-3h".
func Time(text string, now time.Time) (time.Time, error) {
	if err := RefuseMonths(text); err != nil {
		return time.Time{}, err
	}
	upper := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	if rest, relative := strings.CutPrefix(strings.ReplaceAll(upper, " ", ""), "NOW"); relative && (rest == "" || rest[0] == '-') {
		var ago observe.Duration
		var err error
		if rest != "" {
			err = ago.UnmarshalText([]byte(strings.ToLower(rest[1:])))
		}
		return now.Add(-time.Duration(ago)).UTC(), err
	}
	if digits := unixTime.FindStringSubmatch(upper); digits != nil {
		if digits[1] != "" {
			upper += "e3"
		}
		millis, _ := strconv.ParseFloat(upper, 64) // it is all digits
		return time.UnixMilli(int64(millis)).UTC(), nil
	}
	// Only UTC is taken by name: other abbreviations stand for several zones.
	upper = strings.TrimSpace(strings.TrimSuffix(upper, "UTC"))
	upper = strings.NewReplacer(" ", "", "/", "-").Replace(strings.Replace(upper, " ", "T", 1))
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, zone := range []string{"", "Z07:00", "Z0700"} {
			if t, err := time.Parse(time.DateOnly+clock+zone, upper); err == nil {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write it like '2026-12-26 09:15' (UTC), 2026-12-26T10:15:00+01:00, now-3h or Unix seconds", text)
}
