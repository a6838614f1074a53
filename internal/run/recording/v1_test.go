package recording

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"stormwatch/model"
	"stormwatch/model/view"
)

// The files testdata/v1-* stand for recordings that people keep. Never regenerate them: if a test here
// fails, a field has been renamed or has changed its meaning, and the code must go on reading the old one.

func TestVersion1OpensWhole(t *testing.T) {
	for _, path := range []string{"testdata/v1-demo.jsonl.gz", "testdata/v1-fields.jsonl", "testdata/v1-log.jsonl.gz", "testdata/v1-window.jsonl.gz"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if bytes.HasPrefix(text, gzipMagic) {
			text = gunzip(t, text)
		}
		lines, observations := slices.Collect(bytes.Lines(text)), readWhole(t, path)
		if len(observations) != len(lines)-2 {
			t.Fatalf("%s: %d observations from %d lines", path, len(observations), len(lines))
		}
		for i, o := range observations {
			var stored, read any
			again, _ := json.Marshal(o)
			if json.Unmarshal(lines[i+1], &stored) != nil || json.Unmarshal(again, &read) != nil || !within(stored, read) {
				t.Errorf("%s: line %d\nstored %sread   %s", path, i+2, lines[i+1], again)
			}
		}
	}
}

// within reports whether all of one JSON value is in another, which may have more fields.
func within(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for name, value := range part {
			if !within(value, fields[name]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(part, items, within)
	}
	return reflect.DeepEqual(part, whole)
}

// The recording is of a demo with 20 clients that retry every second. An outage refused each of them twice.
func TestVersion1MeansTheSame(t *testing.T) {
	s := lastSnapshot(t, "testdata/v1-demo.jsonl.gz")
	total := func(bins []int) (sum int) {
		for _, n := range bins {
			sum += n
		}
		return sum
	}
	got := []any{*s.Streams.Active, *s.Shed.Total, *s.Storm.Low, s.Storm.Number, s.Clients.Converged, s.Clients.Reference.Version, total(s.Arrivals.First), total(s.Arrivals.Retries)}
	if want := []any{int64(20), int64(40), int64(0), 1, 20, "2", 20, 40}; !slices.Equal(got, want) {
		t.Errorf("streams, sheds, low, storms, converged, version, first attempts, retries: got %v, want %v", got, want)
	}
}

func lastSnapshot(t *testing.T, path string) *view.Snapshot {
	t.Helper()
	fold := model.NewFold()
	for _, o := range readWhole(t, path) {
		fold.Apply(o)
	}
	return fold.Snapshot()
}

// Both recordings are of three pods behind nginx, which were killed with 150 WebSocket and 90 SSE clients. The
// figures are counted from the log's lines and from Prometheus's samples.
func TestVersion1OfALogAndOfAPastWindowMeanTheSame(t *testing.T) {
	log := lastSnapshot(t, "testdata/v1-log.jsonl.gz")
	if got := fmt.Sprint(*log.Shed.Total, *log.Attempts.Total, log.Storm.Number, log.AllClear); got != "1266 1266 1 false" {
		t.Errorf("the log's sheds, arrivals, storms and all clear: %s", got)
	}
	window := lastSnapshot(t, "testdata/v1-window.jsonl.gz")
	groups := map[string]int64{}
	for _, g := range window.Groups {
		groups[g.Value] = *g.Active
	}
	got := fmt.Sprint(*window.Streams.Active, *window.Shed.Total, *window.Storm.Baseline, len(window.Instances), groups, *window.Beside[0].Value)
	if got != "63 2215 240 3 map[sse:0 ws:63] 3" {
		t.Errorf("the window's streams, sheds, baseline, instances, groups and query: %s", got)
	}
}
