package promapi

import (
	"cmp"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

const (
	// Samples that were pushed, and not scraped, can have timestamps this far apart within one export.
	sameScrape = 500 * time.Millisecond
	// usualScrapeInterval stands in until a target has two samples.
	usualScrapeInterval = 15 * time.Second

	scrapeFailed = "Prometheus cannot scrape it"
)

// target is one process that Prometheus scrapes: a server, a client, both, or an exporter for many clients.
type target struct {
	labels series.Labels
	name   string
	// gone is set while it is not listed. reported is set while the fold has it as an instance.
	gone, reported bool
	// fresh holds its series of the batch in hand.
	fresh []stored

	// last is the time of its latest scrape, and gaps the times between the latest three.
	last time.Time
	gaps [2]time.Duration
	// series are those of its latest scrape that worked. awaited is a scrape that lacked some of them.
	series  map[string]bool
	awaited time.Time
	down    bool

	history extract.History
	// preset is what it is read by, if it is a server. reading is its latest, made from frame.
	preset   *extract.Preset
	frame    series.Frame
	reading  *observe.Reading
	warnings []string

	client   bool
	holdings []observe.Holding
}

// scrape is the samples of a target that share a timestamp.
type scrape struct {
	at     time.Time
	frame  series.Frame
	series map[string]bool
}

func (s scrape) failed() bool { return len(s.frame[upFamily]) > 0 && s.frame[upFamily][0].Value == 0 }

// scrapes returns those in fresh that are later than the last.
func (t *target) scrapes(from, until time.Time) []scrape {
	type timed struct {
		point
		of  *stored
		key string
	}
	var points []timed
	seen := map[string]bool{}
	for i, s := range t.fresh {
		key := s.name + s.labels.String()
		if seen[key] {
			continue // two selectors matched it
		}
		seen[key] = true
		for _, p := range s.points {
			if p.at.After(t.last) && !p.at.Before(from) && !p.at.After(until) {
				points = append(points, timed{p, &t.fresh[i], key})
			}
		}
	}
	slices.SortStableFunc(points, func(a, b timed) int { return a.at.Compare(b.at) })
	var scrapes []scrape
	for _, p := range points {
		n := len(scrapes) - 1
		if n < 0 || (p.at.After(scrapes[n].at) && !scrapes[n].continuedBy(p.at, p.key, p.of.name)) {
			scrapes, n = append(scrapes, scrape{frame: series.Frame{}, series: map[string]bool{}}), n+1
		}
		scrapes[n].at, scrapes[n].series[p.key] = p.at, true
		scrapes[n].frame.Add(series.Sample{Name: p.of.name, Labels: p.of.labels, Value: p.value})
	}
	return scrapes
}

// continuedBy reports whether a later sample belongs to s. One that has up was scraped, all at once.
func (s scrape) continuedBy(at time.Time, series, family string) bool {
	return at.Sub(s.at) < sameScrape && !s.series[series] && family != upFamily && s.frame[upFamily] == nil
}

// advance takes the target's new scrapes, and returns a reading for each if it is a server.
func (t *target) advance(b batch, ts *targets) (readings []observe.Observation) {
	scrapes := t.scrapes(b.from, b.now)
	t.fresh = nil
	for i, s := range scrapes {
		if !t.usable(s, i == len(scrapes)-1, b.partial) {
			continue
		}
		if t.gone {
			t.gone, t.name = false, ts.names.Claim(cmp.Or(t.labels.Get("instance"), t.labels.Get("job"), "prometheus"))
		}
		if !t.last.IsZero() {
			t.gaps = [2]time.Duration{s.at.Sub(t.last), t.gaps[0]}
		} else if i+1 < len(scrapes) {
			t.gaps[0] = scrapes[i+1].at.Sub(s.at)
		}
		t.last = s.at
		if reading := t.read(s, ts.extractor); reading != nil {
			reading.Instance, reading.Every = t.name, observe.ToMillis(t.every())
			readings = append(readings, observe.Observation{At: b.local(s.at), Reading: reading})
		}
	}
	return readings
}

// usable holds back a scrape that lacks series of the one before, as long as they may only be late: read
// as gone, they would be a storm. Remote storage gets a scrape in parts, and so do queries made in turn.
func (t *target) usable(s scrape, newest, partial bool) bool {
	if s.failed() {
		return true
	}
	if len(s.series) == 1 && s.frame[upFamily] != nil && t.frame[upFamily] == nil && !t.down {
		return false // its samples have their own timestamps, and up says nothing about them
	}
	whole := true
	for key := range t.series {
		whole = whole && s.series[key]
	}
	switch {
	case whole:
		return true
	case partial:
		return t.restartedIn(s)
	case newest && !t.awaited.Equal(s.at):
		t.awaited = s.at
		return false
	}
	return true
}

func (t *target) restartedIn(s scrape) bool {
	if t.reading == nil {
		return false
	}
	started := extract.StartOf(t.preset.Started.Pick(s.frame))
	return !started.IsZero() && !started.Equal(t.reading.Started)
}

func (t *target) read(s scrape, l *extract.Extractor) *observe.Reading {
	t.down, t.warnings = s.failed(), nil
	why := scrapeFailed
	if !t.down {
		t.series, t.frame, t.holdings = s.series, s.frame, l.Holdings(s.frame, t.name)
		t.client = t.client || len(t.holdings) > 0
		if p := l.Recognise(s.frame, &t.history); p != nil {
			t.preset = p
			t.reading, t.warnings = l.Reading(s.frame, p, &t.history)
			return new(*t.reading)
		}
		why = "it no longer exports the server's metrics"
	}
	if t.preset == nil {
		return nil
	}
	return &observe.Reading{Down: why, Preset: t.preset.Name, Proxy: t.preset.Proxy}
}

// every returns the scrape interval. Of two gaps, the longer may be a scrape that was missed.
func (t *target) every() time.Duration {
	if t.gaps[1] != 0 {
		return min(t.gaps[0], t.gaps[1])
	}
	return cmp.Or(t.gaps[0], usualScrapeInterval)
}

// staleAfter is how long its latest scrape speaks for it.
func (t *target) staleAfter() time.Duration { return max(3*t.every(), 2*time.Second) }

// census returns its clients as of now.
func (t *target) census(now time.Time, clientLabel string) []observe.Holding {
	holdings := slices.Clone(t.holdings)
	if t.client && t.down && len(holdings) == 0 {
		holdings = []observe.Holding{{ID: cmp.Or(t.labels.Get(clientLabel), t.name), Cohort: t.labels.Get("job")}}
	}
	age := max(0, now.Sub(t.last))
	for i := range holdings {
		holdings[i].Age = observe.ToMillis(age)
		if t.down {
			holdings[i].Error = scrapeFailed
		} else if age > t.staleAfter() {
			holdings[i].Error = "no sample for " + holdings[i].Age.String()
		}
	}
	return holdings
}
