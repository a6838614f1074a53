package testkit

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Prometheus is the address of a running Prometheus.
type Prometheus string

// StartPrometheus starts a Prometheus that scrapes the targets of each job twice a second.
func StartPrometheus(tb testing.TB, jobs map[string][]string) Prometheus {
	tb.Helper()
	prometheus, address, config := Program(tb, "prometheus", "prometheus"), FreeAddress(tb), scrapeConfig(tb, jobs)
	Start(tb, exec.Command(prometheus, "--config.file", config, "--web.listen-address", address,
		"--storage.tsdb.path", filepath.Join(filepath.Dir(config), "data")))
	AwaitPort(tb, address)
	return Prometheus(address)
}

// StartVictoriaMetrics is [StartPrometheus] for VictoriaMetrics.
func StartVictoriaMetrics(tb testing.TB, jobs map[string][]string) Prometheus {
	tb.Helper()
	victoria, address, config := Program(tb, "victoria-metrics", "victoria-metrics"), FreeAddress(tb), scrapeConfig(tb, jobs)
	Start(tb, exec.Command(victoria, "-promscrape.config", config, "-httpListenAddr", address,
		"-storageDataPath", filepath.Join(filepath.Dir(config), "data")))
	AwaitPort(tb, address)
	return Prometheus(address)
}

func scrapeConfig(tb testing.TB, jobs map[string][]string) string {
	tb.Helper()
	var text strings.Builder
	text.WriteString("global: {scrape_interval: 500ms, scrape_timeout: 500ms}\nscrape_configs:\n")
	for job, targets := range jobs {
		fmt.Fprintf(&text, "- {job_name: %s, static_configs: [targets: ['%s']]}\n", job, strings.Join(targets, "', '"))
	}
	return WriteFile(tb, "prometheus.yml", text.String())
}

// LoadPrometheus starts a Prometheus that holds a capture: a gzipped OpenMetrics file with timestamps. Any
// flags are the server's.
func LoadPrometheus(tb testing.TB, capture string, flags ...string) Prometheus {
	tb.Helper()
	prometheus, promtool := Program(tb, "prometheus", "prometheus"), Program(tb, "promtool", "prometheus")
	samples := WriteFile(tb, "capture.om", ReadGzip(tb, capture))
	data := filepath.Join(filepath.Dir(samples), "data")
	if output, err := exec.Command(promtool, "tsdb", "create-blocks-from", "openmetrics", samples, data).CombinedOutput(); err != nil {
		tb.Fatalf("promtool: %v\n%s", err, output)
	}
	address := FreeAddress(tb)
	Start(tb, exec.Command(prometheus, append(flags, "--config.file", WriteFile(tb, "prometheus.yml", ""), "--web.listen-address", address,
		"--storage.tsdb.path", data, "--storage.tsdb.retention.time", "100y")...))
	Prometheus(address).Await(tb, "vector(1)")
	return Prometheus(address)
}

// ReadGzip returns the text of a gzipped file.
func ReadGzip(tb testing.TB, path string) string {
	tb.Helper()
	file, err := os.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		tb.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

// Await waits until a PromQL expression has a result.
func (p Prometheus) Await(tb testing.TB, promql string) {
	tb.Helper()
	Eventually(tb, promql, func() bool {
		response, err := http.Get("http://" + string(p) + "/api/v1/query?query=" + url.QueryEscape(promql))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // a cut answer has no result yet
		return strings.Contains(string(body), `"value":`)
	})
}
