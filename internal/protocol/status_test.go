package protocol

import (
	"net/http"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

func TestWhatAStatusMeans(t *testing.T) {
	for want, statuses := range map[observe.Outcome][]int{
		observe.Failed: {0}, observe.Accepted: {101, 200, 302}, observe.Shed: {429, 502, 503, 504, 529}, observe.Rejected: {401, 410, 500},
	} {
		for _, status := range statuses {
			if got := OutcomeOf(status, false); got != want {
				t.Errorf("%d is %s, want %s", status, got, want)
			}
		}
	}
	if got := OutcomeOf(410, true); got != observe.Expired {
		t.Errorf("410 to a cursor is %s", got)
	}
}

func TestRetryAfterInEveryForm(t *testing.T) {
	now := time.Date(1994, 11, 6, 8, 49, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "NaN": 0, "7": 7 * time.Second, "1.5": 1500 * time.Millisecond, "99999999999999999999": policy.Longest,
		"Sun, 06 Nov 1994 08:49:37 GMT":  37 * time.Second,
		"Sunday, 06-Nov-94 08:49:37 GMT": 37 * time.Second,
		"Sun Nov  6 08:49:37 1994":       37 * time.Second,
		"Sun, 06 Nov 1994 08:00:00 GMT":  0,
	} {
		if got := RetryAfter(http.Header{"Retry-After": {text}}, now); got != want {
			t.Errorf("%q asks for %v, want %v", text, got, want)
		}
	}
	skewed := http.Header{"Retry-After": {"Sun, 06 Nov 1994 08:00:09 GMT"}, "Date": {"Sun, 06 Nov 1994 08:00:00 GMT"}}
	if got := RetryAfter(skewed, now); got != 9*time.Second {
		t.Errorf("against the answer's own date: %v", got)
	}
}
