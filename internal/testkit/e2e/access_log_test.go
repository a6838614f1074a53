package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
)

func unzipped(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	r, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Each log is twelve minutes of HAProxy 2.6 in front of SSE servers and an API, with 240 clients, none of which gave up.
func TestAccessLogsOfFourIncidents(t *testing.T) {
	t.Parallel()
	for name, storms := range map[string]int{"crash": 2, "deploy": 0, "noise": 1, "overload": 2} {
		t.Run(name, func(t *testing.T) {
			path, recording := filepath.Join("testdata", "access-logs", name+".log.gz"), filepath.Join(t.TempDir(), "run.jsonl.gz")
			stdout, stderr, code := run(t, "replay", "--access-log", path, "--client-id", "query:u", "--json", "--record", recording)
			if code != 0 {
				t.Fatalf("exit code %d: %s", code, stderr)
			}
			_, s := finalSnapshot(t, stdout)
			logged := float64(strings.Count(unzipped(t, path), `"GET /events`))
			if got := s.Attempts.Total; got == nil || math.Abs(float64(*got)-logged) > logged/500 {
				t.Errorf("attempts are %+v, and the log has %g", s.Attempts, logged)
			}
			seen := 0
			if s.Storm != nil {
				seen = s.Storm.Number
			}
			if seen != storms || s.Streams.Active != nil || strings.Contains(spellsOf("stranded", stdout), "1") {
				t.Errorf("want %d storms, unknown streams and nobody stranded: %d storms, %+v, %+v", storms, seen, s.Streams, s.Findings)
			}
			if spells := strings.Count(spellsOf("retry-overload", stdout), "01"); name == "overload" && spells != 2 {
				t.Errorf("retry-overload was raised %d times in two overloads", spells)
			}
			if leak := regexp.MustCompile(`127\.0\.0\.1|acme|"(id|client)":"\d`).FindString(unzipped(t, recording)); leak != "" {
				t.Errorf("the recording holds %s", leak)
			}
		})
	}
}

// Behind Traefik, 104 clients gave up at a refusal. Their count then fades, as their visits would have ended.
func TestAReportFromALogAloneKeepsTheClientsWhoGaveUp(t *testing.T) {
	t.Parallel()
	stdout, stderr, _ := run(t, "report", "--access-log", filepath.Join("testdata", "access-logs", "giveup.log.gz"), "--client-id", "query:u")
	var lost, low, high int
	_, row, _ := strings.Cut(stdout, "| Clients lost | ")
	if _, err := fmt.Sscanf(row, "%d (%d to %d)", &lost, &low, &high); err != nil || low == 0 || low > 104 || high < 104 {
		t.Fatalf("want a range of lost clients around 104:\n%s%s", stdout, stderr)
	}
	if !regexp.MustCompile(fmt.Sprintf(`\*\*stranded\*\* \(first seen .*\): %d of `, lost)).MatchString(stdout) {
		t.Errorf("the finding does not have the worst count, %d:\n%s", lost, stdout)
	}
}

// spellsOf has a digit for each snapshot: 1 while a finding stands.
func spellsOf(id, snapshots string) string {
	var spells strings.Builder
	for line := range strings.Lines(snapshots) {
		_, findings, _ := strings.Cut(line, `"findings":`)
		findings, _, _ = strings.Cut(findings, `"undecided":`)
		fmt.Fprint(&spells, min(1, strings.Count(findings, `"id":"`+id+`"`)))
	}
	return spells.String()
}

func TestWatchReadsALogThatAConfigFileNames(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	for i := range 40 {
		at := time.Now().Add(time.Duration(i-60) * time.Second)
		fmt.Fprintf(&lines, "10.0.0.1 - - [%s] \"GET /events?u=%d HTTP/1.1\" 503 0 \"-\" \"okhttp/4.12.0\"\n", at.Format("02/Jan/2006:15:04:05 -0700"), i%8)
	}
	config := filepath.Join(filepath.Dir(testkit.WriteFile(t, "access.log", lines.String())), "stormwatch.yaml")
	if err := os.WriteFile(config, []byte("access_log: access.log\nstream_path: /events\nclient_id: query:u\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	watch := start(t, "watch", "--config", config, "--json", "--interval", "100ms")
	testkit.Eventually(t, "40 sheds of 8 clients", func() bool {
		out := watch.Stdout.String()
		return strings.Contains(out, `"shed":{"total":40,`) && strings.Contains(out, `"logged":8`)
	})
}
