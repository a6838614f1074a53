package collectors

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/promapi"
	"stormwatch/collectors/internal/scrape"
	"stormwatch/collectors/internal/suggest"
)

// Candidate is one way to read the streams of a server that no preset knows.
type Candidate struct {
	// Job is empty for a page.
	Job string
	// Gauge is the selector of the open streams.
	Gauge string
	// Flags have what to add to the [Config] that was searched, in the order in which a person would type them.
	Flags []Flag
	// Reasons say what was seen that makes the gauge look like streams.
	Reasons []string
	// History is the gauge's total, oldest first, with NaN where it is not known.
	History []float64
}

// Flag is a flag's name and value.
type Flag struct{ Name, Value string }

// Now returns the gauge's present total, or nil when it has none.
func (c Candidate) Now() *int64 {
	if last := c.History[len(c.History)-1]; math.Abs(last) < 1<<53 {
		return new(int64(max(0, math.Round(last))))
	}
	return nil
}

// Found is what [Search] found.
type Found struct {
	// Candidates has the best first, and Step is the time between the values of their histories.
	Candidates []Candidate
	Step       time.Duration
	// Versions are series that look like a server's version.
	Versions []Figure
	// Notes say what the search cost, and what it left out.
	Notes []string
	// Latest, if set, reads each candidate's total again, for a source that has no past to show.
	Latest func(context.Context) []float64
}

// searcher is a source of series.
type searcher interface {
	Recognises(context.Context) (bool, error)
	Search(context.Context) (suggest.Result, error)
}

// searchers returns c's sources of series, Prometheus first.
func (c Config) searchers() (all []searcher, err error) {
	sources, err := c.sources()
	for i, s := range slices.Backward(sources) {
		if reader, isPrometheus := s.(*promapi.Reader); isPrometheus {
			all = append(all, reader)
		} else if i == 0 && len(c.Metrics) > 0 {
			all = append(all, scrape.Pages{Pool: s.(*discovery.Pool)})
		}
	}
	return all, err
}

// Unrecognised reports whether c leaves it to the presets to find the streams, its sources answer, and no preset
// fits them. A watch of c would then have nothing to show.
func Unrecognised(ctx context.Context, c Config) bool {
	told := cmp.Or(c.Preset, c.Active, c.Accepted, c.Shed, c.Attempts, c.Abandoned, c.ServerVersion, c.ClientVersion) != ""
	others := c
	if others.Metrics, others.Prometheus, others.Health = nil, "", nil; told || !others.Empty() {
		return false
	}
	searchers, _ := c.searchers() // [New] reports a mistake
	return len(searchers) > 0 && !slices.ContainsFunc(searchers, func(s searcher) bool {
		recognised, err := s.Recognises(ctx)
		return recognised || err != nil
	})
}

// Search looks through c's Prometheus, or else its metrics URLs, for series that behave like open streams.
func Search(ctx context.Context, c Config) (found Found, err error) {
	searched := c
	searched.Preset, searched.Active = "", ""
	searchers, err := searched.searchers()
	for _, s := range searchers {
		result, err := s.Search(ctx)
		if err != nil {
			return Found{}, fmt.Errorf("the search for streams failed: %s", fetch.Explain(err, searchPatience))
		}
		found = Found{Step: result.Step, Versions: result.Versions, Notes: result.Notes, Latest: result.Latest}
		for _, each := range result.Candidates {
			found.Candidates = append(found.Candidates, c.candidate(each))
		}
		if len(found.Candidates) > 0 {
			break
		}
	}
	return found, err
}

// searchPatience is how long one query of a search may take.
const searchPatience = 10 * time.Second

// candidate leaves out what c already says, except the gauge, which is what was not found.
func (c Config) candidate(s suggest.Candidate) Candidate {
	found := Candidate{Job: s.Job, Gauge: s.Active.String(), Reasons: s.Reasons, History: s.History}
	add := func(name, value string, given bool) {
		if value != "" && !given {
			found.Flags = append(found.Flags, Flag{name, value})
		}
	}
	match := strings.TrimSuffix(strings.TrimPrefix(s.Match.String(), "{"), "}")
	add("match", match, strings.Contains(","+c.Match+",", ","+match+","))
	add("preset", s.Preset, false)
	add("active", found.Gauge, s.Preset != "")
	add("accepted", s.Accepted.String(), c.Accepted != "")
	add("shed", s.Shed.String(), c.Shed != "")
	add("by", strings.Join(s.By, ","), len(c.By) > 0)
	return found
}
