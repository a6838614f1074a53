package streams

import (
	"math"

	"stormwatch/model/internal/estimator"
)

// mixedFade is the seconds over which other connections stop hiding missing clients, who leave in that time anyway.
const mixedFade = 300

// widen allows for a gauge that counts other connections beside the streams, as a port does. Those that were lost
// may all have been such connections, and so may as many of those that came back.
func (l *Layer) widen(m estimator.Estimate) estimator.Estimate {
	if m.Age == 0 { // In a storm, streams are short-lived too.
		l.account.others = 0
		for _, in := range l.instances {
			if r := in.continuity.last; r != nil && !in.gone {
				l.account.others += float64(r.ShortLived)
			}
		}
		return m
	}
	others := l.account.others
	m.Low, m.Overdue, m.Unseen = max(0, m.Low-others), max(0, m.Overdue-others), max(0, m.Unseen-others)
	m.High = max(m.High, min(m.High+others*math.Exp(-m.Age/mixedFade), m.Cut))
	return m
}
