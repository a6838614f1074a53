package testkit

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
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
	prometheus, address := Program(tb, "prometheus", "prometheus"), FreeAddress(tb)
	var text strings.Builder
	text.WriteString("global: {scrape_interval: 500ms, scrape_timeout: 500ms}\nscrape_configs:\n")
	for job, targets := range jobs {
		fmt.Fprintf(&text, "- {job_name: %s, static_configs: [targets: ['%s']]}\n", job, strings.Join(targets, "', '"))
	}
	config := WriteFile(tb, "prometheus.yml", text.String())
	Start(tb, exec.Command(prometheus, "--config.file", config, "--web.listen-address", address,
		"--storage.tsdb.path", filepath.Join(filepath.Dir(config), "data")))
	AwaitPort(tb, address)
	return Prometheus(address)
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
