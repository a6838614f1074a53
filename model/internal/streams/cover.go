package streams

import (
	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/timeline"
)

// cover is what a proxy sees of the streams on servers that cannot be read.
type cover struct {
	// more is how many more streams the proxy counts than the servers, in calm times.
	more float64
	// outOfSight is the streams on such servers at the last tick, and grew when that last grew.
	outOfSight float64
	grew       timeline.Instant
}

// step returns the servers' estimate with what the proxy adds to it. The proxy narrows the high end only by the
// streams that it holds for servers out of sight, since it may miss a loss that the servers show.
func (c *cover) step(m estimator.Estimate, servers, proxy *Layer) estimator.Estimate {
	p := proxy.account.estimate
	if m.OutOfSight > c.outOfSight {
		c.grew = proxy.run.Now
	}
	if c.outOfSight = m.OutOfSight; m.Age == 0 || m.Quiet > m.Silence {
		c.more = p.Open - m.Open
	}
	if held := min(p.Open-m.Open-c.more, m.OutOfSight); held > 0 && proxy.Level().AsOf >= c.grew {
		m.High = max(m.Low, m.Standing, m.High-held, min(m.High, p.High))
		m.Likely = min(m.Likely, m.High)
	}
	if servers.gauges.unseen > 0 {
		// Streams that the servers' last readings still count as open are not counted again as missing.
		most := min(m.High, p.Open+p.High-m.Open)
		m.Low, m.Overdue = max(m.Low, min(p.Low, most)), max(m.Overdue, min(p.Overdue, most))
		m.Likely, m.Quiet = max(m.Likely, m.Low), min(m.Quiet, p.Quiet)
	}
	if m.OutOfSight > 0 { // The servers cannot tell those streams from new clients, and the proxy may have seen a loss.
		m.High = max(m.High, p.High)
	}
	return m
}
