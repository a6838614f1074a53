package suggest

import (
	"fmt"
	"hash/fnv"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"stormwatch/collectors/internal/series"
	"stormwatch/internal/testkit"
)

type storedSeries struct {
	name          string
	labels        series.Labels
	times, values []float64
}

// loadCapture reads what Prometheus held of a real incident, for the jobs whose names start with job.
func loadCapture(t *testing.T, name, job string) (all []*storedSeries) {
	t.Helper()
	byKey := map[string]*storedSeries{}
	for line := range strings.Lines(testkit.ReadGzip(t, filepath.Join(testkit.Root(), "internal/testkit/e2e/testdata/incidents", name+".om.gz"))) {
		if !strings.Contains(line, `job="`+job) {
			continue
		}
		end := strings.LastIndexByte(line, '}') + 1
		s := byKey[line[:end]]
		if s == nil {
			family, labels, _ := strings.Cut(line[:end], "{")
			matchers, err := series.ParseMatchers("{" + labels)
			if err != nil {
				t.Fatal(err)
			}
			s = &storedSeries{name: family}
			for _, m := range matchers {
				s.labels = append(s.labels, series.Label{Name: m.Label, Value: m.Value})
			}
			byKey[line[:end]], all = s, append(all, s)
		}
		fields := strings.Fields(line[end:])
		value, _ := strconv.ParseFloat(fields[0], 64)
		at, _ := strconv.ParseFloat(fields[1], 64)
		s.times, s.values = append(s.times, at), append(s.values, value)
	}
	return all
}

// surveyAt samples a capture as a search would, with each family renamed.
func surveyAt(all []*storedSeries, end float64, rename func(string) string) (s Survey) {
	const steps, step, stale = 30, 30, 300
	for _, each := range all {
		values := Unknown(steps + 1)
		for i := range values {
			at := end - float64((steps-i)*step)
			if n, _ := slices.BinarySearch(each.times, at); n > 0 && at-each.times[n-1] < stale {
				values[i] = each.values[n-1]
			}
		}
		if slices.ContainsFunc(values, known) && each.name != "up" {
			s.Series = append(s.Series, Series{Name: rename(each.name), Labels: each.labels, Instance: each.labels.Get("instance"), Values: values})
		}
	}
	return s
}

func scramble(name string) string {
	h := fnv.New32a()
	h.Write([]byte(name))
	return fmt.Sprintf("m%d", h.Sum32())
}

var renamings = map[string]func(string) string{
	"as they are":   func(name string) string { return name },
	"with a prefix": func(name string) string { return "acme_" + name },
	"all scrambled": scramble,
	"scrambled but for process_": func(name string) string {
		return map[bool]string{true: name, false: scramble(name)}[strings.HasPrefix(name, "process_")]
	},
}

func TestTheFirstCandidateCountsTheStreamsOfEachCaptureWhateverItsNames(t *testing.T) {
	// Where a server has several gauges with the same count, any of them is right.
	const push, pushAccepted = "push_open_streams", `push_requests_total`
	for _, c := range []struct{ capture, job, gauges, accepted string }{
		{"mixed-clients", "realtime", "rt_connected_clients", "rt_connects_total"},
		{"socketio", "socketio", "socket_io_connected", ""},
		{"nats", "nats", "gnatsd_varz_connections gnatsd_connz_total gnatsd_connz_num_connections", "gnatsd_varz_total_connections"},
		{"rabbitmq", "rabbitmq", "rabbitmq_connections rabbitmq_channels rabbitmq_consumers rabbitmq_global_consumers rabbitmq_connection_channels",
			"rabbitmq_connections_opened_total rabbitmq_channels_opened_total rabbitmq_auth_attempts_total rabbitmq_auth_attempts_succeeded_total"},
		{"crash", "push", push, pushAccepted}, {"deploy", "push", push, pushAccepted}, {"noise", "push", push, pushAccepted},
		{"overload", "push", push, pushAccepted}, {"rollout", "push", push, pushAccepted}, {"scale", "push", push, pushAccepted},
		{"giveup", "push", push, pushAccepted},
	} {
		t.Run(c.capture, func(t *testing.T) {
			t.Parallel()
			all := loadCapture(t, c.capture, c.job)
			longest := slices.MaxFunc(all, func(a, b *storedSeries) int { return len(a.times) - len(b.times) }).times
			for how, rename := range renamings {
				among := func(names string, s series.Selector) bool {
					return len(s) == 1 && slices.ContainsFunc(strings.Fields(names), func(name string) bool { return rename(name) == s[0].Family })
				}
				for end := longest[len(longest)-1]; end > longest[0]+180; end -= 47 {
					found := Rank(surveyAt(all, end, rename), nil)
					if len(found) == 0 || found[0].Job != c.job || !among(c.gauges, found[0].Active) || (found[0].Accepted != nil && !among(c.accepted, found[0].Accepted)) {
						t.Errorf("names %s, %.0f s in: %s", how, end-longest[0], unscrambled(all, inWords(found[:min(2, len(found))])))
					}
				}
			}
		})
	}
}

// The proxy's count is not the streams' while requests queue, or while an API shares its listener.
func TestBehindAnUnknownProxyTheFirstCandidateStillHasTheServersCount(t *testing.T) {
	for _, capture := range []string{"crash", "deploy", "noise", "overload", "rollout", "scale", "giveup"} {
		t.Run(capture, func(t *testing.T) {
			t.Parallel()
			all := loadCapture(t, capture, "")
			times := slices.MaxFunc(all, func(a, b *storedSeries) int { return len(a.times) - len(b.times) }).times
			for how, rename := range renamings {
				for end := times[len(times)-1]; end > times[0]+180; end -= 131 {
					survey, want := surveyAt(all, end, rename), 0.0
					for _, each := range frameOf(survey.Series)[rename("push_open_streams")] {
						want += each.Value
					}
					if found := Rank(survey, nil); len(found) == 0 || found[0].History[len(found[0].History)-1] != want {
						t.Errorf("names %s, %.0f s in: %s", how, end-times[0], unscrambled(all, inWords(found)))
					}
				}
			}
		})
	}
}

func unscrambled(all []*storedSeries, text string) string {
	for _, s := range all {
		text = strings.ReplaceAll(text, scramble(s.name), s.name)
	}
	return text
}

func inWords(found []Candidate) string {
	var lines []string
	for _, c := range found {
		words := strings.TrimSpace(c.Job + " " + c.Active.String())
		for _, part := range [][2]string{{"accepted", c.Accepted.String()}, {"shed", c.Shed.String()}, {"by", strings.Join(c.By, ",")}, {"preset", c.Preset}} {
			if part[1] != "" {
				words += " " + part[0] + "=" + part[1]
			}
		}
		lines = append(lines, words)
	}
	return strings.Join(lines, "; ")
}
