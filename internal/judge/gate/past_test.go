package gate

import (
	"testing"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestNothingPassesWhileThePastIsBeingRead(t *testing.T) {
	for past, want := range map[view.Past]observe.Result{"": observe.Pass, view.PastReading: observe.Inconclusive} {
		s := &view.Snapshot{
			State: view.StateSteady, Past: past, History: view.History{{}}, Sources: []view.Source{{Name: "prom", Up: true}},
			Streams: view.Streams{Active: new(int64(150)), Expected: new(int64(150)), Missing: &view.Range{}},
		}
		for name, r := range map[string]Ruling{
			"--min-streams": Condition{StreamsOnly: true, MinStreams: 100}.counts(s),
			"the baseline":  Condition{StreamsOnly: true, Recovered: 0.95}.Baseline(s, 0),
		} {
			if r.Result != want {
				t.Errorf("%s with the past %q: %+v", name, past, r)
			}
		}
	}
}
