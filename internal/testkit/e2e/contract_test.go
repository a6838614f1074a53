package e2e

import (
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

// listeners starts one of everything that listens, and returns each port's URL by its name in the contract.
func listeners(t *testing.T) map[string]string {
	t.Helper()
	server := startFront(t, "serve", "--max-streams", "10")
	tap := startFront(t, "tap", server.url)
	fleet := start(t, "fleet", tap.url+"/flags/stream", "--clients", "1", "--control", ":0")
	watch := start(t, "watch", server.control, "--export", ":0")
	return map[string]string{
		"export": watch.Announced("export"),
		"serve":  server.url, "serve-control": server.control, "tap-control": tap.control, "fleet-control": fleet.Announced("control"),
	}
}

func request(t *testing.T, method, url, body string) (status int, answer string) {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return response.StatusCode, ""
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestContractOfListeners(t *testing.T) {
	t.Parallel()
	ports := listeners(t)
	var routes, metrics, answers []string
	for name, url := range ports {
		for _, route := range routesInSource(t) {
			method, path, _ := strings.Cut(route, " ")
			if status, _ := request(t, method, url+path, ""); status != http.StatusNotFound && status != http.StatusMethodNotAllowed {
				routes = append(routes, name+" "+route)
			}
		}
		_, page := request(t, http.MethodGet, url+"/metrics", "")
		for _, match := range regexp.MustCompile(`(?m)^# TYPE (stormwatch_.*)`).FindAllStringSubmatch(page, -1) {
			if name != "export" { // its figures are absent while unknown, so its own test pins them
				metrics = append(metrics, name+" "+match[1])
			}
		}
	}
	for _, action := range []string{`{"kind":"publish"}`, `{}`} {
		var fields map[string]any
		if _, answer := request(t, http.MethodPost, ports["serve-control"]+"/v1/actions", action); json.Unmarshal([]byte(answer), &fields) != nil {
			t.Fatalf("%s: %s", action, answer)
		}
		for field := range fields {
			answers = append(answers, field)
		}
	}
	testkit.HoldsContract(t, "route", routes)
	testkit.HoldsContract(t, "metric", metrics)
	testkit.HoldsContract(t, "action-answer", answers)
}

// routesInSource lists every pattern such as "GET /healthz" in the product, as a listener cannot be asked for its routes.
func routesInSource(t *testing.T) (routes []string) {
	t.Helper()
	pattern, root := regexp.MustCompile(`\.Handle(?:Func)?\("([A-Z]+ /[^"{]*)`), os.DirFS(testkit.Root())
	err := fs.WalkDir(root, "internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testkit") {
			return err
		}
		for _, match := range pattern.FindAllStringSubmatch(testkit.Doc(t, path), -1) {
			routes = append(routes, match[1])
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(routes)
	return slices.Compact(routes)
}
