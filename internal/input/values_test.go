package input

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/model/observe"
)

func TestCountWithCommasInsideBraces(t *testing.T) {
	root, err := ParseYAML("f.yaml", []byte("{a: 1,200,000, b: 10,000, c: 10, 000}"))
	if err != nil {
		t.Fatal(err)
	}
	entries, _ := root.Entries()
	var got []string
	for _, e := range entries {
		got = append(got, e.Name+"="+e.Value.text)
	}
	if want := "a=1,200,000 b=10,000 c=10 000="; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCountsReadAlikeInFlagsAndFiles(t *testing.T) {
	for text, want := range map[string]int{
		"0": 0, "100": 100, "0100": 100, "09": 9, "1200.0": 1200, " +7 ": 7, "10,000": 10_000, "10_000": 10_000, "10 000": 10_000, "1,234,567": 1_234_567,
		"10k": 10_000, "10K": 10_000, "010k": 10_000, "1.5k": 1500, "2M": 2_000_000, "1e6": 1_000_000, "0x10": 16,
		"10.000": -1, "1,5": -1, "1,5k": -1, "1.0001k": -1, "k": -1, "10kk": -1, "10s": -1, "1/2": -1, "NaN": -1, "1e99": -1, "9223372036854775808": -1,
	} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flag := flags.Int("n", 0, "")
		NumberFlags(flags)
		var file struct {
			N int `yaml:"n"`
		}
		root, err := ParseYAML("f.yaml", []byte("n: "+text))
		if err != nil {
			t.Fatal(err)
		}
		count, countErr := Count(text)
		flagErr, fileErr := flags.Set("n", text), root.Decode(&file)
		if want < 0 && (countErr == nil || flagErr == nil || fileErr == nil) {
			t.Errorf("%q is not always refused: %v; %v; %v", text, countErr, flagErr, fileErr)
		}
		if want >= 0 && (countErr != nil || flagErr != nil || fileErr != nil || count != want || *flag != want || file.N != want) {
			t.Errorf("%q is %d (%v), as a flag %d (%v), in a file %d (%v), want %d", text, count, countErr, *flag, flagErr, file.N, fileErr, want)
		}
	}
}

func TestDurationsTakeDaysAndWeeks(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"1d": day, "1 D": day, "1.5d": 36 * time.Hour, "1d12h30m": day + 750*time.Minute, "1w2d": 9 * day, "0d": 0,
		"-1d": -1, "1d-2h": -1, "1d5": -1, "d": -1, "200000d": -1,
	} {
		var got observe.Duration
		if err := got.UnmarshalText([]byte(text)); (err != nil) != (want < 0) || (err == nil && time.Duration(got) != want) {
			t.Errorf("%q is %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestTimes(t *testing.T) {
	want := time.Date(2026, 12, 26, 9, 15, 0, 0, time.UTC)
	now := want.Add(27 * time.Hour)
	for _, text := range []string{
		"2026-12-26T09:15:00Z", "2026-12-26t09:15:00.000z", "2026-12-26T10:15:00+01:00", "2026-12-26 04:15:00 -0500", " 2026-12-26  09:15 ",
		"2026-12-26 9:15", "2026/12/26 09:15", "2026-12-26T09:15", "2026-12-26 09:15:00 UTC", fmt.Sprint(want.Unix()), fmt.Sprint(want.Unix(), ".0"), fmt.Sprint(want.UnixMilli()),
		"now-27h", "Now - 1d3h",
	} {
		if got, err := Time(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%q is %s (%v)", text, got, err)
		}
	}
	for _, text := range []string{"", "0", "-5", "2026", "20261226", "09:15", "12/26/2026", "2026-12-26 09:15 CST", "2026-02-30", "now-3", "now-1M", "now-1M/M", "now-1M2d", "now+1h", "yesterday"} {
		if got, err := Time(text, now); err == nil {
			t.Errorf("%q is taken for %s", text, got)
		}
	}
}

func TestJSONIsReadAsJSON(t *testing.T) {
	const text = "\ufeff[\r\n\t{\"labels\": {\"__scheme__\": \"https\", \"scheme\": \"a\\/b \\ud83d\\ude00\", \"n\": 1.10, \"none\": null},\r\n\t\"port\": \"x\"}\r\n]\r\n"
	root, err := ParseYAML("sd.json", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var groups []struct {
		Labels map[string]*Node `yaml:"labels"`
		Port   int              `yaml:"port"`
	}
	if err := root.Decode(&groups); err == nil || !strings.HasPrefix(err.Error(), "sd.json, line 3: port") {
		t.Errorf("the bad port gives %v", err)
	}
	if l := groups[0].Labels; l["scheme"].text != "a/b 😀" || l["n"].text != "1.10" || !l["none"].Empty() {
		t.Errorf("labels are %+v, %+v and %+v", l["scheme"], l["n"], l["none"])
	}
	for end := strings.Index(text, "[") + 1; end < strings.LastIndex(text, "]"); end++ {
		if _, err := ParseYAML("sd.json", []byte(text[:end])); err == nil || !strings.Contains(err.Error(), "the JSON is cut short") {
			t.Errorf("%q gives %v", text[:end], err)
		}
	}
	if _, err := ParseYAML("sd.json", []byte("[\n{\"a\": 1}\n{\"a\": 2}]")); err == nil || !strings.Contains(err.Error(), "line 3: not JSON") {
		t.Errorf("a missing comma gives %v", err)
	}
}

func TestABrokenRedirectRepeatsNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
		w.WriteHeader(http.StatusFound)
	}))
	defer server.Close()
	_, err := http.Get(server.URL + "?token=SECRET") //nolint:bodyclose // it fails
	if err = WithoutURL(err); err == nil || strings.Contains(err.Error(), "SECRET") || !strings.Contains(err.Error(), "redirects") {
		t.Errorf("got %v", err)
	}
}
