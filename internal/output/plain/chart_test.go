package plain_test

import (
	"math"
	"testing"
	"time"

	"stormwatch/internal/output/plain"
)

func TestChartKeepsADipAndAGap(t *testing.T) {
	values := make([]float64, 200)
	for i := range values {
		values[i] = min(300, 2*float64(i))
	}
	values[185] = 1
	for i := 160; i < 170; i++ {
		values[i] = math.NaN()
	}
	got := plain.Chart{Title: "streams", Values: values, Length: time.Minute, Width: 25, Height: 4, Dips: true}.String()
	const want = `streams
300 │           ▁▃▄▆█ █ █
200 │      ▁▃▄▆██████ █ █
100 │ ▁▃▄▆███████████ █▁█
     0         30s
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if empty := (plain.Chart{}).String(); empty == "" {
		t.Error("an empty chart has no axis")
	}
}
