package collectors

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/model/observe"
)

// What a pod exports: everything, no start time, or only its open streams.
var exports = map[string]func(open, accepted int, started float64) string{
	"a start time": func(open, accepted int, started float64) string {
		return fmt.Sprintf("up 1; open %d; accepted %d; process_start_time_seconds %f", open, accepted, started)
	},
	"a counter": func(open, accepted int, _ float64) string {
		return fmt.Sprintf("up 1; open %d; accepted %d", open, accepted)
	},
	"a gauge": func(open, _ int, _ float64) string { return fmt.Sprintf("up 1; open %d", open) },
}

// scraped is one target's view of a process, at a 15 s scrape.
type scraped struct {
	target           string
	process          int
	offset, from, to int
	// down has the seconds between which its scrapes fail.
	down [2]int
}

func (s scraped) storeIn(db *tsdb, page func(open, accepted int, started float64) string) {
	for second := s.from + s.offset; second < s.to; second += 15 {
		if second >= s.down[0] && second < s.down[1] {
			db.store(second, s.target, "up 0")
		} else {
			db.store(second, s.target, page(1000+second%7, 50_000*(s.process+1)+3*second, 1e9+float64(s.process)+0.25))
		}
	}
}

// liveReadings reads as watch does, once a step.
func liveReadings(db *tsdb, from, to, step int) (all []observe.Observation) {
	db.t.Helper()
	for second := from; second <= to; second += step {
		db.change(func() { db.now = at(second) })
		result, err := db.reader.Read(db.t.Context(), func() time.Time { return at(second) })
		if err != nil {
			db.t.Fatal(err)
		}
		all = append(all, result.Observations...)
	}
	return all
}

// serversIn names the instances, and whatever would make the fold think that one of them had lost its streams.
func serversIn(observations []observe.Observation) string {
	found, last := map[string]bool{}, map[string]observe.Observation{}
	for _, o := range observations {
		r := o.Reading
		if r == nil {
			continue
		}
		found[r.Instance] = true
		switch before, seen := last[r.Instance]; {
		case r.Removed:
			found[r.Instance+" removed"] = true
		case r.Down != "":
			found[r.Instance+" down"] = true
		case r.Active == nil:
			found[r.Instance+" unknown"] = true
		case !seen:
			last[r.Instance] = o
		default:
			if o.At.Sub(before.At) > 3*before.Reading.Every.Duration() {
				found[r.Instance+" stale"] = true
			}
			for name, n := range before.Reading.Accepted {
				if r.Accepted[name] < n {
					found[r.Instance+" reset"] = true
				}
			}
			last[r.Instance] = o
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(found)), ", ")
}

