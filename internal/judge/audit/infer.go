package audit

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/model/observe"
)

const (
	// LeastBlur is how late an idle machine may make an attempt.
	LeastBlur = 30 * time.Millisecond
	// BusyFrom is the lateness above which short delays cannot be measured.
	BusyFrom = 3 * LeastBlur
)

// Result is what an audit learned.
type Result struct {
	Outcome observe.Result `json:"outcome"`
	// Profile has keys and values as policy.Profile.Set takes them, and leaves out what was not learned.
	Profile map[string]string `json:"profile"`
	// NotLearned lists the keys that apply to this client, and that Profile lacks.
	NotLearned []string `json:"not_learned"`
	Checks     []Check  `json:"checks"`
	// Notes are habits that are neither right nor wrong.
	Notes []Note `json:"notes"`
	// Reactions say what the client did after each close code and each refusal.
	Reactions []Habit `json:"reactions"`
}

// Habit is what a client does after one kind of answer.
type Habit struct {
	To      string `json:"to"`
	Retried bool   `json:"retried"`
	// Delay is 0 if it did not retry.
	Delay float64 `json:"delay_seconds"`
}

// Check is one habit that matters in a storm. One that was not learned is inconclusive.
type Check struct {
	Name     string         `json:"name"`
	Outcome  observe.Result `json:"outcome"`
	Measured string         `json:"measured"`
	// AtScale and Change are set for a failure: what it means for many such clients, and what to do.
	AtScale string `json:"at_scale,omitempty"`
	Change  string `json:"change,omitempty"`
	// Waived is set if the user accepts that it did not pass.
	Waived bool `json:"waived,omitempty"`
}

// Note is a habit that is reported and not judged.
type Note struct {
	Name     string `json:"name"`
	Measured string `json:"measured"`
}

// Verdict returns the result as a drill's.
func (r *Result) Verdict() *observe.Verdict {
	v := &observe.Verdict{Outcome: r.Outcome}
	for _, c := range r.Checks {
		if c.Waived {
			c.Measured, c.Outcome = fmt.Sprintf("waived (%s): %s", c.Outcome, c.Measured), observe.Pass
		}
		v.Checks = append(v.Checks, observe.Check{Name: c.Name, Measured: c.Measured, Outcome: c.Outcome})
	}
	return v
}

// inference is the evidence, and the result so far. Its times are in seconds.
type inference struct {
	Result
	trials   []Trial
	traits   Traits
	blur     float64
	runs     []run
	rows     []row
	later    []laterRun
	schedule schedule
	// twoLoops is set if the client may reconnect twice over. An attempt after a refusal is then no sign of a retry.
	twoLoops bool
	// flat is set if the delay does not grow.
	flat bool
	// resetsAtOnce is whether a short stream resets the backoff.
	resetsAtOnce finding
}

// finding is the answer to a question of yes or no.
type finding uint8

const (
	unknown finding = iota
	yes
	no
)

// Infer judges the trials of one client. blur is how late the machine may have made an attempt.
func Infer(trials []Trial, traits Traits, blur time.Duration) *Result {
	in := &inference{traits: traits, Result: Result{Profile: map[string]string{}, Notes: []Note{}, Reactions: []Habit{}}, blur: max(blur, LeastBlur).Seconds()}
	for _, t := range trials {
		if len(t.Steps) > 0 {
			in.trials = append(in.trials, t)
		}
	}
	// To keep a silent stream open takes no second loop.
	in.twoLoops = slices.ContainsFunc(in.trials, func(t Trial) bool { return t.Situation != Silent && t.Steps[len(t.Steps)-1].Doubled })
	in.runs = in.comparableRuns()
	in.rows = rowsOf(in.runs)
	in.later = in.laterRuns()
	sound := min(len(in.rows), mostRefusals+1)
	if fall, found := collapse(in.rows, in.blur); found {
		sound = min(sound, fall.at)
	}
	in.schedule = learnSchedule(upTo(in.runs, sound), in.rows[:sound], in.blur)
	if in.isBusy() {
		in.schedule.forgetShortDelays(in.blur)
	}
	for _, c := range checks {
		c.judge(in)
	}
	in.page()
	in.retryField()
	in.NotLearned = in.missingKeys()
	in.Narrow(nil, nil)
	return &in.Result
}

func (in *inference) isBusy() bool { return in.blur > BusyFrom.Seconds() }

// comparableRuns leaves out the delays whose place in the backoff is unknown.
func (in *inference) comparableRuns() (runs []run) {
	var reused []run
	for _, t := range in.trials {
		r := runOf(t)
		if in.twoLoops && len(r.delays) > 0 {
			r = run{delays: r.delays[:1], closed: r.closed}
		}
		if t.Fresh {
			runs = append(runs, r)
		} else {
			reused = append(reused, r)
		}
	}
	// A process that was not restarted counts only if it comes back about as fast as it did at first.
	fresh, again := rowsOf(runs), rowsOf(reused)
	if len(fresh) > 0 && len(again) > 0 && again[0].quantile(0.5) <= 1.6*fresh[min(1, len(fresh)-1)].most()+in.blur &&
		again[0].most() <= 3*max(again[0].quantile(0.5), fresh[0].most()) && !in.stuckAtLastDelay(fresh, again[0]) {
		runs = append(runs, reused...)
	}
	return runs
}

