package promapi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	// maxBesideValues bounds the values of one query in a window, and maxSteps those in one request, of
	// which Prometheus allows 11,000.
	maxBesideValues = 20_000
	maxSteps        = 10_000
	// fewSteps is the least that a refused request is cut down to.
	fewSteps   = 30
	maxQueries = 8

	noValue = "the query has no value"
)

// Query is PromQL that is drawn beside the storm.
type Query struct{ Name, PromQL string }

// queryName is what comes before the first "=", unless that is inside the query, as in up{job="a"} or a == b.
var queryName = regexp.MustCompile(`^([^={}()\[\]"'<>!]*[^={}()\[\]"'<>!\s])\s*=([^=~][\s\S]*)$`)

// ParseQueries reads values that are written NAME=QUERY.
func ParseQueries(texts []string) (queries []Query, err error) {
	if len(texts) > maxQueries {
		return nil, fmt.Errorf("%d charts would not fit: give %d at most", len(texts), maxQueries)
	}
	for _, text := range texts {
		parts := queryName.FindStringSubmatch(strings.TrimSpace(text))
		if parts == nil {
			return nil, fmt.Errorf("%s is not NAME=QUERY: write it like 'db=max(db_latency_seconds)'", text)
		}
		q := Query{Name: model.Plain(parts[1]), PromQL: strings.TrimSpace(parts[2])}
		if slices.ContainsFunc(queries, func(each Query) bool { return each.Name == q.Name }) {
			return nil, fmt.Errorf("two charts are called %s: give each its own name", q.Name)
		}
		// The replacement of label_replace has dollars of its own.
		if err := series.RefuseVariables(q.PromQL); err != nil && !strings.Contains(q.PromQL, "label_replace") {
			return nil, err
		}
		queries = append(queries, q)
	}
	return queries, nil
}

func (p *Reader) besideStep() time.Duration { return max(p.Every.Round(time.Second), time.Second) }

// followBeside reads the queries until ctx ends. They make no contact, since their failure says nothing of the streams.
func (p *Reader) followBeside(ctx context.Context, sink source.Sink, s *store) {
	step := p.besideStep()
	source.Schedule{Every: step}.Repeat(ctx, func() error {
		now := sink.Now().Add(s.skew)
		if now.Sub(p.besideUntil) > maxCatchUp {
			p.besideUntil = now.Add(-step)
		}
		found := p.readBeside(ctx, &round{store: s, now: sink.Now}, now, step, s.skew)
		for _, o := range found {
			if !source.Ended(ctx) {
				sink.Observe(o)
			}
		}
		return nil
	})
}

// readBeside evaluates each query at the multiples of step that are new, so that every run gets the same values.
func (p *Reader) readBeside(ctx context.Context, r *round, until time.Time, step, skew time.Duration) (found []observe.Observation) {
	for len(p.beside) > 0 {
		start := time.Unix(p.besideUntil.Unix()/int64(step.Seconds())*int64(step.Seconds()), 0).Add(step)
		if start.After(until) {
			break
		}
		steps := min(int(until.Sub(start)/step)+1, maxSteps)
		for _, q := range p.beside {
			values, _ := r.evaluate(ctx, q, start, step, steps)
			for i := range values {
				found = append(found, observe.Observation{At: start.Add(time.Duration(i)*step - skew), Source: p.name, Beside: &values[i]})
			}
		}
		p.besideUntil = start.Add(time.Duration(steps-1) * step)
	}
	slices.SortStableFunc(found, func(a, b observe.Observation) int { return a.At.Compare(b.At) })
	return found
}

// evaluate returns a value for each step, and the number of series. Of several it takes the highest, which hides no spike.
func (s *round) evaluate(ctx context.Context, q Query, start time.Time, step time.Duration, steps int) ([]observe.Beside, int) {
	limited, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	s.series, s.points = 0, 0
	answer, err := s.request(limited, "_range", url.Values{
		"query": {q.PromQL}, "start": {timestamp(start)}, "end": {timestamp(start.Add(time.Duration(steps-1) * step))},
		"step": {strconv.Itoa(int(step.Seconds()))},
	})
	if half := steps / 2; half >= fewSteps && tooMuch(err) && !errors.Is(err, context.DeadlineExceeded) && limitWords.MatchString(err.Error()) {
		early, _ := s.evaluate(ctx, q, start, step, half)
		if early[0].Error == "" || early[0].Error == noValue {
			late, n := s.evaluate(ctx, q, start.Add(time.Duration(half)*step), step, steps-half)
			return append(early, late...), n
		}
	}
	blank := observe.Beside{Name: q.Name, Every: observe.ToMillis(step), Error: noValue}
	if err != nil {
		blank.Error, answer = fetch.Explain(err, chunkTimeout), nil
	}
	values := slices.Repeat([]observe.Beside{blank}, steps)
	for _, each := range answer {
		for _, p := range each.points {
			i := int(math.Round(float64(p.at.Sub(start)) / float64(step)))
			if i >= 0 && i < steps && !math.IsNaN(p.value) && !math.IsInf(p.value, 0) && (values[i].Value == nil || p.value > *values[i].Value) {
				values[i].Value, values[i].Error = new(p.value), ""
			}
		}
	}
	return values, len(answer)
}

func (p *Reader) inspectBeside(ctx context.Context) (inspections []source.Inspection) {
	for _, q := range p.beside {
		values, n := (&round{store: &p.store, now: time.Now}).evaluate(ctx, q, time.Now().Add(p.store.skew), time.Second, 1)
		in := source.Inspection{Source: q.Name, Kind: "drawn beside the storm", Figures: []source.Figure{{Name: "beside", From: q.PromQL}}}
		if v := values[0]; v.Value != nil {
			in.Figures[0].Value = strconv.FormatFloat(*v.Value, 'g', 6, 64)
		} else if in.Unusable = true; v.Error != noValue {
			in.Notes = []string{v.Error}
		}
		if n > 1 {
			in.Notes = []string{fmt.Sprintf("It has %s series, and the highest is drawn: put sum() or avg() around it for another.", model.Count(n))}
		}
		inspections = append(inspections, in)
	}
	return inspections
}
