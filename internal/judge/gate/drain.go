package gate

import (
	"time"

	"stormwatch/model/view"
)

// A server that loses a tenth of its streams in this long is draining.
const drainSpan = 10 * time.Second

// drains looks for a server that is still draining. A rollout's command can end while the last old pod does,
// and its clients have then yet to show that they come back.
type drains struct {
	// from is the snapshot that servers are compared with, and draining names the one that the latest comparison found.
	from     *view.Snapshot
	draining string
	compared bool
}

// unfinished says why the deploy may not be over, if it may not.
func (d *drains) unfinished(s *view.Snapshot) string {
	if s.Deploy == nil || s.Deploy.Done >= s.Deploy.Total {
		*d = drains{}
		return ""
	}
	if d.from == nil {
		d.from = s
	}
	if s.Time.Sub(d.from.Time) >= drainSpan && oldestReading(s).After(d.from.Time) {
		*d = drains{from: s, draining: drainingServer(d.from, s), compared: true}
	}
	switch {
	case !d.compared:
		return "a server may still be draining"
	case d.draining != "":
		return d.draining + " is still draining"
	}
	return ""
}

func drainingServer(before, now *view.Snapshot) string {
	held := map[string]int64{}
	for _, in := range before.Instances {
		if in.Active != nil {
			held[in.Name] = *in.Active
		}
	}
	for _, in := range now.Instances {
		if in.Active != nil && *in.Active > 0 && 10**in.Active < 9*held[in.Name] {
			return in.Name
		}
	}
	return ""
}
