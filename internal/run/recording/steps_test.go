package recording

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

// drillOf observes each of so many steps begin and end.
func drillOf(count int) (all []observe.Observation) {
	steps := make([]observe.Step, count)
	for i := range steps {
		steps[i] = observe.Step{Name: fmt.Sprint("publish ", i), State: observe.StepPending}
	}
	for i := range steps {
		for _, state := range []observe.StepState{observe.StepRunning, observe.StepDone} {
			steps[i].State = state
			all = append(all, observe.Observation{At: sim.Start, Drill: &observe.Drill{Name: "long", Steps: slices.Clone(steps)}})
		}
	}
	return all
}

func pack(all []observe.Observation) []byte {
	var p packer
	start := p.member(plainHeader)
	for _, o := range all {
		p.observation(o)
	}
	return append(start, p.member(trailer{End: true})...)
}

func TestADrillsRecordingIsLinearInItsSteps(t *testing.T) {
	short, long := pack(drillOf(50)), pack(drillOf(200))
	if ratio := float64(len(gunzip(t, long))) / float64(len(gunzip(t, short))); ratio > 4.2 {
		t.Errorf("four times the steps take %.1f times the text", ratio)
	}
	if got, _, err := read(bytes.NewReader(long)); err != nil || !reflect.DeepEqual(got, drillOf(200)) {
		t.Errorf("the steps do not read back: %v", err)
	}
	for _, before := range []string{"", `{"at":"2026-01-05T14:00:00Z","drill":{"steps":[{}]}}` + "\n"} {
		if _, _, err := read(strings.NewReader(headerLine + before + `{"at":"2026-01-05T14:00:00Z","steps":{"1":{}}}` + "\n")); err == nil {
			t.Error("a change to a step that is not listed was read")
		}
	}
}

func BenchmarkDrillSteps(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			all, size := drillOf(count), 0
			for b.Loop() {
				size = len(pack(all))
			}
			b.ReportMetric(float64(size)/float64(count), "bytes/step")
		})
	}
}