func TestOneServerIsCountedOnce(t *testing.T) {
	const start, end = -90, 240
	whole := func(target string, process, offset int) scraped {
		return scraped{target: target, process: process, offset: offset, from: start, to: end}
	}
	until := func(s scraped, to int) scraped { s.to = to; return s }
	since := func(s scraped, from int) scraped { s.from = from; return s }
	failing := func(s scraped) scraped { s.down = [2]int{100, 200}; return s }
	a, b := whole("app/p:80//prometheus_replica=a", 0, 0), whole("app/p:80//prometheus_replica=b", 0, 7)
	for name, c := range map[string]struct {
		views []scraped
		want  string
		// needs lists what the server must export, where a bare gauge cannot tell.
		needs []string
	}{
		"two replicas":               {views: []scraped{a, b}, want: "p:80"},
		"replicas in step":           {views: []scraped{a, whole(b.target, 0, 0)}, want: "p:80"},
		"the first replica stops":    {views: []scraped{until(a, 100), b}, want: "p:80"},
		"the second replica stops":   {views: []scraped{a, until(b, 100)}, want: "p:80"},
		"a replica starts":           {views: []scraped{a, since(b, 105)}, want: "p:80"},
		"one replica cannot scrape":  {views: []scraped{failing(a), b}, want: "p:80"},
		"neither replica can scrape": {views: []scraped{failing(a), failing(b)}, want: "p:80, p:80 down, p:80 stale"},
		"two jobs":                   {views: []scraped{whole("app/p:80", 0, 0), whole("pods/p:80//pod=p", 0, 4)}, want: "p:80"},
		"a label is added":           {views: []scraped{until(whole("app/p:80", 0, 0), 100), since(whole("app/p:80//team=x", 0, 3), 105)}, want: "p:80"},
		"a label is dropped":         {views: []scraped{until(whole("app/p:80//team=x", 0, 0), 100), since(whole("app/p:80", 0, 3), 105)}, want: "p:80"},
		"a label changes":            {views: []scraped{until(whole("app/p:80//v=1", 0, 0), 100), since(whole("app/p:80//v=2", 0, 3), 105)}, want: "p:80"},
		"the job is renamed":         {views: []scraped{until(whole("app/p:80", 0, 0), 100), since(whole("new/p:80", 0, 3), 105)}, want: "p:80"},
		"two clusters":               {views: []scraped{whole("app/p:80/eu", 0, 0), whole("app/p:80/us", 1, 7)}, want: "p:80, p:80 #2"},
		"two sites":                  {views: []scraped{whole("app/p:80//site=eu", 0, 0), whole("app/p:80//site=us", 1, 7)}, want: "p:80, p:80 #2"},
		"a second site starts":       {views: []scraped{whole("app/p:80//site=eu", 0, 0), since(whole("app/p:80//site=us", 1, 7), 105)}, want: "p:80, p:80 #2"},
		"peers that count alike":     {views: []scraped{whole("app/p:80", 0, 0), whole("app/q:80", 0, 7)}, want: "p:80, q:80"},
		"replicas by any label": {
			views: []scraped{whole("app/p:80//ha=1", 0, 0), whole("app/p:80//ha=2", 0, 7)}, want: "p:80", needs: []string{"a start time", "a counter"},
		},
		"a name and an address": {
			views: []scraped{whole("app/p:80", 0, 0), whole("app/10.0.0.1:80", 0, 7)}, want: "p:80", needs: []string{"a start time"},
		},
		"the instance is renamed": {
			views: []scraped{until(whole("app/p:80", 0, 0), 100), since(whole("app/push-0", 0, 3), 105)}, want: "p:80", needs: []string{"a start time"},
		},
	} {
		for kind, page := range exports {
			if c.needs != nil && !slices.Contains(c.needs, kind) {
				continue
			}
			t.Run(name+" with "+kind, func(t *testing.T) {
				t.Parallel()
				db := newTSDB(t, Config{Active: "open", Accepted: "accepted", Match: `job!="x"`})
				for _, view := range c.views {
					view.storeIn(db, page)
				}
				expect(t, serversIn(pastOf(t, db.config, at(0), at(end))), c.want)
				expect(t, serversIn(liveReadings(db, 0, end, 12)), c.want)
			})
		}
	}
}

func TestAGapInTheMonitoringRemovesNoTarget(t *testing.T) {
	const end = 900
	pod := func(target string, process, from, to int) scraped {
		return scraped{target: target, process: process, offset: process, from: from, to: to}
	}
	for name, c := range map[string]struct {
		views []scraped
		want  string
	}{
		"Prometheus is down for ten minutes": {
			[]scraped{pod("app/p", 1, -60, 100), pod("app/q", 9, -60, 100), pod("app/p", 1, 705, end), pod("app/q", 9, 705, end)}, "p, p stale, q, q stale",
		},
		"a new pod is the first to be scraped after it": {
			[]scraped{pod("app/p", 9, -60, 100), pod("app/new", 1, 705, end), pod("app/p", 9, 705, end)}, "new, p, p stale",
		},
		"a pod left during it": {
			[]scraped{pod("app/p", 1, -60, 100), pod("app/q", 9, -60, 100), pod("app/p", 1, 705, end)}, "p, p stale, q, q removed",
		},
		"one cluster's Prometheus is down": {
			[]scraped{pod("app/p/eu", 1, -60, end), pod("app/q/us", 9, -60, 100), pod("app/q/us", 9, 705, end)}, "p, q, q stale",
		},
		"a pod leaves": {[]scraped{pod("app/p/eu", 1, -60, end), pod("app/q/eu", 9, -60, 100)}, "p, q, q removed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newTSDB(t, Config{Active: "open", Accepted: "accepted", Match: `job="app"`})
			for _, view := range c.views {
				view.storeIn(db, exports["a start time"])
			}
			expect(t, serversIn(pastOf(t, db.config, at(0), at(end))), c.want)
			expect(t, serversIn(liveReadings(db, 0, end, 20)), c.want)
		})
	}
}

// deduplicated merges the samples of two replicas as Thanos does. It starts with the replica that has the earlier
// sample in the range, and holds the other back by twice the last gap, or at first by 5 s.
func deduplicated(replicas [2][]keptPoint) (merged []keptPoint) {
	for len(replicas[0])+len(replicas[1]) > 0 {
		from := 0
		if len(replicas[0]) == 0 || (len(replicas[1]) > 0 && replicas[1][0].at.Before(replicas[0][0].at)) {
			from = 1
		}
		next, penalty := replicas[from][0], 5*time.Second
		if len(merged) > 0 {
			penalty = 2 * next.at.Sub(merged[len(merged)-1].at)
		}
		merged, replicas[from] = append(merged, next), replicas[from][1:]
		replicas[1-from] = slices.DeleteFunc(replicas[1-from], func(p keptPoint) bool { return !p.at.After(next.at.Add(penalty)) })
	}
	return merged
}

