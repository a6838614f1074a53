package suggest

// kinds tells gauges from counters, by what a family does in every job.
type kinds struct {
	declared map[string]string
	motion   map[string]motion
}

func (k kinds) learn(t *trace) {
	m := k.motion[t.family()]
	m.add(t.motion)
	k.motion[t.family()] = m
}

// onlyRises reports whether a family has risen often enough, without a fall, to be taken for a counter.
func (k kinds) onlyRises(t *trace) bool {
	m := k.motion[t.family()]
	return m.falls == 0 && m.rises >= 5
}

func (k kinds) mayBeGauge(t *trace) bool {
	m := k.motion[t.family()]
	switch declared := k.declared[t.family()]; {
	case declared == "counter" || t.largest > mostStreams:
		return false
	case declared == "gauge" || m.falls > 0:
		return true
	}
	return m.rises == 0 || !t.name.saysTotal()
}

func (k kinds) mayBeCounter(t *trace) bool {
	m := k.motion[t.family()]
	return (m.falls == 0 || (m.seldomFalls() && t.name.saysTotal())) && (k.declared[t.family()] != "gauge" || k.onlyRises(t))
}
