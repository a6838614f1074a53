package report

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"stormwatch/internal/run/monitor"
	"stormwatch/model/observe"
)

// FuzzReport feeds the fold and both formats what an edited or damaged recording could hold.
func FuzzReport(f *testing.F) {
	const seed = `{"at":"2026-01-05T14:00:00Z","reading":{"active":50,"cap":60,"every_ms":1000,"accepted":{"a":1},"shed":{},"version":"1"}}
{"at":"2026-01-05T14:00:00Z","source":"p","probe":{"epoch":"e","now_ms":1,"clients":[{"id":"a","transport":"streaming","version":"1"}]}}
{"at":"2026-01-05T14:00:01Z","tick":true}
{"at":"2026-01-05T14:00:01Z","acted":{"action":{"kind":"drop"},"affected":1}}
{"at":"2026-01-05T14:00:02Z","reading":{"active":2,"accepted":{"a":9},"shed":{"s":70}}}
{"at":"2026-01-05T14:00:02Z","source":"p","probe":{"epoch":"e","now_ms":2001,"events":[{"kind":"end","client":"a","at_ms":1100},{"kind":"attempt","client":"a","at_ms":1900,"outcome":"shed"}]}}
{"at":"2026-01-05T14:00:03Z","tick":true}`
	f.Add(seed)
	for _, edit := range [][2]string{
		{`2026-01-05T14:00:03Z`, `9026-01-05T14:00:03Z`}, {`2026-01-05T14:00:00Z`, `1971-01-05T14:00:00Z`}, {`T14:00:01Z","acted`, `T19:00:01Z","acted`},
		{`"active":2`, `"active":-2`}, {`"active":`, `"active":-`}, {`"active":50`, `"active":9223372036854775807`}, {`"s":70`, `"s":1e300`},
		{`"at_ms":1900`, `"at_ms":900000000000000`}, {`"every_ms":1000`, `"every_ms":900000000000000`},
	} {
		f.Add(strings.ReplaceAll(seed, edit[0], edit[1]))
	}
	f.Fuzz(func(t *testing.T, lines string) {
		run, analyzer := NewRun("fuzz"), monitor.NewAnalyzer()
		for line := range strings.Lines(lines) {
			var o observe.Observation
			if json.Unmarshal([]byte(line), &o) != nil || o.At.Unix() <= 0 {
				continue
			}
			if analyzer.Apply(o); o.Tick {
				run.Add(analyzer.Snapshot())
			}
		}
		for _, baseline := range []*Run{nil, run} {
			for _, format := range []func(io.Writer, *Run, *Run) error{HTML, Markdown} {
				render(t, format, run, baseline)
			}
		}
	})
}
