package policy

import (
	"slices"
	"strings"
	"testing"

	"stormwatch/model/observe"
)

func TestAKeyIsNotLearnedUntilItIsSet(t *testing.T) {
	p, err := ParseProfile("sdk.yaml", []byte("ceiling: 9s\nNot-Learned: [Read-Timeout, ceiling, retry_on]\nprofile: bare\n"))
	if err != nil || !slices.Equal(p.NotLearned, []string{"read_timeout", "retry_on"}) {
		t.Fatal(p.NotLearned, err)
	}
	changed := p
	if err := changed.Set("read-timeout", "5s"); err != nil || !slices.Equal(changed.NotLearned, []string{"retry_on"}) || p.NotLearned[0] != "read_timeout" {
		t.Error(changed.NotLearned, p.NotLearned, err)
	}
	if _, err := ParseProfile("sdk.yaml", []byte("not_learned: [celing]")); err == nil || !strings.Contains(err.Error(), "ceiling") {
		t.Error(err)
	}
	if p, err := ParseProfile("sdk.yaml", []byte("not_learned: []")); err != nil || len(p.NotLearned) > 0 {
		t.Error(p.NotLearned, err)
	}
}

func TestAClientThatStopsOnAResetMayStillRetryACleanClose(t *testing.T) {
	p, err := ParseProfile("sdk.yaml", []byte("stop_on_reset: 100%"))
	if err != nil {
		t.Fatal(err)
	}
	for outcome, want := range map[observe.Outcome]Step{observe.Reset: GiveUp, observe.Silent: GiveUp, observe.Closed: Attempt} {
		rng := NewRNG(1, 0)
		state := NewState(&rng, false)
		if got := p.Next(&state, Event{Kind: Ended, Outcome: outcome}, 0, &rng).Step; got != want {
			t.Errorf("%s: step %d, want %d", outcome, got, want)
		}
	}
}
