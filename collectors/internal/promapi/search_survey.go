package promapi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	prommodel "github.com/prometheus/common/model"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/suggest"
)

// What a survey reads does not grow with the store. docs/search.md states these bounds.
const (
	// Every family is read on up to targetsPerKind targets of each kind, targetsAtOnce in a query.
	targetsPerKind, targetsAtOnce, mostTargets = 5, 25, 100
	// largeTarget is the number of series past which a target is an exporter for many things, and is passed over.
	largeTarget = 50_000
	// Of each batch of targets, batchSeries series are read at most, in batchQueries queries.
	batchSeries, batchQueries = 5000, 8
	// Of the names that no such target has, mostNames are counted, until mostCounted series have been. Without
	// patterns for names, each takes two queries, so fewer are.
	mostNames, mostExactNames, namesAtOnce, mostCounted = 300, 20, 20, 100_000
)

// kindLabels tell apart the programs that share a job, as they do under Kubernetes.
var kindLabels = slices.Concat([]string{"job", "service", "app", "container", "app_kubernetes_io_name"}, suggest.EnvironmentLabels)

// processLabels tell processes apart, and also the copies in a pair of Prometheus servers, which scrape at different times.
var processLabels = slices.Concat([]string{"instance", "pod"}, identity.ReplicaLabels)

// survey reads a sample of the store: everything on a few targets of each job, and then the likeliest of the names
// that those targets lack.
func (s *search) survey(ctx context.Context) (suggest.Survey, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	targets, err := s.someTargets(ctx)
	if err == nil {
		err = s.fitGrid(ctx)
	}
	if err != nil {
		return suggest.Survey{}, err
	}
	covered := len(targets) > 0
	for batch := range slices.Chunk(targets, targetsAtOnce) {
		err = s.readTargets(ctx, batch)
		if s.exactNames = s.exactNames || refusesNamePatterns(err); err != nil {
			covered = false
			break
		}
	}
	if err = s.readOthers(ctx, covered); err != nil && len(s.sampled) == 0 && !tooMuch(err) {
		return suggest.Survey{}, err
	}
	s.partial = s.partial || err != nil
	return suggest.Survey{Series: s.sampled}, nil
}

// someTargets returns the instance label of one target of each kind, then of a second, and so on.
func (s *search) someTargets(ctx context.Context) (instances []string, err error) {
	answer, err := s.over(ctx, grid{}, fmt.Sprintf("topk by (%s) (%d, %s unless on (job, instance) %s > %d)", strings.Join(kindLabels, ", "), targetsPerKind,
		series.Term{Family: upFamily}.Query(s.scope), series.Term{Family: "scrape_samples_post_metric_relabeling"}.Query(s.scope), largeTarget))
	turns, taken := make([][]string, targetsPerKind), map[string]int{}
	for _, each := range answer {
		kind := keyOf(each.labels, kindLabels)
		if instance, turn := each.labels.Get("instance"), taken[kind]; instance != "" && turn < len(turns) {
			turns[turn], taken[kind] = append(turns[turn], instance), turn+1
		}
	}
	for _, instance := range slices.Concat(turns...) {
		if len(instances) < mostTargets && !slices.Contains(instances, instance) {
			instances = append(instances, instance)
		}
	}
	s.partial = len(turns[0]) > mostTargets
	return instances, err
}

// fitGrid chooses the moments to read. They are closer together in a store that has only just started.
func (s *search) fitGrid(ctx context.Context) error {
	s.grid = grid{end: s.clock(), step: searchWindow / searchSteps, steps: searchSteps}
	answer, err := s.over(ctx, s.grid, "count("+series.Term{Family: upFamily}.Query(s.scope)+")")
	if len(answer) > 0 && len(answer[0].points) > 0 {
		age := min(searchWindow, s.grid.end.Sub(answer[0].points[0].at)+s.grid.step)
		s.grid.step = max(time.Second, (age / searchSteps).Round(time.Second))
	}
	return err
}

// count returns how many series each family of a selector has. It looks at the start and the middle of the window
// too, as a server that is down has none now.
func (s *search) count(ctx context.Context, selector string) (map[string]int, error) {
	sizes := map[string]int{}
	answer, err := s.over(ctx, grid{end: s.grid.end, step: s.grid.step * searchSteps / 2, steps: 2}, "count by (__name__) ("+selector+")")
	for _, each := range answer {
		for _, p := range each.points {
			sizes[each.name] = max(sizes[each.name], int(p.value))
		}
	}
	return sizes, err
}

