package promapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"

	prommodel "github.com/prometheus/common/model"
	"github.com/tidwall/gjson"

	"stormwatch/model"
)

const (
	// A range reaches this much further back than it must, so that its edge never cuts a scrape in two.
	rangeMargin = 5 * time.Second
	// The Date header has whole seconds, so a smaller difference between clocks cannot be seen.
	skewTolerance   = 2 * time.Second
	maxPoints       = 3_000_000
	maxSeriesInRead = 400_000
)

var errNotQueryAPI = errors.New("the answer is not from Prometheus's query API: give the URL under which it has /api/v1/query")

// stored is a series with its samples, as Prometheus keeps it.
type stored struct {
	name   string
	labels series.Labels
	points []point
}

type point struct {
	at    time.Time
	value float64
}

// round is the queries of one read. They ask for raw ranges: an instant query would stamp an old sample
// with its own time, and rate() would smear a storm over a minute.
type round struct {
	api   fetch.Endpoint
	now   func() time.Time
	began time.Time
	// skew is how far Prometheus's clock is ahead of ours.
	skew     *time.Duration
	warnings []string
	series   int
	points   int
}

// samples returns the series that match promql, with their samples from back before the round began.
func (s *round) samples(ctx context.Context, promql string, back time.Duration) ([]stored, error) {
	reach := back + s.now().Sub(s.began) + rangeMargin
	return s.query(ctx, fmt.Sprintf("%s[%ds]", promql, int(math.Ceil(reach.Seconds()))))
}

func (s *round) query(ctx context.Context, promql string) (series []stored, err error) {
	request := s.api
	request.URL = new(*s.api.URL)
	parameters := request.URL.Query()
	parameters.Set("query", promql)
	request.URL.RawQuery = parameters.Encode()
	err = request.Get(ctx, "application/json", func(response *http.Response, body io.Reader) error {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			if skew := date.Add(time.Second / 2).Sub(s.now()); (skew - *s.skew).Abs() > skewTolerance {
				*s.skew = skew
			}
		}
		answer, err := fetch.ReadJSON(body)
		if response.StatusCode != http.StatusOK {
			refused := fetch.RefusalOf(response)
			refused.Detail = model.Plain(answer.Get("error").Str)
			return refused
		}
		if err == nil {
			series, err = s.decode(answer)
		}
		return err
	})
	return series, err
}

func (s *round) decode(answer gjson.Result) (all []stored, err error) {
	fields := answer.Map()
	switch fields["status"].Str {
	case "success":
	case "error":
		return nil, fmt.Errorf("the query failed: %s", model.Plain(fields["error"].Str))
	default:
		return nil, errNotQueryAPI
	}
	for _, warning := range fields["warnings"].Array() {
		s.warnings = append(s.warnings, "partial answer: "+model.Plain(warning.Str))
	}
	if fields["isPartial"].Bool() { // VictoriaMetrics
		s.warnings = append(s.warnings, "partial answer: some of the storage did not reply")
	}
	fields["data"].Get("result").ForEach(func(_, result gjson.Result) bool {
		all = append(all, s.decodeSeries(result))
		if s.series++; s.series > maxSeriesInRead || s.points > maxPoints {
			err = fetch.LimitError("more than 400,000 series or 3,000,000 samples match: narrow --match, or shorten --since")
		}
		return err == nil
	})
	return all, err
}

func (s *round) decodeSeries(result gjson.Result) stored {
	var one stored
	result.Get("metric").ForEach(func(name, value gjson.Result) bool {
		// Cloned, or each kept label would keep the whole answer alive.
		if name.Str == prommodel.MetricNameLabel {
			one.name = strings.Clone(value.Str)
		} else {
			one.labels = append(one.labels, series.Label{Name: strings.Clone(name.Str), Value: strings.Clone(value.Str)})
		}
		return true
	})
	one.labels = series.SortLabels(one.labels)
	add := func(_, pair gjson.Result) bool {
		if value, err := strconv.ParseFloat(pair.Get("1").Str, 64); err == nil {
			one.points = append(one.points, point{time.UnixMilli(int64(math.Round(pair.Get("0").Num * 1000))), value})
		}
		s.points++
		return s.points <= maxPoints
	}
	if values := result.Get("values"); values.Exists() {
		values.ForEach(add)
	} else {
		add(result, result.Get("value"))
	}
	return one
}

// queryEndpoint finds the query API from a base URL, or from one copied out of a browser.
func queryEndpoint(base fetch.Endpoint) fetch.Endpoint {
	base.URL = new(*base.URL)
	path := strings.TrimSuffix(base.URL.Path, "/")
	for _, page := range []string{"/query_range", "/query", "/api/v1", "/graph"} {
		path = strings.TrimSuffix(path, page)
	}
	base.URL.Path, base.URL.RawPath = path+"/api/v1/query", ""
	return base
}
