package audit

import (
	"slices"
	"time"
)

// The defaults, which together fit the whole script into two minutes.
const (
	DefaultTime   = 110 * time.Second
	DefaultCopies = 24
)

const (
	// moment is long enough for a client to see that its stream is open, and too short to be healthy.
	moment = 400 * time.Millisecond
	// mostRefusals ends a run of a client that retries fast.
	mostRefusals = 60
	closedFor    = 8 * time.Second
	longHint     = 9 * time.Second
	shortHint    = 200 * time.Millisecond
)

var (
	// shedStatuses mean "later". A client may take the other tried ones either way.
	shedStatuses  = []int{429, 502, 503, 504}
	triedStatuses = []int{503, 429, 502, 504, 500, 401}
	// healthyFor are the lengths of stream, in seconds, after which a backoff is seen to have reset or not.
	healthyFor = []int{0, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300}
)

// Task is a situation that is yet to be played.
type Task struct {
	Situation Situation
	play      func(*player)
	// needs is the time without which it is not worth a start.
	needs time.Duration
	// limit is the time that it may take, and patience how long a client that has not come back is waited for.
	limit, patience time.Duration
}

// Script lists the tasks of an audit that lasts for total, in the order in which its copies should take them.
// Whatever the time leaves out is not learned.
func Script(total time.Duration, copies int) []Task {
	run := Task{Situation: Refusals, play: refusals}
	long := slices.Concat(
		[]Task{{Situation: Silent, play: silentStream}, {Situation: Unanswered, play: noAnswer}},
		slices.Repeat([]Task{run}, 8))
	var healthy []Task
	for _, seconds := range healthyFor {
		if hold := time.Duration(seconds) * time.Second; hold <= total*6/10 {
			healthy = append(healthy, Task{Situation: Recovery, play: recovery(hold, false), needs: hold + 15*time.Second})
		}
	}
	busy := Task{Situation: Recovery, play: recovery(time.Duration(healthyFor[len(healthy)-1])*time.Second, true)}
	first := Task{Situation: FirstDelay, play: func(p *player) { p.lose() }}

	var tasks []Task
	share := max(total*time.Duration(copies)/DefaultCopies, 30*time.Second)
	if copies >= DefaultCopies*2/3 {
		slices.Reverse(healthy) // the longest first, or they would not fit
		// Under full jitter one look at a backoff may not tell whether it was reset. Time that is left goes to more runs.
		again := slices.Concat(healthy, healthy)
		tasks = slices.Concat([]Task{run}, long, []Task{busy}, healthy, habits(), slices.Repeat([]Task{first}, 12), again, slices.Repeat([]Task{run}, 12))
		share = total
	} else {
		tasks = slices.Concat([]Task{run}, slices.Repeat([]Task{first}, 6), habits(), long[:4], healthy, slices.Repeat([]Task{first}, 20), long[4:])
	}
	for i := range tasks {
		tasks[i].limit, tasks[i].patience = total, min(max(20*time.Second, share/6), total)
		if slices.Contains([]Situation{Refusals, Silent, Unanswered}, tasks[i].Situation) {
			tasks[i].limit = share
		}
	}
	return tasks
}

func habits() []Task {
	tasks := []Task{
		{Situation: Cursor, play: expiredCursor},
		{Situation: CleanClose, play: func(p *player) { p.step(Answer{Hold: moment, End: Close}, p.patience) }},
		{Situation: ClosedPort, play: func(p *player) { p.step(Answer{Hold: moment, PortClosed: closedFor}, 2*p.patience) }},
		{Situation: ResetsInRow, play: resetsInRow},
		{Situation: RetryField, play: hinted(shortHint, 6)},
	}
	for _, status := range triedStatuses {
		tasks = append(tasks, Task{Situation: OneStatus, play: refusedOnce(Answer{Kind: Status, Status: status})})
	}
	for _, status := range []int{503, 429} {
		for _, asDate := range []bool{false, true} {
			tasks = append(tasks, Task{Situation: RetryAfter, play: retryAfter(status, asDate)})
		}
	}
	tasks = append(tasks, Task{Situation: HTMLPage, play: refusedOnce(Answer{Kind: Page})})
	hints := []Task{{Situation: RetryField, play: hinted(longHint, 1)}, {Situation: RetryField, play: hinted(shortHint, 1)}}
	return append(tasks, slices.Repeat(hints, 4)...)
}

// Play puts a new process of the client through the task, and is done by end. An error leaves the trials so far.
func (t Task) Play(subject Subject, end time.Duration) ([]Trial, error) {
	p := &player{Task: t, subject: subject, end: min(end, subject.Now()+t.limit)}
	if subject.Now()+t.needs < end && p.restart() {
		t.play(p)
	}
	return p.trials, p.err
}

