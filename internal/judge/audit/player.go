package audit

import "time"

// Play puts a new process of the client through the task, and is done by end. An error leaves the trials so far.
func (t Task) Play(subject Subject, end time.Duration) ([]Trial, error) {
	p := &player{Task: t, subject: subject, end: end}
	if (t.suits == nil || t.suits(subject.Traits())) && subject.Now()+t.needs < end && p.restart() {
		p.end = min(end, subject.Now()+t.limit) // a slow start does not count against it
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
	if p.err != nil || p.subject.Now() >= p.end {
		return false
	}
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
func (p *player) lose() bool { return p.loseAfter(Answer{Hold: moment}) }

// loseAfter tries a clean close on a client that stays away after a reset, so that this one bug does not hide the rest.
func (p *player) loseAfter(stream Answer) bool {
	if p.step(stream, 2*p.patience) {
		return true
	}
	if p.Situation == FirstDelay || p.last.Partial || p.last.Doubled || !p.restart() {
		return false
	}
	stream.End, stream.CloseCode = Close, GoingAway
	return p.step(stream, p.patience)
}

// refuse gives at most so many attempts the answer, and no more once a time has passed. It counts those that were followed by another.
func (p *player) refuse(a Answer, most int, during, wait time.Duration) (survived int) {
	for until := p.subject.Now() + during; survived < most && p.subject.Now() < until && p.step(a, wait); {
		survived++
	}
	return survived
}
