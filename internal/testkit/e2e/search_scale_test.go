//go:build unix

package e2e

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
)

// loadCompany starts a Prometheus with 500 series on each of many targets, in 40 jobs. One more job, of 12 pods,
// holds 2,400 streams under names that say nothing.
func loadCompany(tb testing.TB, targets int) testkit.Prometheus {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "company.om.gz")
	file, err := os.Create(path)
	if err != nil {
		tb.Fatal(err)
	}
	zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
	out, now := bufio.NewWriter(zipped), time.Now().Unix()
	write := func(series string, values ...int) {
		for i, value := range values {
			fmt.Fprintln(out, series, value, now-int64(len(values)-1-i)*270)
		}
	}
	for n := range targets {
		labels := fmt.Sprintf(`job="service%d",instance="10.0.%d.%d:9100"`, n%40, n/250, n%250)
		write("up{"+labels+"}", 1, 1, 1)
		write("db_connections_open{"+labels+"}", 8, 9, 8)
		write("process_open_fds{"+labels+"}", 40, 43, 41)
		for i := range 97 {
			write(fmt.Sprintf("service%d_figure%d{%s}", n%40, i, labels), 20+i, 23+i, 21+i)
		}
		for i := range 200 {
			write(fmt.Sprintf(`http_requests_total{%s,code="200",path="/%d"}`, labels, i), i, 2*i, 3*i)
			write(fmt.Sprintf(`http_request_seconds_bucket{%s,le="%d"}`, labels, i), i, 2*i, 3*i)
		}
	}
	for n := range 12 {
		labels := fmt.Sprintf(`{job="zoo",instance="10.1.0.%d:9100"}`, n)
		write("up"+labels, 1, 1, 1)
		write("zebras"+labels, 190, 210, 200)
		write("process_open_fds"+labels, 215, 235, 225)
	}
	fmt.Fprintln(out, "# EOF")
	if err := errors.Join(out.Flush(), zipped.Close(), file.Close()); err != nil {
		tb.Fatal(err)
	}
	return testkit.LoadPrometheus(tb, path, "--query.lookback-delta", "30m")
}

var searchCost = regexp.MustCompile(`read ([\d,]+) series in (\d+) queries`)

// searchCompany checks that the streams are found, and returns what that cost.
func searchCompany(tb testing.TB, p testkit.Prometheus) (series, queries int) {
	tb.Helper()
	check := start(tb, "check", "--prometheus", string(p))
	check.Wait()
	output := check.Stdout.String()
	cost := searchCost.FindStringSubmatch(output)
	if cost == nil || !strings.Contains(output, "# 2,400 now") || !strings.HasSuffix(suggestedCommand.FindString(output), `'job="zoo"' --active zebras`) {
		tb.Fatal(output, check.Stderr.String())
	}
	series, _ = strconv.Atoi(strings.ReplaceAll(cost[1], ",", ""))
	queries, _ = strconv.Atoi(cost[2])
	return series, queries
}

func TestASearchReadsABoundedSample(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	if series, queries := searchCompany(t, loadCompany(t, 160)); series > 25_000 || queries > 80 {
		t.Errorf("it read %d series in %d queries", series, queries)
	}
}

func BenchmarkSearchOfAMillionSeries(b *testing.B) {
	prometheus := loadCompany(b, 2000)
	for b.Loop() {
		series, queries := searchCompany(b, prometheus)
		b.ReportMetric(float64(series), "series")
		b.ReportMetric(float64(queries), "queries")
	}
}
