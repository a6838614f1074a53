package streams

// Queued reports whether too many attempts await an answer.
func (level Level) Queued() bool { return level.Pending >= max(20, level.Active/4) }

// AllDown reports whether every instance of the layer has stopped answering, and some held streams.
func (l *Layer) AllDown() bool {
	return l.gauges.read == 0 && l.gauges.unreachable > 0 && l.gauges.silent == 0
}

// Outage is AllDown on more evidence than one scrape that timed out.
func (l *Layer) Outage() bool { return l.AllDown() && (l.gauges.failed > 1 || l.gauges.refused) }

// Down counts the instances that cannot be read, and the scrapes in a row that they have failed between them.
func (l *Layer) Down() (instances, failed int) { return l.gauges.missing, l.gauges.failed }

// blocked reports whether new clients cannot count on getting a stream, as many are refused, queued or give up.
func (t *Tiers) blocked(starting bool) bool {
	primary := t.Primary()
	if primary != nil && primary.Outage() {
		return true
	}
	for _, l := range t.layers {
		if !t.Refuses(l) {
			continue
		}
		if l.Level().Queued() && !starting {
			return true
		}
		if !l.posted {
			continue
		}
		f := l.Flows(Window, 0)
		turnedAway := Count{f.Shed.Seen + f.Abandoned.Seen, f.Shed.Baseline + f.Abandoned.Baseline}
		if l.Baseline().Seconds == 0 {
			turnedAway.Baseline = 0
		}
		if turnedAway.Above(max(3, turnedAway.Baseline, f.Accepted.Seen/2)) {
			return true
		}
	}
	return false
}

// Refuses reports whether a layer's refusals may be of streams, and not only of anything else that a proxy carries.
func (t *Tiers) Refuses(l *Layer) bool {
	primary := t.Primary()
	return l == primary || l == t.layerOf(signalShed) || l.IsProbe() || l.route() != "" || (primary != nil && primary.AllDown())
}
