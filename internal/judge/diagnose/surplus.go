package diagnose

import (
	"strings"

	"stormwatch/model"
)

// duplicatesByMetrics needs the surplus twice, or once at just the size of the loss: new clients can come at any time.
func duplicatesByMetrics(f *facts) ruling {
	s := f.evidence.Flows.Surplus
	if s == nil {
		return ruling{}
	}
	levels := make([]string, len(s.Levels))
	for i, level := range s.Levels {
		levels[i] = model.Count(level)
	}
	r := raise("duplicate-streams", "more streams came back than were lost: %s", strings.Join(levels, ", then "))
	extra := s.Levels[len(s.Levels)-1] - s.Levels[len(s.Levels)-2]
	if doubled := extra*100 >= s.Lost*85 && extra*100 <= s.Lost*115 && s.For >= 10_000; len(s.Levels) == 2 && !doubled {
		return r.unproven("new clients may have come at the same time", "An access log or a tap shows whether one client holds several.")
	}
	return r
}