// stuckAtLastDelay reports whether first delays look like the end of the fresh run, which grew.
func (in *inference) stuckAtLastDelay(fresh []row, again row) bool {
	return again.least() > 2*fresh[0].most()+in.blur || (again.tight(in.blur) && !near(again.least(), fresh[0].least(), 2*in.blur))
}

func anyStep(Step) bool { return true }

// steps returns the finished steps of a situation that match.
func (in *inference) steps(situation Situation, match func(Step) bool) []Step {
	return slices.Concat(in.series(situation, match)...)
}

// series returns, for each trial of a situation, its finished steps that match.
func (in *inference) series(situation Situation, match func(Step) bool) (series [][]Step) {
	for _, t := range in.trials {
		steps := slices.DeleteFunc(slices.Clone(t.Steps), func(s Step) bool { return s.Partial || s.Doubled || !match(s) })
		if t.Situation == situation && len(steps) > 0 {
			series = append(series, steps)
		}
	}
	return series
}

// usualUpTo returns the longest that the client should wait, of its own accord, before retry n.
func (in *inference) usualUpTo(n int) float64 {
	switch {
	case len(in.rows) == 0:
		return math.Inf(1)
	case n < len(in.rows) && len(in.rows[n].delays) >= 5:
		return longest(in.rows[:n+1]) * (1 + 2/float64(len(in.rows[n].delays)))
	}
	return 3 * longest(in.rows[:min(n+1, len(in.rows))])
}

// returned says whether the client came back after a step, which was at most its nth retry.
func (in *inference) returned(s Step, n int) finding {
	const leastSilence = 10
	switch {
	case s.Next.Came:
		return yes
	case s.Next.Exited, s.delay().Seconds() >= max(leastSilence, 1.5*in.usualUpTo(n)+1):
		return no
	}
	return unknown
}

func (in *inference) pass(name, format string, args ...any) {
	in.Checks = append(in.Checks, Check{Name: name, Outcome: observe.Pass, Measured: fmt.Sprintf(format, args...)})
}

func (in *inference) fail(name string, why advice, format string, args ...any) {
	in.Checks = append(in.Checks, Check{Name: name, Outcome: observe.Fail, Measured: fmt.Sprintf(format, args...), AtScale: why.atScale, Change: why.change})
}

// notLearned takes what follows those words, from its comma or colon on.
func (in *inference) notLearned(name, format string, args ...any) {
	in.Checks = append(in.Checks, Check{Name: name, Outcome: observe.Inconclusive, Measured: "not learned" + fmt.Sprintf(format, args...)})
}

// undecided is for a situation whose last step, if any, was not waited for long enough.
func (in *inference) undecided(name string, steps []Step) {
	if len(steps) == 0 {
		in.unseen(name)
		return
	}
	in.notLearned(name, ", over %s", atLeast(steps[len(steps)-1].delay().Seconds()))
}

// unseen is for a check that has no evidence at all.
func (in *inference) unseen(name string) {
	if in.Profile["stop_on_reset"] == "100%" {
		in.notLearned(name, ": the client does not reconnect after a reset")
		return
	}
	in.notLearned(name, ": the audit did not get that far")
}

func (in *inference) note(name, measured string) {
	in.Notes = append(in.Notes, Note{name, measured})
}

// reacted records the answer to a question of whether the client came back, if there is one.
func (in *inference) reacted(to string, found finding, s Step) {
	switch found {
	case yes:
		in.Reactions = append(in.Reactions, Habit{To: to, Retried: true, Delay: duration(s.delay().Seconds()).Seconds()})
	case no:
		in.Reactions = append(in.Reactions, Habit{To: to})
	case unknown:
	}
}

// howItStopped says what was seen of a client that did not come back.
func howItStopped(s Step) string {
	if s.Next.Exited {
		return "the process exited"
	}
	return "no attempt in " + atLeast(s.delay().Seconds())
}

// words writes a time for people, to three digits.
func words(seconds float64) string {
	if seconds < 0.9995 {
		return fmt.Sprintf("%.0f ms", seconds*1000)
	}
	if seconds >= 100 {
		return fmt.Sprintf("%.0f s", seconds)
	}
	return strconv.FormatFloat(seconds, 'g', 3, 64) + " s"
}

// atLeast writes a bound, which must not be rounded up.
func atLeast(seconds float64) string { return fmt.Sprintf("%.0f s", math.Floor(seconds+0.001)) }

// setting writes a time for a profile.
func setting(seconds float64) string {
	if seconds >= 60 {
		return strconv.FormatFloat(duration(seconds).Seconds(), 'f', -1, 64) + "s"
	}
	return duration(seconds).String()
}

func listed[T any](items []T, word func(T) string, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = word(item)
	}
	return strings.Join(texts, separator)
}

func count[T any](items []T, match func(T) bool) int {
	return len(items) - len(slices.DeleteFunc(slices.Clone(items), match))
}
