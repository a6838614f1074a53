package plain

import (
	"strings"
	"testing"
	"time"
)

func TestASecondSeriesIsDrawnAsDotsOnTheSameScale(t *testing.T) {
	chart := Chart{Values: []float64{10, 10}, Over: []float64{0, 20}, Length: time.Minute, Width: 16, Height: 2, ASCII: true}
	if want := "\n20 |      o o o\n10 |o#o#o#######\n"; !strings.HasPrefix(chart.String(), want) {
		t.Errorf("got%s\nwant%s", chart, want)
	}
}
