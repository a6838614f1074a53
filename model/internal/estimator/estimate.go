package estimator

import "math"

// Estimate is how many clients are missing, and what lies behind the range.
type Estimate struct {
	Low, Likely, High float64
	// Open counts the streams that can be read.
	Open float64
	// Overdue is the part of Low that has had time to reconnect.
	Overdue float64
	// Unseen is Low with the clients who may be back on a server that has not been read since they were cut,
	// and InTransit counts those.
	Unseen, InTransit float64
	// Doubt is what most of the width comes from.
	Doubt Doubt

	// Cut counts the streams that were cut or lost from sight in the latest loss, which began Age seconds ago.
	Cut, Age float64
	// Surplus is how many more streams came back than were lost, beyond what demand explains.
	Surplus float64
	// Returning is set while streams come back faster than new visitors would bring them.
	Returning bool
	// Quiet is the seconds since any stream was cut, refused or returned. Silence is how long clients may wait to retry.
	Quiet, Silence float64
}

// Doubt is a reason why the range is wide.
type Doubt int

// The reasons.
const (
	// ByChance: visitors come and go, so the count of those who came back is not exact.
	ByChance Doubt = iota
	// DemandFell: there are fewer streams, and nothing shows whether they were cut.
	DemandFell
	// DemandRose: the streams are back in number, but may be those of new clients.
	DemandRose
	// Unread: a server that cannot be read may still hold them.
	Unread
	// Unlogged: the only source is an access log, which has no line for a stream until it ends.
	Unlogged
)

// Estimate returns the range after the latest round.
func (e Estimator) Estimate() Estimate {
	m := e.measured()
	if stood := e.standing.bound(); stood > m.High {
		if m.High = stood; e.standing.likely() < stood/2 {
			m.Doubt = DemandRose
		}
	}
	return m
}

// measured adds up the loss and the fall.
func (e Estimator) measured() Estimate {
	m := e.loss.describe()
	m.Open, m.High = e.open, max(m.High, m.Likely)
	high, likely := e.fall.bounds()
	if !e.fall.large { // A dip that chance explains does not add to the chance of a loss in full.
		high = math.Hypot(high, m.High-m.Likely) - (m.High - m.Likely)
	}
	if high > m.High-m.Low {
		m.Doubt = DemandFell
	}
	m.Likely, m.High = m.Likely+likely, m.High+high
	return m
}
