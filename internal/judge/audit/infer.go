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

// LeastBlur is how late an idle machine may make an attempt.
const LeastBlur = 30 * time.Millisecond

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
}

// Check is one habit that matters in a storm. One that was not learned is inconclusive.
type Check struct {
	Name     string         `json:"name"`
	Outcome  observe.Result `json:"outcome"`
	Measured string         `json:"measured"`
	// AtScale and Change are set for a failure: what it means for many such clients, and what to do.
	AtScale string `json:"at_scale,omitempty"`
	Change  string `json:"change,omitempty"`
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
		v.Checks = append(v.Checks, observe.Check{Name: c.Name, Measured: c.Measured, Outcome: c.Outcome})
	}
	return v
}

// inference is the evidence, and the result so far. Its times are in seconds.
type inference struct {
	Result
	trials   []Trial
	carrier  Carrier
	blur     float64
	runs     []run
	rows     []row
	schedule schedule
	// twoLoops is set if the client may reconnect twice over. An attempt after a refusal is then no sign of a retry.
	twoLoops bool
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
func Infer(trials []Trial, blur time.Duration) *Result {
	in := &inference{Result: Result{Profile: map[string]string{}, Notes: []Note{}}, blur: max(blur, LeastBlur).Seconds()}
	for _, t := range trials {
		if len(t.Steps) > 0 {
			in.trials, in.carrier = append(in.trials, t), t.Steps[0].Carrier
		}
	}
	// To keep a silent stream open takes no second loop.
	in.twoLoops = slices.ContainsFunc(in.trials, func(t Trial) bool { return t.Situation != Silent && t.Steps[len(t.Steps)-1].Doubled })
	in.runs = in.comparableRuns()
	in.rows = rowsOf(in.runs)
	in.schedule = learnSchedule(in.runs, in.rows, in.blur)
	if in.blur > 3*LeastBlur.Seconds() {
		in.schedule.forgetShortDelays(in.blur)
	}
	for _, judge := range []func(){
		in.reconnects, in.jitter, in.backoff, in.ceiling, in.attemptLimit, in.backoffReset, in.cleanClose, in.statuses, in.refusedPort,
		in.page, in.retryAfter, in.retryField, in.resume, in.expiredCursor, in.connectTimeout, in.readTimeout, in.oneStream,
	} {
		judge()
	}
	in.NotLearned = in.missingKeys()
	in.Outcome = observe.Pass
	for _, c := range in.Checks {
		if c.Outcome != observe.Pass && in.Outcome != observe.Fail {
			in.Outcome = c.Outcome
		}
	}
	return &in.Result
}

// comparableRuns leaves out the delays whose place in the backoff is unknown.
func (in *inference) comparableRuns() (runs []run) {
	var reused []run
	for _, t := range in.trials {
		r := runOf(t)
		if in.twoLoops && len(r.delays) > 0 {
			r = run{delays: r.delays[:1]}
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

// steps returns the finished steps of a situation that match.
func (in *inference) steps(situation Situation, match func(Step) bool) (steps []Step) {
	for _, t := range in.trials {
		for _, s := range t.Steps {
			if t.Situation == situation && !s.Partial && !s.Doubled && (s.Kind == Stream || !in.twoLoops) && match(s) {
				steps = append(steps, s)
			}
		}
	}
	return steps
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
	in.Checks = append(in.Checks, Check{name, observe.Fail, fmt.Sprintf(format, args...), why.atScale, why.change})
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
	if in.twoLoops {
		in.notLearned(name, ": its second stream hides what the first does")
		return
	}
	in.notLearned(name, ": the audit did not get that far")
}

func (in *inference) note(name, measured string) {
	in.Notes = append(in.Notes, Note{name, measured})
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
