package extract

import (
	"time"

	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
)

// Sighting returns what a frame shows of the process behind it, on all of its routes.
func (p *Preset) Sighting(f series.Frame, at time.Time) identity.Sighting {
	return identity.Sighting{
		At: at, Started: StartOf(p.Started.Pick(f)), Streams: sum(p.active(f).Pick(f)),
		Count: sum(p.Accepted.Pick(f)) + sum(p.AcceptedFallback.Pick(f)) + sum(p.Attempts.Pick(f)),
	}
}
