package promapi

import (
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/collectors/internal/extract"
)

func at(second int) time.Time { return time.Unix(1767621600+int64(second), 0) }

func FuzzQueryAnswer(f *testing.F) {
	f.Add(`{"status":"success","data":{"result":[{"metric":{"__name__":"open","job":"a"},"values":[[1767621600,"1"],[1767621601.5,"NaN"]]},
		{"metric":{"__name__":"up","job":"a"},"value":[1767621602,"0"]},{"metric":{"__name__":"v"},"values":[[1e300,"2"]]}]}}`)
	l, err := extract.New(extract.Options{Active: "open", ClientVersion: "v"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		series, _ := (&round{}).decode(gjson.Parse(answer))
		ts := newTargets(l, &front{})
		for range 2 {
			result, _ := ts.take(batch{measures: series, context: series, from: at(-60), now: at(10)})
			for _, o := range result.Observations {
				if o.At.After(at(10)) || o.At.Before(at(-60)) {
					t.Fatalf("an observation at %v", o.At)
				}
			}
		}
	})
}
