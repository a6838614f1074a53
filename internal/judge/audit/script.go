package audit

import (
	"slices"
	"time"
)

// The defaults, which together fit the whole script into two minutes.
const (
	DefaultTime   = 110 * time.Second
	DefaultCopies = 32
)

const (
	// sideBySide is the number of copies from which the long tasks can all run from the start.
	sideBySide = 24
	// outage is how long a run of refusals lasts, unless it is one of those that take the whole audit.
	outage = 65 * time.Second
)

// healthyFor are the lengths of stream, in seconds, after which a backoff is seen to have reset or not.
var healthyFor = []int{0, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300}

// Task is a situation that is yet to be played.
type Task struct {
	Situation Situation
	play      func(*player)
	// suits, if set, says whether the task makes sense for a client.
	suits func(Traits) bool
	// needs is the time without which it is not worth a start.
	needs time.Duration
	// limit is the time that it may take, and patience how long a client that has not come back is waited for.
	limit, patience time.Duration
}

// Script lists the tasks of an audit that lasts for total, in the order in which its copies should take them.
// Whatever the time leaves out is not learned. If only names checks, the tasks that they do not need are left out.
func Script(total time.Duration, copies int, only []string) []Task {
	var (
		first    = Task{Situation: FirstDelay, play: func(p *player) { p.lose() }}
		run      = Task{Situation: Refusals, play: refusals(mostRefusals)}
		longRun  = Task{Situation: Refusals, play: refusals(longestRun)}
		shedRun  = Task{Situation: StatusRun, play: statusRun, suits: overHTTP, limit: outage}
		timeouts = []Task{{Situation: Silent, play: silentStream}, {Situation: Unanswered, play: noAnswer}}
		steady   = []Task{{Situation: Steady, play: steadyStream(true)}, {Situation: Steady, play: steadyStream(false)}}
		late     = lateRuns(total)
		healthy  = recoveries(total)
		busy     = Task{Situation: Recovery, play: recovery(time.Duration(healthyFor[len(healthy)-1])*time.Second, true)}
		repeat   = func(task Task, times int) []Task { return slices.Repeat([]Task{task}, times) }
	)
	tasks, share := []Task{run}, total
	if copies >= sideBySide {
		slices.Reverse(healthy) // the longest first, or they would not fit
		// Under full jitter one look at a backoff may not tell whether it was reset. Time that is left goes to more runs.
		// A slow client or machine may never start them all, so the most telling of each kind come first.
		tasks = slices.Concat(tasks, steady[:1], timeouts, late[:1], mainHabits(), steady[1:], repeat(longRun, 3), repeat(run, 5), []Task{busy}, healthy[:1],
			late[1:], []Task{shedRun}, healthy[1:], otherHabits(), []Task{shedRun}, repeat(first, 12), healthy, healthy, repeat(run, 12))
	} else {
		share = max(total*time.Duration(copies)/sideBySide, min(total, 30*time.Second))
		steady[0].limit = max(share, DefaultTime)
		tasks = slices.Concat(tasks, late[:1], repeat(first, 6), mainHabits(), otherHabits(), timeouts, repeat(run, 2), steady[:1], healthy, late[1:], []Task{shedRun},
			repeat(first, 20), repeat(longRun, 2), repeat(run, 4))
	}
	if tasks = slices.DeleteFunc(tasks, func(t Task) bool { return !needed(t.Situation, only) }); !needed(Refusals, only) {
		tasks = slices.Insert(tasks, 0, first) // every check must know how long the client usually stays away
		share = total
	}
	for i, t := range tasks {
		tasks[i].patience = min(max(20*time.Second, share/6), total)
		switch {
		case t.limit > 0:
		case slices.Contains([]Situation{Refusals, Silent, Unanswered}, t.Situation):
			tasks[i].limit = share
		default:
			tasks[i].limit = total
		}
	}
	return tasks
}

// lateRuns are runs of refusals after streams of several lengths. In production, a client has had its stream for hours.
func lateRuns(total time.Duration) (tasks []Task) {
	for _, seconds := range []int{12, 32, 6, 12, 130, 610} {
		if hold := time.Duration(seconds) * time.Second; hold <= max(total*4/10, 6*time.Second) {
			tasks = append(tasks, Task{Situation: LateRefusals, play: lateRefusals(hold), limit: hold + max(outage, total/3)})
		}
	}
	return tasks
}

func recoveries(total time.Duration) (tasks []Task) {
	for _, seconds := range healthyFor {
		if hold := time.Duration(seconds) * time.Second; hold <= total*6/10 {
			tasks = append(tasks, Task{Situation: Recovery, play: recovery(hold, false), needs: hold + 15*time.Second})
		}
	}
	return tasks
}

func overHTTP(t Traits) bool { return t.Carrier != TCP }
func overSSE(t Traits) bool  { return t.Carrier == SSE }

func withStatuses(statuses ...int) (tasks []Task) {
	for _, status := range statuses {
		tasks = append(tasks, Task{Situation: OneStatus, play: refusedTwice(Answer{Kind: Status, Status: status}), suits: overHTTP})
	}
	return tasks
}

func withCloseCodes(codes ...int) (tasks []Task) {
	for _, code := range codes {
		suits := func(t Traits) bool { return slices.Contains(closeCodesOf(t.Carrier), code) }
		tasks = append(tasks, Task{Situation: CleanClose, play: closedWith(code), suits: suits})
	}
	return tasks
}

var lostSession = Task{Situation: Subscriptions, play: subscriptions, suits: func(t Traits) bool { return t.Carrier != SSE }}

// mainHabits are the short tasks that most often find a client that never comes back.
func mainHabits() []Task {
	return slices.Concat(withStatuses(triedStatuses[:2]...), withCloseCodes(closeCodes[:2]...), []Task{
		lostSession,
		{Situation: BusyServer, play: refusedTwice(Answer{Kind: InBand}), suits: func(t Traits) bool { return t.CanSayBusy }},
		{Situation: ResetsInRow, play: resetsInRow},
	})
}

func otherHabits() []Task {
	tasks := slices.Concat([]Task{
		{Situation: Cursor, play: expiredCursor},
		{Situation: ClosedPort, play: func(p *player) { p.step(Answer{Hold: moment, PortClosed: closedFor}, 2*p.patience) }},
	}, withCloseCodes(closeCodes[2:]...), withStatuses(triedStatuses[2:]...))
	for _, status := range []int{503, 429} {
		for _, asDate := range []bool{false, true} {
			tasks = append(tasks, Task{Situation: RetryAfter, play: retryAfter(status, asDate), suits: overHTTP})
		}
	}
	hint := func(hint time.Duration, streams int) Task {
		return Task{Situation: RetryField, play: hinted(hint, streams), suits: overSSE}
	}
	tasks = append(tasks, Task{Situation: HTMLPage, play: refusedTwice(Answer{Kind: Page}), suits: overHTTP}, lostSession, hint(shortHint, 6))
	return append(tasks, slices.Repeat([]Task{hint(longHint, 1), hint(shortHint, 1)}, 4)...)
}
