package streams

import (
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// crashLoop returns the instance that has restarted most often of late with no drain, while it goes on doing so.
func (t *Tiers) crashLoop() (worst *view.CrashLoop) {
	const often = 3
	now := t.run.Now
	for _, l := range t.layers {
		for _, in := range l.instances {
			if len(in.crashes) == 0 {
				continue
			}
			in.crashes = slices.DeleteFunc(in.crashes, func(at timeline.Instant) bool { return now.Since(at) > 3*incidentMemory })
			n := len(in.crashes)
			if n < often || (worst != nil && n <= worst.Restarts) {
				continue
			}
			// Kubernetes doubles the wait after each crash.
			last, wait := in.crashes[n-1], in.crashes[n-1].Since(in.crashes[n-often])/(often-1)
			if last.Since(in.crashes[n-often]) <= 3*incidentMemory/2 && now.Since(last) <= max(timeline.Minute, 2*wait) {
				worst = &view.CrashLoop{Instance: in.name, Restarts: n, Over: last.Since(in.crashes[0])}
			}
		}
	}
	return worst
}
