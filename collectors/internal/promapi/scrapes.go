package promapi

import (
	"math"
	"slices"
	"time"

	"stormwatch/collectors/internal/series"
)

// scrape is the samples of a target that share a timestamp.
type scrape struct {
	of *target
	// next is the time of the target's next scrape in the batch, if it has one.
	at, next time.Time
	frame    series.Frame
	series   map[string]bool
	// measures counts its series that are not context.
	measures int
	// sighted is set once the survey has seen it, with the streams that it found.
	sighted bool
	streams float64
}

func (s scrape) failed() bool { return len(s.frame[upFamily]) > 0 && s.frame[upFamily][0].Value == 0 }

// scrapes returns those in fresh that are later than the last.
func (t *target) scrapes(b batch) []scrape {
	isNew := func(p point) bool { return p.at.After(t.last) }
	if !slices.ContainsFunc(t.fresh, func(s stored) bool { return slices.ContainsFunc(s.points, isNew) }) {
		return nil
	}
	scrapes := inStep(slices.DeleteFunc(t.byTimestamp(b), scrape.isStaleMark))
	scrapes = slices.DeleteFunc(scrapes, func(s scrape) bool { return !s.at.After(t.last) })
	for i := range scrapes {
		scrapes[i].of = t
		if i+1 < len(scrapes) {
			scrapes[i].next = scrapes[i+1].at
		}
	}
	return scrapes
}

func (t *target) byTimestamp(b batch) (scrapes []scrape) {
	type timed struct {
		point
		of  *stored
		key string
	}
	var points []timed
	seen := map[string]bool{}
	for i, s := range t.fresh {
		// Without the target's labels, a series has the same name in every view of its server.
		key := s.name + slices.DeleteFunc(slices.Clone(s.labels), func(l series.Label) bool { return t.labels.Get(l.Name) != "" }).String()
		if seen[key] {
			continue // two selectors matched it
		}
		seen[key] = true
		for _, p := range s.points {
			if !p.at.Before(b.from) && !p.at.After(b.now) && !(b.marksStale && math.IsNaN(p.value)) {
				points = append(points, timed{p, &t.fresh[i], key})
			}
		}
	}
	slices.SortStableFunc(points, func(a, b timed) int { return a.at.Compare(b.at) })
	for _, p := range points {
		n := len(scrapes) - 1
		if n < 0 || (p.at.After(scrapes[n].at) && !scrapes[n].continuedBy(p.at, p.key, p.of.name)) {
			scrapes, n = append(scrapes, scrape{frame: series.Frame{}, series: make(map[string]bool, len(t.series))}), n+1
		}
		scrapes[n].at, scrapes[n].series[p.key] = p.at, true
		scrapes[n].frame.Add(series.Sample{Name: p.of.name, Labels: p.of.labels, Value: p.value, Key: p.key})
		if !p.of.context {
			scrapes[n].measures++
		}
	}
	return scrapes
}

// inStep joins the parts of scrapes that Thanos took from different replicas, series by series. The larger part
// keeps its time.
func inStep(scrapes []scrape) []scrape {
	stray, pairs := make([]bool, len(scrapes)), [][2]int{}
	for i := 1; i < len(scrapes); i++ {
		for _, pair := range [][2]int{{i - 1, i}, {i, i - 1}} {
			if scrapes[pair[1]].isPartOf(scrapes[pair[0]]) {
				stray[pair[1]], pairs = true, append(pairs, pair)
			}
		}
	}
	for _, pair := range pairs {
		scrapes[pair[0]].fillFrom(scrapes[pair[1]])
	}
	whole := scrapes[:0]
	for i, s := range scrapes {
		if !stray[i] {
			whole = append(whole, s)
		}
	}
	return whole
}

// isPartOf reports whether s is no scrape of its own, but belongs to its neighbour. Two real scrapes both have up.
func (s scrape) isPartOf(neighbour scrape) bool {
	hasUp := s.frame[upFamily] != nil
	if hasUp == (neighbour.frame[upFamily] != nil) || s.failed() || neighbour.failed() {
		return false
	}
	return s.measures < neighbour.measures || (s.measures == neighbour.measures && !hasUp)
}

// fillFrom takes the series that s lacks. That leaves out up, which speaks only for its own moment.
func (s scrape) fillFrom(other scrape) {
	for family, samples := range other.frame {
		for _, each := range samples {
			if family != upFamily && !s.series[each.Key] {
				s.series[each.Key] = true
				s.frame.Add(each)
			}
		}
	}
}

// continuedBy reports whether a later sample belongs to s. One that has up was scraped, all at once.
func (s scrape) continuedBy(at time.Time, series, family string) bool {
	return at.Sub(s.at) < sameScrape && !s.series[series] && family != upFamily && s.frame[upFamily] == nil
}

// isStaleMark reports whether s only marks the end of its target, as NaN for every series. Prometheus leaves
// such marks out of a range, and VictoriaMetrics does not.
func (s scrape) isStaleMark() bool {
	if up := s.frame[upFamily]; len(up) > 0 {
		return math.IsNaN(up[0].Value)
	}
	for _, samples := range s.frame {
		if slices.ContainsFunc(samples, series.Sample.Finite) {
			return false
		}
	}
	return len(s.series) > 1
}
