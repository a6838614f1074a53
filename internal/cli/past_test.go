package cli

import (
	"strings"
	"testing"
	"time"
)

func TestWindows(t *testing.T) {
	now := time.Date(2026, 12, 26, 12, 0, 0, 500, time.UTC)
	for _, c := range []struct {
		from, to string
		log      bool
		want     string
	}{
		{from: "2026-12-26 09:15", to: "+30m", want: "Dec 26 09:15:00 to Dec 26 09:45:00"},
		{from: "now-7d", want: "Dec 19 12:00:00 to Dec 26 12:00:00"},
		{from: "now-1h", to: "+1d", want: "Dec 26 11:00:00 to Dec 26 12:00:00"},
		{log: true, want: "Jan  1 00:00:00 to Jan  1 00:00:00"},
		{log: true, to: "now-1h", want: "Jan  1 00:00:00 to Dec 26 11:00:00"},
		{log: true, to: "+1h", want: "--from is needed"},
		{log: true, from: "2027-01-01", want: "in the future"},
		{to: "now", want: "--from is needed"},
		{from: "now-7d1s", want: "limit of 7 days"},
		{from: "now-1h", to: "now-2h", want: "is not after --from"},
		{from: "now-1h", to: "+0s", want: "is not after --from"},
		{from: "now-1h", to: "+1M", want: "a month in Grafana"},
		{from: "now-1h", to: "+30", want: "--to: duration 30 has no unit"},
		{from: "2026-12-26 13:00", want: "in the future"},
		{from: "9:15", want: "--from: \"9:15\" is not a time"},
	} {
		from, to, err := parseWindow(c.from, c.to, !c.log, now)
		got := from.Format(time.Stamp) + " to " + to.Format(time.Stamp)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}
