package audit

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func pick(r *rand.Rand, words string) string {
	choices := strings.Fields(words)
	return choices[r.IntN(len(choices))]
}

// randomProfile returns settings, and those of them that show in a client's behaviour. Its times fit a
// default audit unless slow is set.
func randomProfile(seed uint64, slow bool) (settings, visible map[string]string) {
	r := rand.New(rand.NewPCG(seed, 18))
	between := func(low, high float64) float64 { return low + r.Float64()*(high-low) }
	base, multiplier := between(0.25, 2), between(1.4, 2.6)
	ceiling := between(max(5, base*multiplier*multiplier*1.3), 20)
	if slow {
		base, multiplier, ceiling = between(0.05, 8), between(1.1, 4), between(30, 300)
	}
	settings = map[string]string{
		"base": setting(base), "multiplier": fmt.Sprintf("%.2f", multiplier), "ceiling": setting(ceiling),
		"jitter":      pick(r, "none none full full equal 20% 50%"),
		"reset_after": pick(r, "0s 3s 5s 10s 30s"), "max_attempts": "0",
		"retry_on":    pick(r, "any none 429,502,503,504 429,500,502,503,504 503"),
		"retry_after": pick(r, "honour ignore"), "retry_hint": pick(r, "honour ignore"),
		"on_close": pick(r, "retry stop"), "on_wrong_type": pick(r, "retry stop"),
		"resume": pick(r, "true true false"), "on_expired": pick(r, "resync repeat stop"),
		"connect_timeout": setting(between(2, 40)), "read_timeout": setting(between(5, 90)),
	}
	visible = maps.Clone(settings)
	delete(visible, "max_attempts")
	switch r.IntN(8) {
	case 0:
		settings["multiplier"], visible["multiplier"] = "1", "1"
		delete(visible, "ceiling")
		delete(visible, "reset_after")
	case 1:
		settings["max_attempts"] = strconv.Itoa(5 + r.IntN(2))
		settings["base"], settings["multiplier"], settings["ceiling"] = setting(between(0.25, 0.5)), fmt.Sprintf("%.2f", between(1.6, 2)), "60s"
		visible = maps.Clone(settings)
		delete(visible, "ceiling")
	}
	if settings["retry_on"] == "none" {
		delete(visible, "retry_after")
	}
	if settings["resume"] == "false" {
		delete(visible, "on_expired")
	}
	settings["reset_from"] = "open"
	return settings, visible
}

func numberOf(text string) (float64, bool) {
	if d, err := time.ParseDuration(text); err == nil {
		return d.Seconds(), true
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil
}

// agrees allows a measured number 20%.
func agrees(key, got, want string) bool {
	a, isNumber := numberOf(got)
	b, both := numberOf(want)
	if !isNumber || !both || key == "max_attempts" {
		return got == want
	}
	return a >= 0.8*b && a <= 1.2*b
}

// nothingChangesLater is true of every profile: none has other ways later in its life.
func nothingChangesLater(t *testing.T, result *Result, profile string) {
	t.Helper()
	for _, c := range result.Checks {
		afterStream := c.Outcome == observe.Fail && strings.Contains(c.Measured, "stream of") && c.Name != "backoff-reset"
		if afterStream || c.Change == backoffLost.change || c.Change == ceilingLost.change {
			t.Errorf("%+v\n%s", c, profile)
		}
	}
}

// tryRandom fails on any value that is wrong, and counts the profiles that came back whole.
func tryRandom(t *testing.T, from, profiles uint64, slow bool, on machine) (whole int) {
	t.Helper()
	missed := map[string]int{}
	for seed := from; seed < from+profiles; seed++ {
		settings, visible := randomProfile(seed, slow)
		profile := "bare"
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			profile += " " + key + "=" + settings[key]
		}
		result := setup{machine: on, seed: seed}.audit(t, profile)
		for key, got := range result.Profile {
			// Under a blur, the nearest shape of jitter is as good as the true one.
			nearShape := key == "jitter" && on == busy && strings.HasSuffix(got, "%") && strings.HasSuffix(settings[key], "%")
			if !agrees(key, got, settings[key]) && !nearShape {
				t.Errorf("seed %d: %s is %s, want %s\n%s\n%v", seed, key, got, settings[key], profile, result.Profile)
			}
		}
		nothingChangesLater(t, result, profile)
		all := true
		for key := range visible {
			if _, learned := result.Profile[key]; !learned {
				missed[key]++
				all = false
			}
		}
		if all {
			whole++
		}
		if _, err := policy.ParseProfile("learned.yaml", result.ProfileFile()); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
	t.Logf("%d of %d came back whole; not learned: %v", whole, profiles, missed)
	return whole
}

func TestRandomProfilesComeBack(t *testing.T) {
	t.Parallel()
	if whole := tryRandom(t, 0, 200, false, idle); whole < 190 {
		t.Errorf("only %d of 200 came back whole", whole)
	}
}

func TestABusyMachineMakesNothingWrong(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	if whole := tryRandom(t, 1000, 100, false, busy); whole < 65 {
		t.Errorf("only %d of 100 came back whole", whole)
	}
}

func TestWhatDoesNotFitTheTimeIsNotGuessed(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	tryRandom(t, 2000, 100, true, idle)
}
