package promapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"time"

	prommodel "github.com/prometheus/common/model"
	"github.com/tidwall/gjson"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/model"
)

// store is a server with Prometheus's query API, and what has been learnt of its ways.
type store struct {
	api fetch.Endpoint
	// skew is how far its clock is ahead of ours.
	skew time.Duration
	// exactNames is set once it has refused a pattern for a metric's name, as Google's and Azure's do.
	exactNames bool
	// marksStale is set for VictoriaMetrics, where a NaN marks the end of a series and is never a value.
	marksStale bool
}

// learn takes what an answer's headers tell.
func (s *store) learn(header http.Header, now time.Time) {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		if skew := date.Add(time.Second / 2).Sub(now); (skew - s.skew).Abs() > skewTolerance {
			s.skew = skew
		}
	}
	s.marksStale = s.marksStale || header.Get("X-Server-Hostname") != ""
}

func refusesNamePatterns(err error) bool {
	refused, _ := errors.AsType[fetch.RefusalError](err)
	return refused.Status == http.StatusNotImplemented ||
		(refused.Status == http.StatusBadRequest && strings.Contains(refused.Detail, prommodel.MetricNameLabel))
}

// limitWords are how Prometheus, Mimir, Thanos and VictoriaMetrics say that a query asks for too much.
var limitWords = regexp.MustCompile(`(?i)too many (samples|series|points|chunks)|exceed|limit|more than|timed? ?out`)

// tooMuch reports whether a query for less time might be answered.
func tooMuch(err error) bool {
	if _, tooLarge := errors.AsType[fetch.LimitError](err); tooLarge || errors.Is(err, context.DeadlineExceeded) {
		return true
	}
	if failed, ok := errors.AsType[queryError](err); ok {
		return limitWords.MatchString(string(failed))
	}
	switch refused, _ := errors.AsType[fetch.RefusalError](err); refused.Status {
	case http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity, http.StatusGatewayTimeout:
		return true
	case http.StatusTooManyRequests:
		return false
	default:
		return limitWords.MatchString(refused.Detail)
	}
}

// mayPass reports whether the same query might be answered a little later.
func mayPass(err error) bool {
	refused, _ := errors.AsType[fetch.RefusalError](err)
	return refused.Status == http.StatusTooManyRequests || (refused.Status >= http.StatusInternalServerError && refused.Status != http.StatusNotImplemented) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}

// queryError is a failure that an answer of 200 reports.
type queryError string

func (e queryError) Error() string { return "the query failed: " + string(e) }

// refusalOf adds the store's own explanation, which Mimir and Thanos's front end may give as plain text.
func (s *store) refusalOf(response *http.Response, body io.Reader) error {
	const enough = 4 << 10
	refused := fetch.RefusalOf(response)
	text, _ := io.ReadAll(io.LimitReader(body, enough)) // without it, the status alone is reported
	refused.Detail = gjson.GetBytes(text, "error").Str
	if refused.Detail == "" && limitWords.Match(text) && !bytes.ContainsRune(text, '<') {
		refused.Detail, _, _ = strings.Cut(string(text), "\n")
	}
	refused.Detail = model.Plain(s.api.WithoutSecrets(refused.Detail))
	if bytes.Contains(text, []byte("no org id")) {
		refused.Advice = "it needs a tenant: add --source-header 'X-Scope-OrgID: NAME'"
	}
	return refused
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
