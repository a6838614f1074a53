package collectors

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"stormwatch/collectors/internal/promapi"
	"stormwatch/collectors/internal/scrape"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// tsdb answers raw range queries from the samples that a test stores, on a clock that the test moves. The
// end-to-end tests use a real Prometheus; this one can be late, partial and wrong about the time.
type tsdb struct {
	t      *testing.T
	config Config
	reader *promapi.Reader

	mu      sync.Mutex
	now     time.Time
	ahead   time.Duration
	series  []*kept
	extra   string
	queries []string
	// limit is the most samples in one answer, and exactNames is the refusal of a pattern for a name.
	limit      int
	exactNames *refusal
	// rewrite changes the samples of a series that are in a query's range.
	rewrite func([]keptPoint) []keptPoint
}

func newTSDB(t *testing.T, c Config) *tsdb {
	t.Helper()
	db := &tsdb{t: t, now: start2026}
	c.Prometheus = serve(t, db.answer).URL + "/prefix/graph"
	db.config = c
	all := build(t, c)
	db.reader = all[len(all)-1].(*promapi.Reader)
	t.Cleanup(db.reader.Close)
	return db
}

// store adds a page as one scrape of a target, which is written job/instance/cluster/name=value.
func (db *tsdb) store(second int, target, page string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	p, err := scrape.ReadPage(strings.NewReader(strings.ReplaceAll(page, "; ", "\n")), scrape.Wanted{Others: true})
	if err != nil {
		db.t.Fatal(err)
	}
	parts := strings.Split(target+"//", "/")
	extra, value, _ := strings.Cut(parts[3], "=")
	for _, samples := range p.Frame {
		for _, s := range samples {
			l := series.SortLabels(append(s.Labels, series.Label{Name: "job", Value: parts[0]}, series.Label{Name: "instance", Value: parts[1]}, series.Label{Name: "cluster", Value: parts[2]}, series.Label{Name: extra, Value: value}))
			i := slices.IndexFunc(db.series, func(each *kept) bool { return each.name == s.Name && slices.Equal(each.labels, l) })
			if i < 0 {
				i, db.series = len(db.series), append(db.series, &kept{name: s.Name, labels: l})
			}
			db.series[i].points = append(db.series[i].points, keptPoint{at(second).Add(db.ahead), s.Value})
		}
	}
}

func at(second int) time.Time { return start2026.Add(time.Duration(second) * time.Second) }

var rangeQuery = regexp.MustCompile(`^(?:\{__name__=~"([^"]*)",?(.*)\}|(\w+)(?:\{(.*)\})?)\[(\d+)s\]$`)

func (db *tsdb) answer(w http.ResponseWriter, r *http.Request) {
	db.mu.Lock()
	defer db.mu.Unlock()
	w.Header().Set("Date", db.now.Add(db.ahead).Format(http.TimeFormat))
	query := r.FormValue("query")
	db.queries = append(db.queries, query)
	parts := rangeQuery.FindStringSubmatch(query)
	if parts == nil || r.URL.Path != "/prefix/api/v1/query" {
		http.Error(w, `{"status": "error", "error": "not a raw range"}`, http.StatusBadRequest)
		return
	}
	if db.exactNames != nil && parts[1] != "" {
		http.Error(w, fmt.Sprintf(`{"status": "error", "error": %q}`, db.exactNames.text), db.exactNames.status)
		return
	}
	within, _ := series.ParseMatchers(parts[2] + parts[4])
	seconds, _ := strconv.Atoi(parts[5])
	now := db.now.Add(db.ahead)
	end := now
	if asked, err := strconv.ParseFloat(r.FormValue("time"), 64); err == nil {
		end = time.UnixMilli(int64(asked * 1000))
	}
	results, samples := []any{}, 0
	for _, s := range db.series {
		var values [][]any
		if !slices.Contains(strings.Split(parts[1]+parts[3], "|"), s.name) || !within.Accept(s.labels) {
			continue
		}
		points := slices.DeleteFunc(slices.Clone(s.points), func(p keptPoint) bool {
			return p.at.After(end) || end.Sub(p.at) >= time.Duration(seconds)*time.Second
		})
		if db.rewrite != nil {
			points = db.rewrite(points)
		}
		for _, p := range points {
			values = append(values, []any{float64(p.at.UnixMilli()) / 1000, fmt.Sprint(p.value)})
		}
		if values != nil {
			metric := map[string]string{"__name__": s.name}
			for _, l := range s.labels {
				metric[l.Name] = l.Value
			}
			samples += len(values)
			results = append(results, map[string]any{"metric": metric, "values": values})
		}
	}
	if db.limit > 0 && samples > db.limit {
		http.Error(w, `{"status": "error", "error": "query processing would load too many samples into memory"}`, http.StatusUnprocessableEntity)
		return
	}
	data, _ := json.Marshal(results)
	fmt.Fprintf(w, `{"status": "success", %s "data": {"resultType": "matrix", "result": %s}}`, db.extra, data)
}

func (db *tsdb) change(edit func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	edit()
}

// readAt reads at a second of the test's clock, and checks the lines of what is new.
func (db *tsdb) readAt(second int, want ...string) source.Result {
	db.t.Helper()
	db.change(func() { db.now = at(second) })
	result, err := db.reader.Read(db.t.Context(), func() time.Time { return at(second) })
	var got []string
	for _, o := range result.Observations {
		got = append(got, fmt.Sprintf("%d %s", o.At.Sub(start2026)/time.Second, inWords(source.Result{Observations: []observe.Observation{o}}, nil)))
	}
	if err != nil || len(result.Warnings) > 0 {
		got = append(got, inWords(source.Result{Warnings: result.Warnings}, err))
	}
	expect(db.t, strings.Join(got, "\n     "), strings.Join(want, "\n     "))
	return result
}

type kept struct {
	name   string
	labels series.Labels
	points []keptPoint
}

type keptPoint struct {
	at    time.Time
	value float64
}

type refusal struct {
	status int
	text   string
}
