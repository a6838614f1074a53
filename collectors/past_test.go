package collectors

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/collectors/internal/promapi"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// readingsOf returns the readings from start2026 on, one a line, in order of time and name.
func readingsOf(t *testing.T, observations []observe.Observation) string {
	t.Helper()
	var lines []string
	for _, o := range observations {
		if o.Reading != nil && !o.At.Before(start2026) {
			data, err := json.Marshal(o.Reading)
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, fmt.Sprintf("%06d %s", o.At.Sub(start2026)/time.Second, data))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// pastOf reads a window, and checks that it is in order.
func pastOf(t *testing.T, c Config, from, to time.Time) (all []observe.Observation) {
	t.Helper()
	for o, err := range Past(t.Context(), c, from, to) {
		if err != nil {
			t.Fatal(err)
		}
		if len(all) > 0 && o.At.Before(all[len(all)-1].At) {
			t.Fatalf("%v follows %v", o.At, all[len(all)-1].At)
		}
		all = append(all, o)
	}
	return all
}

// storeRestlessPods stores pods that crash, leave, return and start late, while Prometheus stalls once.
func storeRestlessPods(db *tsdb, rng *rand.Rand, end int) {
	stall := 10 * rng.IntN(end/10-10)
	for pod := range 5 {
		name, started, accepted := fmt.Sprint("c/", pod), -9999, 0
		first := -400
		if pod == 4 {
			first = 10 * rng.IntN(end/20)
		}
		for second := first + pod; second < end; second += 10 {
			switch chance := rng.IntN(25); {
			case second >= stall && second < stall+40:
			case pod > 0 && second > 0 && second < end-120 && chance == 0:
				second += 10 * rng.IntN(8)
			case second < end-120 && (chance == 1 || second == first+pod):
				db.store(second, name, "up 0")
				started, accepted = second, 0
			default:
				accepted += rng.IntN(9)
				db.store(second, name, centrifugo(rng.IntN(100), accepted, started))
			}
		}
	}
}

func TestLiveBackfillAndPastAgree(t *testing.T) {
	const end = 400
	removals := 0
	for seed := range uint64(4) {
		db := newTSDB(t, Config{Since: end * time.Second})
		storeRestlessPods(db, rand.New(rand.NewPCG(seed, 1)), end)
		var live []observe.Observation
		for second := -1; second < end; second += 8 {
			db.change(func() { db.now = at(second) })
			result, err := db.reader.Read(t.Context(), func() time.Time { return at(second) })
			if err != nil {
				t.Fatal(err)
			}
			live = append(live, result.Observations...)
		}
		want := readingsOf(t, live)
		removals += strings.Count(want, `"removed":true`)
		expect(t, readingsOf(t, pastOf(t, db.config, at(0), at(end-1))), want)
		db.change(func() { db.limit = 90 })
		expect(t, readingsOf(t, pastOf(t, db.config, at(0), at(end-1))), want)
		expect(t, readingsOf(t, slices.Collect(Recall(t.Context(), build(t, db.config), at(end-1)))), want)
	}
	if removals == 0 {
		t.Error("no target ever left")
	}
}

func TestAStallOfPrometheusRemovesNoTarget(t *testing.T) {
	db := newTSDB(t, Config{Active: "open"})
	for _, second := range []int{0, 10, 20, 70, 80} {
		db.store(second, "app/a", "up 1; open 1")
		db.store(second+6, "app/b", "up 1; open 1")
	}
	if got := readingsOf(t, pastOf(t, db.config, at(0), at(90))); strings.Count(got, "active") != 10 || strings.Contains(got, "removed") {
		t.Error(got)
	}
}

func TestAPastWindowHasCensuses(t *testing.T) {
	db := newTSDB(t, Config{ClientVersion: "v", By: []string{"cluster"}})
	for second := 1; second < 60; second += 10 {
		db.store(second, "app/a/eu", fmt.Sprint("up 1; v ", 1+second/30))
	}
	var got []string
	for _, o := range pastOf(t, db.config, at(0), at(59)) {
		if o.Census != nil {
			got = append(got, fmt.Sprint(o.At.Sub(start2026), " ", censusInWords(o.Census), o.Census.Labels["a"]["cluster"]))
		}
	}
	expect(t, fmt.Sprint(got), "[15s clients[a=1]eu 30s clients[a=1]eu 45s clients[a=2]eu 59s clients[a=2]eu]")
}

func TestPastWindowsThatCannotBeRead(t *testing.T) {
	empty, stingy := newTSDB(t, Config{Active: "open"}), newTSDB(t, Config{Active: "open"})
	stingy.limit = 1
	for second := range 60 {
		stingy.store(second, "app/a", "up 1; open 1")
	}
	tenanted := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no org id", http.StatusUnauthorized) })
	for _, c := range []struct {
		config Config
		to     time.Time
		want   string
	}{
		{empty.config, at(0), "ends before it starts"},
		{empty.config, at(9 * 24 * 3600), "7 days at most"},
		{empty.config, at(60), "check the times, its retention"},
		{stingy.config, at(60), "too many samples"},
		{Config{Prometheus: tenanted.URL}, at(60), "X-Scope-OrgID"},
	} {
		var last error
		for _, last = range Past(t.Context(), c.config, at(0), c.to) {
			if last != nil {
				break
			}
		}
		expectPart(t, last, c.want)
	}
}

func TestAStoreWithoutPatternsForNames(t *testing.T) {
	for _, refused := range []refusal{
		{http.StatusBadRequest, "=~ is an unsupported matchtype for the __name__ label"},             // Google
		{http.StatusNotImplemented, "Not implemented: Metric name only support equality(=) filter."}, // Azure
	} {
		db := newTSDB(t, Config{})
		db.exactNames = &refused
		db.store(0, "c/a", centrifugo(4, 4, -99))
		db.readAt(1, "0 a centrifugo active=4 accepted=4 shed=0")
		db.change(func() { db.queries = nil })
		db.store(5, "c/a", centrifugo(5, 5, -99))
		db.readAt(6, "5 a centrifugo active=5 accepted=5 shed=0")
		if len(db.queries) > 10 {
			t.Errorf("every preset was looked for again: %v", db.queries)
		}
	}
}

func TestStalenessMarkersWithoutTheirStoresHeader(t *testing.T) {
	db := newTSDB(t, Config{Active: "open"})
	db.store(0, "app/a", "up 1; open 9")
	db.store(10, "app/a", "up 0; open NaN")
	db.store(20, "app/a", "up 1; open 8")
	db.readAt(1, "0 a active=9")
	db.store(30, "app/a", "up NaN; open NaN")
	db.readAt(31, "10 a down=Prometheus cannot scrape it", "20 a active=8")
}

// writeCapture writes two pods, with a latency to draw beside them, as OpenMetrics.
func writeCapture(t *testing.T, seconds int) string {
	t.Helper()
	var text strings.Builder
	for _, family := range []string{"up", "open", "latency"} {
		for pod := 1; pod <= 2; pod++ {
			for second := 0; second < seconds; second += 10 {
				value := map[string]int{"up": 1, "open": second + pod, "latency": second * pod}[family]
				fmt.Fprintf(&text, "%s{job=\"app\",instance=\"%d\"} %d %d\n", family, pod, value, at(second).Unix())
			}
		}
	}
	return testkit.WriteFile(t, "capture.om.gz", string(zipped(text.String()+"# EOF\n")))
}

func TestARealPrometheusThatGivesFewSamples(t *testing.T) {
	t.Parallel()
	const seconds = 3600
	prometheus := testkit.LoadPrometheus(t, writeCapture(t, seconds), "--query.max-samples=200")
	c := Config{Prometheus: string(prometheus), Active: "open", Beside: []string{`db = latency{job="app"}`, "broken=sum(", "none=absent_series"}}
	counts := map[string]int{}
	for _, o := range pastOf(t, c, at(0), at(seconds-1)) {
		second := int(o.At.Sub(start2026) / time.Second)
		switch b := o.Beside; {
		case o.Reading != nil:
			expect(t, fmt.Sprint(*o.Reading.Active-int64(second)), o.Reading.Instance)
			counts["readings"]++
		case b == nil:
		case b.Name == "db" && b.Value != nil:
			expect(t, int(*b.Value), second/10*10*2)
			counts["db"]++
		case b.Value == nil && strings.Contains(b.Error, map[string]string{"broken": "parse error", "none": "no value"}[b.Name]):
			counts[b.Name]++
		}
	}
	expect(t, fmt.Sprint(counts), "map[broken:719 db:719 none:719 readings:720]")
}

func TestBesideIsReadLive(t *testing.T) {
	t.Parallel()
	prometheus := testkit.LoadPrometheus(t, writeCapture(t, 10))
	c := Config{Prometheus: string(prometheus), Interval: time.Second, Beside: []string{"clock=time()"}}
	o := runAll(t, build(t, c)).await(t, "a value", func(o observe.Observation) bool { return o.Beside != nil && o.Beside.Value != nil })
	if off := time.Unix(int64(*o.Beside.Value), 0).Sub(o.At); off.Abs() > time.Minute || o.Beside.Name != "clock" {
		t.Errorf("%+v is %s from its time", o.Beside, off)
	}
}

// VictoriaMetrics scrapes a page that loses a series, and later fails. It marks both with NaN.
func TestVictoriaMetrics(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	var scraped atomic.Int64
	page := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch n := scraped.Add(1); {
		case n <= 2:
			fmt.Fprint(w, "open{t=\"a\"} 5\nopen{t=\"b\"} 2\n")
		case n == 5:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			fmt.Fprint(w, "open{t=\"a\"} 5\n")
		}
	})
	c := Config{Prometheus: string(testkit.StartVictoriaMetrics(t, map[string][]string{"app": {host(page)}})), Active: "open", Since: time.Hour}
	const want = "[active=7 active=5 down=Prometheus cannot scrape it active=5]"
	var got []string
	testkit.Eventually(t, "a reading after the failure", func() bool {
		reader := build(t, c)[0].(*promapi.Reader)
		defer reader.Close()
		got = nil
		for o := range reader.Recall(t.Context(), time.Now()) {
			if o.Reading != nil {
				got = append(got, strings.TrimPrefix(readingInWords(o.Reading), host(page)+" ")+o.Reading.Unreadable)
			}
		}
		return len(got) >= 9
	})
	expect(t, fmt.Sprint(slices.Compact(got)), want)
}
