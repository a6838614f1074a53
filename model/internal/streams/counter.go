package streams

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// A rate spans at least this long where it can: a second, less some jitter in the readings.
	rateSpan observe.Millis = 900
	// A series that has been absent for this long is forgotten, and would count from zero again.
	seriesMemory = 3600 * timeline.Second
)

// counter turns one instance's raw series into increments.
type counter struct {
	series map[string]seriesValue
	// late is set when an earlier reading said that figures were missing.
	late bool
	meter
}

type seriesValue struct {
	value int64
	seen  timeline.Instant
}

// read returns how much the series have grown. One that is new or has been reset counts from zero,
// unless this reading is the baseline that everything counts from. One that has only slipped back adds nothing.
func (c *counter) read(at timeline.Instant, values observe.Counters, baseline bool) (grown int64) {
	if values == nil && !c.exported {
		return 0
	}
	if c.series == nil {
		c.series = make(map[string]seriesValue, len(values))
	}
	for name, raw := range values {
		value := whole(raw)
		if last := c.series[name].value; value >= last {
			grown += value - last
		} else if value <= last/4 {
			grown += value
		}
		c.series[name] = seriesValue{value, at}
	}
	if len(c.series) > len(values) {
		for name, s := range c.series {
			if at.Since(s.seen) > seriesMemory {
				delete(c.series, name)
			}
		}
	}
	// A counter that could not be read at first has counted since long before.
	if baseline || (!c.exported && c.late) {
		grown = 0
	}
	c.add(at, grown, values != nil)
	return grown
}

// whole makes a count of a sample. Sums of integers, unlike those of floats, do not depend on order.
func whole(raw float64) int64 {
	if !(raw > 0) {
		return 0
	}
	return int64(min(raw, 1<<53))
}

// meter measures the rate of a total.
type meter struct {
	// exported is set once any reading has had the signal, and present while the latest has.
	exported, present bool
	total             int64
	recent            []meterSample
	// highest is the top rate since the last tick, so that one between two ticks is not lost.
	highest float64
}

type meterSample struct {
	at    timeline.Instant
	total int64
}

func (m *meter) add(at timeline.Instant, n int64, present bool) {
	m.exported, m.present = m.exported || present, present
	m.total += n
	m.recent = append(m.recent, meterSample{at, m.total})
	old := 0
	for old+2 < len(m.recent) && at.Since(m.recent[old+1].at) >= rateSpan {
		old++
	}
	m.recent = append(m.recent[:0], m.recent[old:]...)
	if rate, ok := m.rate(); ok {
		m.highest = max(m.highest, rate)
	}
}

func (m *meter) rate() (perSecond float64, ok bool) {
	if !m.present || len(m.recent) < 2 {
		return 0, false
	}
	first, last := m.recent[0], m.recent[len(m.recent)-1]
	if last.at <= first.at {
		return 0, false
	}
	return float64(last.total-first.total) * 1000 / float64(last.at-first.at), true
}