func TestThanosPicksAReplicaForEachQuery(t *testing.T) {
	for _, every := range []int{15, 30, 60} {
		t.Run(fmt.Sprint(every, "s"), func(t *testing.T) {
			t.Parallel()
			db, rng := newTSDB(t, Config{Active: "open", Accepted: "accepted", Match: `job="app"`}), rand.New(rand.NewPCG(uint64(every), 1))
			// Each point is stored once for both replicas: the first has those at the first offset.
			db.rewrite = func(points []keptPoint) []keptPoint {
				var replicas [2][]keptPoint
				for _, p := range points {
					which := int(min(1, p.at.Sub(points[0].at)%(time.Duration(every)*time.Second)))
					replicas[which] = append(replicas[which], p)
				}
				return deduplicated(replicas)
			}
			for pod := range 6 {
				first, apart := rng.IntN(every), 1+rng.IntN(every-1)
				for second := -3*every + first; second < 600; second += every {
					for _, at := range []int{second, second + apart} {
						page := exports["a start time"](1000, 5000+at, 1e9)
						if at >= 90+apart { // a series that begins later can stay with the other replica
							page += `; accepted{kind="late"} 1`
						}
						db.store(at, fmt.Sprint("app/", pod), page)
					}
				}
			}
			expect(t, serversIn(liveReadings(db, 0, 500, 5)), "0, 1, 2, 3, 4, 5")
			expect(t, serversIn(pastOf(t, db.config, at(0), at(500))), "0, 1, 2, 3, 4, 5")
		})
	}
}

func TestTwoURLsOfOneServerAreCountedOnce(t *testing.T) {
	var accepted atomic.Int64
	for kind, page := range exports {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, strings.ReplaceAll(page(50, int(accepted.Add(1)), 1e9), "; ", "\n"))
		})
		other := servePage(t, strings.ReplaceAll(page(50, 1, 1e9), "; ", "\n")+"\n")
		byName := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
		pool := build(t, Config{Metrics: []string{server.URL, byName, other.URL, server.URL + "/other"}, Active: "open", Accepted: "accepted"})[0].(*discovery.Pool)
		t.Cleanup(pool.Close)
		members, _ := pool.List(t.Context())
		var streams int64
		for _, m := range members {
			reader := pool.Open(m)
			for range 3 {
				result, err := reader.Read(t.Context(), time.Now)
				if err != nil {
					t.Fatal(err)
				}
				for _, o := range result.Observations {
					if o.Reading != nil {
						streams += *o.Reading.Active
					}
				}
			}
		}
		expect(t, fmt.Sprint(kind, ": ", streams/3), kind+": 150")
	}
}

func TestRelabelledSeriesGoOnCounting(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"a label that up lacks": {`up 1; open{v="1"} 9; accepted{v="1",c="a"} 70; accepted{v="1",c="b"} 5`, `up 1; open{v="2"} 9; accepted{v="2",c="a"} 71; accepted{v="2",c="b"} 5`, "p"},
		"samples without up":    {`open 9; accepted 70`, `open{team="x"} 9; accepted{team="x"} 70`, "p"},
		"a counter that is new": {`open 9; accepted{v="1"} 70`, `open 9; accepted{v="2"} 3`, "p, p reset"},
		"a restart":             {`up 1; open 9; accepted{v="1"} 7; process_start_time_seconds 5`, `up 1; open 9; accepted{v="2"} 9; process_start_time_seconds 6`, "p, p reset"},
	} {
		db := newTSDB(t, Config{Active: "open", Accepted: "accepted"})
		for second := 0; second < 60; second += 10 {
			db.store(second, "app/p", c.before)
			db.store(second+60, "app/p", c.after)
		}
		for _, s := range db.series {
			slices.SortFunc(s.points, func(a, b keptPoint) int { return a.at.Compare(b.at) })
		}
		expect(t, name+": "+serversIn(pastOf(t, db.config, at(0), at(119))), name+": "+c.want)
	}
}

func TestClientsAreCountedOnceThroughTwoReplicas(t *testing.T) {
	db := newTSDB(t, Config{ClientVersion: "v"})
	for _, second := range []int{0, 10} {
		db.store(second, "app/a//prometheus_replica=0", "up 1; v 1")
		db.store(second+3, "app/a//prometheus_replica=1", "up 1; v 1")
	}
	if got := db.readAt(14, "14 clients[a=1]").Observations[0].Census.Uncounted; got != nil {
		t.Errorf("not counted: %v", got)
	}
}