// readTargets takes the families of some targets, whatever they are called.
func (s *search) readTargets(ctx context.Context, instances []string) error {
	within := series.Matchers{series.OneOf("instance", instances)}
	irrelevant := series.Matcher{Label: prommodel.MetricNameLabel, Value: suggest.IrrelevantPattern, Pattern: suggest.Irrelevant, Negative: true}
	relevant := slices.Concat(within, series.Matchers{irrelevant}, s.scope)
	sizes, err := s.count(ctx, relevant.String())
	if err != nil {
		return err
	}
	chosen, left := s.choose(sizes)
	selectors := s.selectors(chosen, within)
	// There are usually far fewer names to leave out than to ask for.
	if len(selectors) > 1 && len(slices.Collect(chunks(left))) <= 1 {
		others := series.OneOf(prommodel.MetricNameLabel, left)
		others.Negative = true
		selectors = []string{append(relevant, others).String()}
	}
	s.partial = s.partial || len(selectors) > batchQueries
	return s.read(ctx, selectors[:min(len(selectors), batchQueries)])
}

// choose returns the likeliest of the families that fit a batch, and the rest.
func (s *search) choose(sizes map[string]int) (chosen, left []string) {
	room, rest := batchSeries, maps.Clone(sizes)
	for _, name := range byPromise(slices.Collect(maps.Keys(sizes)), sizes) {
		if s.seen[name] = true; sizes[name] > room {
			s.partial = true
			continue
		}
		chosen, room = append(chosen, name), room-sizes[name]
		delete(rest, name)
	}
	return chosen, slices.Collect(maps.Keys(rest))
}

// read adds the series of some selectors to the sample.
func (s *search) read(ctx context.Context, selectors []string) error {
	for _, selector := range selectors {
		answer, err := s.over(ctx, s.grid, selector)
		if err != nil {
			return err
		}
		for _, each := range answer {
			s.sampled = append(s.sampled, suggest.Series{Name: each.name, Labels: each.labels, Instance: keyOf(each.labels, processLabels), Values: s.grid.values(each.points)})
		}
	}
	return nil
}

// keyOf joins the values of some labels.
func keyOf(l series.Labels, names []string) string {
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = l.Get(name)
	}
	return strings.Join(values, "\x00")
}

// selectors returns as few as the store allows, for some families.
func (s *search) selectors(names []string, within series.Matchers) (all []string) {
	within = slices.Concat(within, s.scope)
	if s.exactNames {
		for _, name := range names {
			all = append(all, series.Term{Family: name}.Query(within))
		}
		return all
	}
	for some := range chunks(names) {
		all = append(all, slices.Concat(series.Matchers{series.OneOf(prommodel.MetricNameLabel, some)}, within).String())
	}
	return all
}

// readOthers takes the families that no sampled target has: those that are pushed, or come from a large target.
// Where the targets have been covered, only a name that promises something is worth the cost.
func (s *search) readOthers(ctx context.Context, covered bool) error {
	names, err := s.names(ctx)
	if err != nil {
		return err
	}
	names = byPromise(slices.DeleteFunc(names, func(name string) bool { return s.seen[name] || (covered && suggest.Promise(name) == 0) }), nil)
	sizes, counted, done := map[string]int{}, 0, 0
	for done < len(names) && counted < mostCounted && done < mostNames && (!s.exactNames || done < mostExactNames) {
		n := min(namesAtOnce, len(names)-done)
		if s.exactNames {
			n = 1
		}
		var found map[string]int
		found, err = s.count(ctx, strings.Join(s.selectors(names[done:done+n], nil), " or "))
		switch {
		case err == nil:
		case refusesNamePatterns(err) && !s.exactNames:
			s.exactNames = true
			continue
		case tooMuch(err):
			counted += mostCounted / 2 // a store that is this slow is asked only once more
		default:
			return err
		}
		for name, size := range found {
			sizes[cmp.Or(name, names[done])], counted = size, counted+size
		}
		done += n
	}
	s.partial = s.partial || done < len(names) || counted >= mostCounted/2
	chosen, _ := s.choose(sizes)
	return s.read(ctx, s.selectors(chosen, nil))
}

// names lists the families within the scope. The store answers from its index, without reading a sample.
func (s *search) names(ctx context.Context) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*searchQueryTimeout)
	defer cancel()
	request, query := s.api, s.api.URL.Query()
	query.Set("start", timestamp(s.clock().Add(-searchWindow)))
	query.Set("end", timestamp(s.clock()))
	if len(s.scope) > 0 && !s.scope.Accept(nil) && !s.exactNames {
		query.Set("match[]", s.scope.String())
	}
	request.URL = new(*s.api.URL)
	request.URL.Path, request.URL.RawQuery = strings.TrimSuffix(request.URL.Path, "query")+"label/__name__/values", query.Encode()
	s.queries++
	err = request.Get(ctx, "application/json", func(response *http.Response, body io.Reader) error {
		if response.StatusCode != http.StatusOK {
			return s.refusalOf(response, body)
		}
		answer, err := fetch.ReadJSON(body)
		for _, name := range answer.Get("data").Array() {
			names = append(names, name.Str)
		}
		return err
	})
	return names, err
}
