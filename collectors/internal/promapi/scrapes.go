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
}

func (s scrape) failed() bool { return len(s.frame[upFamily]) > 0 && s.frame[upFamily][0].Value == 0 }

// scrapes returns those in fresh that are later than the last.
func (t *target) scrapes(b batch) []scrape {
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
			if p.at.After(t.last) && !p.at.Before(b.from) && !p.at.After(b.now) && !(b.marksStale && math.IsNaN(p.value)) {
				points = append(points, timed{p, &t.fresh[i], key})
			}
		}
	}
	slices.SortStableFunc(points, func(a, b timed) int { return a.at.Compare(b.at) })
	var scrapes []scrape
	for _, p := range points {
		n := len(scrapes) - 1
		if n < 0 || (p.at.After(scrapes[n].at) && !scrapes[n].continuedBy(p.at, p.key, p.of.name)) {
			scrapes, n = append(scrapes, scrape{frame: series.Frame{}, series: make(map[string]bool, len(t.series))}), n+1
		}
		scrapes[n].at, scrapes[n].series[p.key] = p.at, true
		scrapes[n].frame.Add(series.Sample{Name: p.of.name, Labels: p.of.labels, Value: p.value, Key: p.key})
	}
	scrapes = slices.DeleteFunc(scrapes, scrape.isStaleMark)
	for i := range scrapes {
		scrapes[i].of = t
		if i+1 < len(scrapes) {
			scrapes[i].next = scrapes[i+1].at
		}
	}
	return scrapes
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
