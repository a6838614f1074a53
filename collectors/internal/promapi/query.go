package promapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/url"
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
	// context is set for up and a start time, which any process has.
	context bool
}

type point struct {
	at    time.Time
	value float64
}

// round is the queries of one read. They ask for raw ranges: an instant query would stamp an old sample
// with its own time, and rate() would smear a storm over a minute.
type round struct {
	*store
	now   func() time.Time
	began time.Time
	// at is the end of every range, on the store's clock. Thanos picks a replica by where a range starts, so
	// all queries of a round must cover the very same time.
	at time.Time
	// live is set when at is the present.
	live bool

	warnings []string
	series   int
	points   int
}

// samples returns the series that match promql, with their samples from back before the round's time.
func (s *round) samples(ctx context.Context, promql string, back time.Duration) ([]stored, error) {
	return s.request(ctx, "", url.Values{
		"time": {timestamp(s.at)}, "query": {fmt.Sprintf("%s[%ds]", promql, int(math.Ceil((back + rangeMargin).Seconds())))},
	})
}

func timestamp(t time.Time) string {
	return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', -1, 64)
}

func (s *round) query(ctx context.Context, promql string) ([]stored, error) {
	return s.request(ctx, "", url.Values{"query": {promql}})
}

// request calls /api/v1/query, or the path that has suffix after that.
func (s *round) request(ctx context.Context, suffix string, parameters url.Values) (all []stored, err error) {
	request, query := s.api, s.api.URL.Query()
	maps.Copy(query, parameters)
	request.URL = new(*s.api.URL)
	request.URL.Path, request.URL.RawQuery = request.URL.Path+suffix, query.Encode()
	err = request.Get(ctx, "application/json", func(response *http.Response, body io.Reader) error {
		s.learn(response.Header, s.now())
		if response.StatusCode != http.StatusOK {
			return s.refusalOf(response, body)
		}
		answer, err := fetch.ReadJSON(body)
		if err == nil {
			all, err = s.decode(answer)
		}
		return err
	})
	return all, err
}

func (s *round) decode(answer gjson.Result) (all []stored, err error) {
	fields := answer.Map()
	switch fields["status"].Str {
	case "success":
	case "error":
		return nil, queryError(model.Plain(fields["error"].Str))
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
			err = fetch.LimitError("more than 400,000 series or 3,000,000 samples match: narrow --match")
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
