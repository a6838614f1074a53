package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/input"
	"stormwatch/model/observe"
)

// referenceFlags say what watch and wait hold clients and streams against.
type referenceFlags struct {
	want        string
	forgetAfter time.Duration
	acceptAt    fixedTime
}

func (r *referenceFlags) register(flags *pflag.FlagSet) {
	r.forgetAfter = time.Minute
	flags.StringVar(&r.want, "want", "", "`version` that clients should hold, or same if they only need to agree (default: the newest on a server)")
	input.DurationFlag(flags, &r.forgetAfter, "forget-after", "how long a vanished client counts as unknown before it is retired")
	flags.Var(&r.acceptAt, "accept-level", "`time` from which the streams that were then open count as normal, as if A had been pressed: '2026-12-26 09:15' (UTC)")
}

// fixedTime is a flag for a moment that is the same at every start.
type fixedTime struct{ time.Time }

func (f *fixedTime) Set(text string) (err error) {
	now := time.Now()
	if f.Time, err = input.Time(text, now); err == nil && strings.Contains(strings.ToLower(text), "now") {
		return fmt.Errorf("every restart would accept a new level, even in a storm: write the time itself, '%s'", f.Format(time.DateTime))
	}
	return err
}

func (f *fixedTime) String() string {
	if f.IsZero() {
		return ""
	}
	return utc(f.Time)
}

func (*fixedTime) Type() string { return "time" }

// settings describes a run for the screen and its report. It takes no URL whole, as one can hold a secret.
func (r *referenceFlags) settings(c collectors.Config) observe.Settings {
	s := observe.Settings{Want: strings.TrimSpace(r.want), ForgetAfter: max(1, observe.ToMillis(r.forgetAfter)), By: c.Groups(), Shown: map[string]string{}}
	if strings.EqualFold(s.Want, "same") {
		s.Want, s.WantSame, s.Shown["want"] = "", true, "same"
	}
	s.AcceptAt = r.acceptAt.Time
	for key, value := range map[string]string{
		"interval": readEvery(c).String(), "preset": c.Preset, "match": c.Match, "active": c.Active, "accepted": c.Accepted,
		"shed": c.Shed, "server-version": c.ServerVersion, "client-version": c.ClientVersion,
		"attempts": c.Attempts, "abandoned": c.Abandoned, "route": strings.Join(c.Routes, ", "),
		"by": strings.Join(s.By, ", "), "beside": strings.Join(c.Beside, "; "),
		"stream-path": strings.Join(c.StreamPaths, ", "), "client-id": c.ClientID, "accept-level": r.acceptAt.String(),
	} {
		if value != "" {
			s.Shown[key] = value
		}
	}
	addresses := slices.Concat(c.Metrics, c.ClientStatus, c.Probes, c.Health)
	if c.Prometheus != "" {
		addresses = slices.Insert(addresses, 0, c.Prometheus)
	}
	switch {
	case len(addresses) > 0:
		s.Target = hostOf(addresses[0])
	case len(c.Ports) > 0:
		s.Target = c.PortsName()
	case slices.Equal(c.AccessLogs, []string{"-"}):
		s.Target = "standard input"
	case len(c.AccessLogs) > 0:
		s.Target = filepath.Base(c.AccessLogs[0])
	}
	if len(c.Metrics) > 1 {
		s.Target += fmt.Sprintf(" +%d", len(c.Metrics)-1)
	}
	return s
}

func hostOf(address string) string {
	if _, isFile := collectors.FileOf(address); isFile {
		return address
	}
	u, err := input.URL(address, "ws", "wss", "dns+http", "dns+https", "dnssrv+http", "dnssrv+https")
	if err != nil {
		return ""
	}
	return u.Host
}

// readEvery is the time between the reads of the most frequent source.
func readEvery(c collectors.Config) time.Duration {
	if c.Prometheus != "" && len(c.Metrics)+len(c.Ports)+len(c.Probes)+len(c.ClientStatus) == 0 && len(c.AccessLogs) == 0 {
		return cmp.Or(c.Interval, 5*time.Second)
	}
	return cmp.Or(c.Interval, time.Second)
}
