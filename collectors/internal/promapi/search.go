package promapi

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/suggest"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	// A search reads searchSteps+1 values of a series, over searchWindow.
	searchWindow = 15 * time.Minute
	searchSteps  = 30
	// surveyTimeout bounds the reading of the sample, and searchQueryTimeout the store's work on one query.
	surveyTimeout      = 20 * time.Second
	searchQueryTimeout = 5 * time.Second
	// knownWindow is how long a known server may have been down, and still be the one to watch.
	knownWindow = 3 * time.Hour
)

// Recognises reports whether the store has, or lately had, a series of a known server. It returns no series.
func (p *Reader) Recognises(ctx context.Context) (bool, error) {
	defer p.Close()
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	var terms []string
	for _, term := range detectTerms(p.extractor.Presets) {
		terms = append(terms, "count("+term.Query(p.extractor.Scope)+")")
	}
	s := p.newSearch()
	for _, g := range []grid{{}, {steps: int(knownWindow / lookback), step: lookback}} {
		for some := range chunks(terms) {
			g.end = s.clock()
			if answer, err := s.over(ctx, g, strings.Join(some, " or ")); err != nil || len(answer) > 0 {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// Search looks for series that behave like open streams.
func (p *Reader) Search(ctx context.Context) (suggest.Result, error) {
	defer p.Close()
	s, began := p.newSearch(), time.Now()
	survey, err := s.survey(ctx)
	if err != nil {
		return suggest.Result{}, err
	}
	result := suggest.Result{Step: s.grid.step, Versions: survey.Versions()}
	for _, c := range suggest.Rank(survey, p.extractor.Unasked()) {
		// A candidate that is too large to sum stands, without a value.
		if c.History, err = s.total(ctx, c); err != nil && !tooMuch(err) {
			return suggest.Result{}, err
		}
		result.Candidates = append(result.Candidates, c)
	}
	result.Candidates = suggest.Order(result.Candidates)
	result.Notes = []string{fmt.Sprintf("The search read %s series in %s queries, and took %s.",
		model.Count(len(survey.Series)), model.Count(s.queries), observe.ToMillis(time.Since(began)))}
	if s.partial {
		result.Notes = append(result.Notes, `It left out some series to stay quick. To search one job in full, add --match 'job="NAME"'.`)
	}
	return result, nil
}

// search is the queries of one search. Unlike those of a read, they leave the sampling to the store.
type search struct {
	round
	scope   series.Matchers
	grid    grid
	queries int
	// sampled are the series that have been read, and seen their families.
	sampled []suggest.Series
	seen    map[string]bool
	// partial is set once anything has been left out.
	partial bool
}

func (p *Reader) newSearch() *search {
	return &search{round: round{store: &p.store, now: time.Now}, scope: p.extractor.Scope, seen: map[string]bool{}}
}

// clock is the time on the store's clock.
func (s *search) clock() time.Time { return s.now().Add(s.skew).Truncate(time.Millisecond) }

// grid is the moments at which a query is evaluated. With no steps, that is only the store's present.
type grid struct {
	end   time.Time
	step  time.Duration
	steps int
}

func (g grid) start() time.Time { return g.end.Add(-time.Duration(g.steps) * g.step) }

// values puts points on the grid. A query frontend may move the moments to multiples of the step, so each point
// goes to the first moment that is not before it.
func (g grid) values(points []point) []float64 {
	values := suggest.Unknown(g.steps + 1)
	for _, p := range points {
		if i := int(math.Ceil(float64(p.at.Sub(g.start())-time.Millisecond) / float64(g.step))); i >= 0 && i <= g.steps && !math.IsInf(p.value, 0) {
			values[i] = p.value
		}
	}
	return values
}

// over evaluates promql at the moments of a grid.
func (s *search) over(ctx context.Context, g grid, promql string) ([]stored, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*searchQueryTimeout)
	defer cancel()
	s.queries++
	suffix, parameters := "", url.Values{"query": {promql}, "timeout": {searchQueryTimeout.String()}}
	if g.steps > 0 {
		suffix = "_range"
		parameters.Set("start", timestamp(g.start()))
		parameters.Set("end", timestamp(g.end))
		parameters.Set("step", fmt.Sprint(g.step.Seconds()))
	}
	return s.request(ctx, suffix, parameters)
}

// total returns a candidate's streams over all of its instances.
func (s *search) total(ctx context.Context, c suggest.Candidate) ([]float64, error) {
	total := suggest.Unknown(s.grid.steps + 1)
	for _, term := range c.Active {
		answer, err := s.over(ctx, s.grid, fmt.Sprintf("sum(max without (%s) (%s))",
			strings.Join(identity.ReplicaLabels, ", "), term.Query(slices.Concat(s.scope, c.Match))))
		if err != nil {
			return suggest.Unknown(len(total)), err
		}
		for _, each := range answer {
			suggest.Add(total, s.grid.values(each.points), term.Minus)
		}
	}
	return total, nil
}

// chunks splits texts into lists that are short enough for a URL.
func chunks(texts []string) iter.Seq[[]string] {
	const mostBytes = 2500
	return func(yield func([]string) bool) {
		for len(texts) > 0 {
			n, size := 1, len(texts[0])
			for ; n < len(texts) && size+len(texts[n]) < mostBytes; n++ {
				size += len(texts[n]) + 1
			}
			if !yield(texts[:n]) {
				return
			}
			texts = texts[n:]
		}
	}
}

// byPromise sorts names, the likeliest to count streams first, and then the smaller families.
func byPromise(names []string, sizes map[string]int) []string {
	promise := make(map[string]float64, len(names))
	for _, name := range names {
		promise[name] = suggest.Promise(name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return promise[name] < 0 })
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(promise[b], promise[a]), cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b))
	})
	return names
}
