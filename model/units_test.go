package model_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{"5s": 5 * time.Second, " 250 MS ": 250 * time.Millisecond, "1m 30s": 90 * time.Second, "0": 0} {
		var got observe.Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{"5": "no unit", "-1s": "negative", "soon": "not a duration"} {
		if err := new(observe.Duration).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: error %v does not say %q", text, err, cause)
		}
	}
}

func TestShares(t *testing.T) {
	for text, ofHundred := range map[string]int{"0.5": 50, "50%": 50, "  7 %  ": 7, "0.07": 7, "1": 100, "0.001": 1, "99.5%": 100} {
		share, err := observe.ParseShare(text)
		if err != nil || share.Of(100) != ofHundred {
			t.Errorf("%q of 100 = %d, %v; want %d", text, share.Of(100), err, ofHundred)
		}
	}
	for _, text := range []string{"50", "101%", "-0.1", "NaN", ""} {
		if _, err := observe.ParseShare(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFormatting(t *testing.T) {
	for _, c := range [][2]string{
		{model.Percent(999_999, 1_000_000), "99.99%"}, {model.Percent(3, 3), "100%"}, {model.Percent(0, 0), "n/a"},
		{model.PerSecond(0.04), "0.04/s"}, {model.PerSecond(9.99), "10/s"}, {model.PerSecond(1234.6), "1,235/s"},
		{observe.Millis(4250).String(), "4.2s"}, {observe.Millis(185_000).String(), "3m05s"},
		{model.Plain("a\x1b[0m\né"), `a\x1b[0m\né`},
	} {
		equal(t, "text", c[0], c[1])
	}
}

func TestActionValidation(t *testing.T) {
	for body, problem := range map[string]string{
		`{"kind": "drop", "fraction": 1, "mode": "reset"}`:                     "",
		`{"kind": "outage", "status": 503, "retry_after": "10s", "for": "5s"}`: "",
		`{"kind": "drop"}`:                                "drop needs fraction",
		`{"kind": "drop", "fraction": 0}`:                 "above 0",
		`{"kind": "drop", "fraction": 1, "mode": "soft"}`: "use reset or close",
		`{"kind": "publish", "fraction": 0.5}`:            "publish does not take fraction",
		`{"kind": "outage", "retry_after": "1s"}`:         "needs a status",
		`{"kind": "blackhole", "for": "2h"}`:              "an hour at most",
		`{"kind": "nuke"}`:                                "unknown action kind",
	} {
		var a observe.Action
		if err := json.Unmarshal([]byte(body), &a); err != nil {
			t.Fatal(err)
		}
		if err := a.Validate(); (err == nil) != (problem == "") || (err != nil && !strings.Contains(err.Error(), problem)) {
			t.Errorf("%s: error %v, want %q", body, err, problem)
		}
	}
}
