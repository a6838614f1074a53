package audit

import (
	"math"

	"stormwatch/model"
)

func (in *inference) resume() {
	const name = "resume"
	// Any stream with a cursor is evidence, if another stream followed it.
	var offered, resumed, streams int
	for _, t := range in.trials {
		for n, s := range t.Steps {
			if s.Kind != Stream || s.Partial || !s.Next.Came {
				continue
			}
			streams++
			// A protocol may present its cursor only inside the next stream.
			inNext := n+1 < len(t.Steps) && t.Steps[n+1].Kind == Stream && !t.Steps[n+1].Partial
			if s.GaveCursor && (inNext || in.traits.Carrier == SSE) {
				if offered++; s.Next.WithCursor || (inNext && t.Steps[n+1].Resumed) {
					resumed++
				}
			}
		}
	}
	switch {
	case streams == 0:
		in.unseen(name)
	case offered == 0:
		in.note(name, "the server's streams had no cursor to resume from")
	case resumed > offered/2:
		in.Profile["resume"] = "true"
		in.pass(name, "presented its cursor after %d of %s", resumed, model.CountOf(offered, "stream"))
	default:
		if resumed == 0 {
			in.Profile["resume"] = "false"
		}
		in.fail(name, noResume, "presented its cursor after %d of %s", resumed, model.CountOf(offered, "stream"))
	}
}

func (in *inference) expiredCursor() {
	const name = "expired-cursor"
	steps := in.steps(Cursor, func(s Step) bool { return s.Status == 410 })
	if len(steps) == 0 {
		if len(in.steps(FirstDelay, func(s Step) bool { return s.Next.WithCursor })) > 0 {
			in.unseen(name)
		}
		return
	}
	switch last := steps[len(steps)-1]; {
	case last.Next.Came && !last.Next.WithCursor:
		in.Profile["on_expired"] = "resync"
		in.pass(name, "after 410, asked again without it")
	case last.Next.WithCursor && len(steps) < 2 && in.twoLoops:
		in.unseen(name)
	case last.Next.WithCursor, steps[0].Next.WithCursor && !in.twoLoops:
		in.Profile["on_expired"] = "repeat"
		in.fail(name, stuckOnCursor, "after 410, presented the same cursor again")
	case in.returned(last, 2) == no:
		in.Profile["on_expired"] = "stop"
		in.fail(name, stuckOnCursor, "stops on 410: %s", howItStopped(last))
	default:
		in.undecided(name, steps)
	}
}

func (in *inference) connectTimeout() {
	in.timeout("connect-timeout", "connect_timeout", Unanswered, func(s Step) bool { return s.Kind == NoAnswer })
}

func (in *inference) readTimeout() {
	in.timeout("read-timeout", "read_timeout", Silent, func(s Step) bool { return s.End == Silence })
}

func (in *inference) timeout(name, key string, situation Situation, match func(Step) bool) {
	for _, t := range in.trials {
		for n, s := range t.Steps {
			// After a loss, an attempt beside the unanswered one may be that of a second loop.
			if t.Situation != situation || !match(s) || s.Quiet == 0 || (n > 0 && in.twoLoops && s.Left && s.delay() == 0) {
				continue
			}
			quiet, firm := in.untilItLeft(s, n)
			// The client's own timer may have begun a little before we saw its attempt.
			timeout := roundest(quiet, quiet-min(in.blur+quiet/100, quiet/8), quiet+min(in.blur+quiet/100, quiet/8))
			switch promise, limit := in.promised(s); {
			case !s.Left && quiet > limit:
				in.fail(name, staysOnDeadLink, "still waiting after %s of silence, though %s", atLeast(quiet), promise)
			case s.Left && firm && quiet > limit && s.Heartbeat.Every > 0:
				in.Profile[key] = setting(timeout)
				in.fail(name, staysOnDeadLink, "%s, though %s", words(timeout), promise)
			case !s.Left && promise != "":
				in.notLearned(name, ", over %s: %s, so it takes %s to tell", atLeast(quiet), promise, words(math.Ceil(limit)))
			case !s.Left:
				in.notLearned(name, ", over %s", atLeast(quiet))
			case !firm:
				in.pass(name, "asks again within %s; how much of that is its delay was not learned", words(s.Quiet.Seconds()))
			case !s.Partial && !s.Doubled && in.returned(s, 1) == no:
				in.Profile[key] = setting(timeout)
				in.fail(name, neverReturns, "%s, and then it stops: %s", words(timeout), howItStopped(s))
			default:
				in.Profile[key] = setting(timeout)
				in.pass(name, "%s", words(timeout))
			}
			return
		}
	}
	in.unseen(name)
}

// promised says what the handshake declared about heartbeats, and the seconds of silence by which the client must have left.
func (in *inference) promised(s Step) (promise string, limit float64) {
	const margin = 10 // libraries look at their clocks only now and then
	switch beat := s.Heartbeat; {
	case !beat.Declared:
		return "", math.Inf(1)
	case beat.Every == 0:
		return "its handshake switches heartbeats off", steadyEnough.Seconds()
	default:
		return "its handshake declares a heartbeat every " + words(beat.Every.Seconds()), beat.DeadAfter.Seconds() + margin + in.blur
	}
}

// untilItLeft returns how long a client bore with silence. One that leaves the old connection open shows
// it only by its next attempt, which is a delay later.
func (in *inference) untilItLeft(s Step, retry int) (seconds float64, firm bool) {
	seconds = s.Quiet.Seconds()
	if !s.Next.Came || s.delay() > 0 {
		return seconds, true
	}
	if retry >= len(in.rows) {
		return seconds, false
	}
	delays := in.rows[retry]
	seconds -= (delays.least() + delays.most()) / 2
	return seconds, seconds > 0 && delays.most()-delays.least() < seconds/4
}

// doubled counts the trials in which the client held two streams.
func (in *inference) doubled() int {
	return count(in.trials, func(t Trial) bool { return t.Steps[len(t.Steps)-1].Doubled })
}

func (in *inference) oneStream() {
	const name = "one-stream"
	const enough = 3
	var reconnects, doubledAfterLoss, losses int
	for _, t := range in.trials {
		for n, s := range t.Steps {
			if n == 0 || s.Kind != Stream || (s.Partial && !s.Doubled) {
				continue
			}
			reconnects++
			if t.Steps[n-1].Kind == Stream && t.Steps[n-1].End == Reset {
				if losses++; s.Doubled {
					doubledAfterLoss++
				}
			}
		}
	}
	switch doubled := in.doubled(); {
	case doubled > 0:
		if doubledAfterLoss == losses && losses >= enough {
			in.Profile["duplicate"] = "100%"
		}
		in.fail(name, duplicates, "held two streams at once in %d of %s", doubled, model.CountOf(len(in.trials), "trial"))
	case reconnects >= enough:
		in.pass(name, "never held two, over %s", model.CountOf(reconnects, "new stream"))
	default:
		in.notLearned(name, ": too few streams")
	}
}