// player keeps the record of a task.
type player struct {
	Task
	subject Subject
	end     time.Duration
	trials  []Trial
	last    Step
	err     error
}

func (p *player) restart() bool {
	var fresh bool
	if fresh, p.err = p.subject.Start(); p.err != nil || !p.subject.Await(p.end).Came {
		return false
	}
	p.trials = append(p.trials, Trial{Situation: p.Situation, Fresh: fresh})
	return true
}

// step answers the waiting attempt, and reports whether another came within wait.
func (p *player) step(a Answer, wait time.Duration) bool {
	trial := &p.trials[len(p.trials)-1]
	if !trial.Fresh && len(trial.Steps) == 0 {
		a.Hold = max(a.Hold, 6*time.Second) // the nearest to a restart: it resets most backoffs
	}
	step := Step{Answer: a}
	if step.Reaction, p.err = p.subject.Answer(a, p.end); p.err != nil {
		return false
	}
	goesOn := !step.Partial && !step.Doubled
	if goesOn {
		step.Next = p.subject.Await(min(step.Ended+wait, p.end))
	}
	trial.Steps, p.last = append(trial.Steps, step), step
	return goesOn && step.Next.Came
}

// lose gives a stream and resets it. Most tasks begin so: some clients retry only once they have had a stream.
func (p *player) lose() bool { return p.step(Answer{Hold: moment}, 2*p.patience) }

// hangUps refuses at most so many attempts, and no more once a time has passed. It counts those that were followed by another.
func (p *player) hangUps(most int, during, wait time.Duration) (survived int) {
	for until := p.subject.Now() + during; survived < most && p.subject.Now() < until && p.step(Answer{Kind: HangUp}, wait); {
		survived++
	}
	return survived
}

func refusals(p *player) {
	if p.lose() {
		p.hangUps(mostRefusals, p.limit, p.limit)
	}
}

func resetsInRow(p *player) {
	until := p.subject.Now() + p.patience
	for n := 0; n < 6 && p.subject.Now() < until; n++ {
		if !p.step(Answer{Hold: 3 * moment}, p.patience) {
			return
		}
	}
	p.step(Answer{Hold: 5 * time.Second}, 0) // time for a stray timer to open a second stream
}

func refusedOnce(a Answer) func(*player) {
	return func(p *player) {
		if p.lose() && p.last.Carrier != TCP {
			p.step(a, p.patience+2*p.last.delay())
		}
	}
}

func retryAfter(status int, asDate bool) func(*player) {
	return func(p *player) {
		if p.lose() && p.last.Carrier != TCP {
			asked := max(8*time.Second, 3*p.last.delay().Round(time.Second))
			p.step(Answer{Kind: Status, Status: status, RetryAfter: asked, AsDate: asDate}, max(p.patience, 2*asked))
		}
	}
}

func hinted(hint time.Duration, streams int) func(*player) {
	return func(p *player) {
		until := p.subject.Now() + p.patience
		for n := 0; n < streams && p.subject.Now() < until; n++ {
			if !p.step(Answer{Hold: moment, Hint: hint}, p.patience) || p.last.Carrier != SSE {
				return
			}
		}
	}
}

// recovery lets the backoff grow, gives a stream, and then looks where the backoff stands.
func recovery(hold time.Duration, busy bool) func(*player) {
	const growFor, most = 7 * time.Second, 6
	return func(p *player) {
		if !p.trials[0].Fresh || !p.lose() {
			return
		}
		if survived := p.hangUps(most, growFor, p.patience); !p.last.Next.Came {
			// It has a limit on attempts, so stay below that.
			if survived < 2 || p.err != nil || !p.restart() || !p.lose() || p.hangUps(survived-1, growFor, p.patience) == 0 || !p.last.Next.Came {
				return
			}
		}
		if p.step(Answer{Hold: hold + moment, Busy: busy}, p.patience) {
			p.hangUps(most, 2*growFor-p.last.delay(), p.patience/2)
		}
	}
}

func expiredCursor(p *player) {
	if !p.step(Answer{Hold: 2 * time.Second}, 2*p.patience) || !p.step(Answer{Hold: moment}, p.patience) {
		return
	}
	for n := 0; n < 2 && p.last.Next.WithCursor; n++ {
		p.step(Answer{Kind: Status, Status: 410}, p.patience+4*p.last.delay())
	}
}

func noAnswer(p *player) {
	if p.lose() && p.step(Answer{Kind: NoAnswer}, p.patience) {
		p.step(Answer{Hold: 5 * moment}, 0)
	}
}

func silentStream(p *player) {
	if p.step(Answer{Hold: 3 * moment, End: Silence}, p.patience) {
		p.step(Answer{Hold: 5 * moment}, 0)
	}
}
