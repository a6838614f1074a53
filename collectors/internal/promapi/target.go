package promapi

import (
	"cmp"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

const (
	// Samples that were pushed, and not scraped, can have timestamps this far apart within one export.
	sameScrape = 500 * time.Millisecond
	// usualScrapeInterval stands in until a target has two samples.
	usualScrapeInterval = 15 * time.Second
	// keptGaps is how many times between scrapes the interval is taken from.
	keptGaps = 6

	scrapeFailed = "Prometheus cannot scrape it"
)

// target is one thing that Prometheus scrapes: a server, a client, both, or an exporter for many clients.
type target struct {
	// labels are those of its up series, or without one only those that tell targets apart.
	labels  series.Labels
	hasUp   bool
	scraper *scraper
	// server is nil unless other targets are views of the same process.
	server *server
	listing
	// sharesJob is set when its job also has targets that are neither servers nor clients.
	sharesJob bool
	// fresh holds its series of the batch in hand.
	fresh []stored

	// last is the time of the latest scrape that was taken, and failing is set if that one failed.
	last    time.Time
	failing bool
	// gaps are the times between its latest scrapes. guess stands in until there are two.
	gaps  []time.Duration
	guess time.Duration
	// awaited is a scrape that lacked some of its series.
	awaited time.Time

	// first and latest are the times of its scrapes up to the end of the batch in hand, and trail is what they showed.
	first, latest time.Time
	trail         identity.Trail
	surveyed      surveyed
	// preset is what it is read by, if it is a server.
	preset *extract.Preset
	client bool
}

// listing is what has been passed on about a process. It moves to whichever view of the process is read.
type listing struct {
	name string
	// gone is set while it is not listed. reported is set while the fold has it as an instance.
	gone, reported bool
	// unreported is its latest reading, while that is older than what is asked for.
	unreported *observe.Observation
	// series are those of its latest scrape that worked.
	series map[string]bool
	down   bool
	// formerNames has the first name of each series that was relabelled.
	formerNames map[string]string

	history extract.History
	// reading is its latest, made from frame.
	frame    series.Frame
	reading  *observe.Reading
	warnings []string
	clients  observe.Census
}

// surveyed is what a first pass over each batch has seen of a target.
type surveyed struct {
	history    extract.History
	at         time.Time
	staleAfter time.Duration
	streams    float64
}

func (t *target) job() string { return t.labels.Get("job") }

// advance moves the target's clock to a scrape. usual is the interval of its job, if that is known.
func (t *target) advance(s scrape, usual time.Duration) {
	if !t.last.IsZero() {
		t.gaps = append(slices.Delete(t.gaps, 0, max(0, len(t.gaps)+1-keptGaps)), s.at.Sub(t.last))
	}
	if t.guess = usual; usual == 0 && !s.next.IsZero() {
		t.guess = s.next.Sub(s.at)
	}
	t.last, t.failing = s.at, s.failed()
}

// usable holds back a scrape that lacks series of the one before, as long as they may only be late: read
// as gone, they would be a storm. Remote storage gets a scrape in parts, and so do queries made in turn.
func (t *target) usable(s scrape, b batch) bool {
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
	case b.partial:
		return t.restartedIn(s)
	case s.next.IsZero() && !b.complete && !t.awaited.Equal(s.at):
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

func (t *target) read(s scrape, e *extract.Extractor) *observe.Reading {
	t.down, t.warnings = s.failed(), nil
	why := scrapeFailed
	if !t.down {
		if t.restartedIn(s) {
			t.formerNames = nil
		} else {
			t.keepNames(s)
		}
		t.series, t.frame, t.clients = s.series, s.frame, e.Census(s.frame, t.name, nil)
		if p := e.Recognise(s.frame, &t.history); p != nil {
			t.preset = p
			t.reading, t.warnings = e.Reading(s.frame, p, &t.history, s.at)
			return new(*t.reading)
		}
		why = "it no longer exports the server's metrics"
	}
	if t.preset == nil || (!t.down && t.reading == nil) {
		return nil
	}
	return &observe.Reading{Down: why, Preset: t.preset.Name, Proxy: t.preset.Proxy}
}

// every returns the scrape interval, as the upper median of an even number of gaps.
// A long gap is a missed scrape. A short one
// is Thanos changing from one replica to the other, and then the next gap is long.
func (t *target) every() time.Duration {
	if len(t.gaps) < 2 {
		return cmp.Or(slices.Max(append([]time.Duration{t.guess}, t.gaps...)), usualScrapeInterval)
	}
	var room [keptGaps]time.Duration
	sorted := append(room[:0], t.gaps[len(t.gaps)%2:]...)
	slices.Sort(sorted)
	return sorted[len(sorted)/2]
}

// staleAfter is how long its latest scrape speaks for it.
func (t *target) staleAfter() time.Duration { return max(3*t.every(), 2*time.Second) }

// addClients adds its clients, as of now, to a census.
func (t *target) addClients(census *observe.Census, now time.Time, e *extract.Extractor) {
	holdings := t.clients.Clients
	if t.client && t.down && len(holdings) == 0 {
		holdings = []observe.Holding{{ID: cmp.Or(t.labels.Get(e.ClientLabel), t.name), Cohort: t.job()}}
		extract.AddLabels(census, holdings[0].ID, e.ClientLabels(t.labels, nil))
	}
	age := max(0, now.Sub(t.last))
	for _, h := range holdings {
		h.Age = observe.ToMillis(age)
		if t.down {
			h.Error = scrapeFailed
		} else if age > t.staleAfter() {
			h.Error = "no sample for " + h.Age.String()
		}
		census.Clients = append(census.Clients, h)
		extract.AddLabels(census, h.ID, t.clients.Labels[h.ID])
	}
}
