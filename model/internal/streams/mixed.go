package streams

import (
	"math"

	"stormwatch/model/internal/estimator"
)

// mixedFade is the seconds over which other connections stop hiding missing clients, who leave in that time anyway.
const mixedFade = 600

// widen allows for a gauge that counts other connections beside the streams, as a port does. Those that were lost
// may all have been such connections, and so may as many of those that came back.
func (l *Layer) widen(m estimator.Estimate) estimator.Estimate {
	a := &l.account
	a.hidden, a.widened = a.hidden*math.Exp(-l.run.Now.Since(a.widened).Seconds()/mixedFade), l.run.Now
	if m.Age == 0 { // In a storm, streams are short-lived too.
		a.others = 0
		for _, in := range l.instances {
			if r := in.continuity.last; r != nil && !in.gone {
				a.others += float64(r.ShortLived)
			}
		}
	} else {
		m.Low, m.Overdue, m.Unseen = max(0, m.Low-a.others), max(0, m.Overdue-a.others), max(0, m.Unseen-a.others)
		a.hidden = max(a.hidden, min(a.others*math.Exp(-m.Age/mixedFade), m.Cut-m.High))
	}
	m.High += a.hidden
	return m
}
