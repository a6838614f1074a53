package audit

import (
	"slices"
	"strconv"
	"strings"
)

func anyStep(Step) bool { return true }

func (in *inference) cleanClose() {
	const name = "clean-close"
	steps := in.steps(CleanClose, anyStep)
	switch {
	case len(steps) == 0 || in.returned(steps[0], 0) == unknown:
		in.undecided(name, steps)
	case steps[0].Next.Came:
		in.Profile["on_close"] = "retry"
		in.pass(name, "came back after %s", words(steps[0].delay().Seconds()))
	default:
		in.Profile["on_close"] = "stop"
		in.fail(name, stopsOnClose, "stops: %s", howItStopped(steps[0]))
	}
}

// afterStatus says whether the client retries a status.
func (in *inference) afterStatus(status int) finding {
	steps := in.steps(OneStatus, func(s Step) bool { return s.Status == status })
	if len(steps) == 0 {
		return unknown
	}
	return in.returned(steps[0], 1)
}

func (in *inference) statuses() {
	const name = "statuses"
	if in.carrier == TCP {
		return
	}
	by := map[finding][]int{}
	for _, status := range slices.Sorted(slices.Values(triedStatuses)) {
		found := in.afterStatus(status)
		by[found] = append(by[found], status)
	}
	var seen []string
	for _, part := range []struct {
		finding
		verb string
	}{{yes, "retries "}, {no, "stops on "}, {unknown, "not learned for "}} {
		if statuses := by[part.finding]; len(statuses) > 0 {
			seen = append(seen, part.verb+listed(statuses, strconv.Itoa, ", "))
		}
	}
	switch {
	case len(by[unknown]) > 0:
	case len(by[no]) == 0:
		in.Profile["retry_on"] = "any"
	case len(by[yes]) == 0:
		in.Profile["retry_on"] = "none"
	default:
		in.Profile["retry_on"] = listed(by[yes], strconv.Itoa, ",")
	}
	isShed := func(status int) bool { return slices.Contains(shedStatuses, status) }
	switch measured := strings.Join(seen, "; "); {
	case slices.ContainsFunc(by[no], isShed):
		in.fail(name, stopsOnShed, "%s", measured)
	case len(by[unknown]) == len(triedStatuses):
		in.undecided(name, in.steps(OneStatus, func(s Step) bool { return s.Kind == Status }))
	case slices.ContainsFunc(by[unknown], isShed):
		in.notLearned(name, " in full: %s", measured)
	default:
		in.pass(name, "%s", measured)
	}
}

func (in *inference) refusedPort() {
	const name = "refused-port"
	steps := in.steps(ClosedPort, anyStep)
	if len(steps) == 0 {
		in.undecided(name, steps)
		return
	}
	// Attempts at a closed port cannot be seen. The last may have been at its reopening, with a delay after it.
	s, closed := steps[0], closedFor.Seconds()
	switch {
	case s.Next.Came && len(in.rows) > 0 && in.rows[0].most() < closed:
		in.pass(name, "came back %s after a port that was closed for %s had opened", words(max(s.delay().Seconds()-closed, 0)), words(closed))
	case s.Next.Came:
		in.notLearned(name, ": its first delay may outlast the %s for which the port was closed", words(closed))
	case s.Next.Exited, len(in.rows) > 0 && s.delay().Seconds() > closed+min(3*closed+in.rows[0].most(), max(10, 1.5*longest(in.rows))):
		in.fail(name, stopsOnRefusedPort, "stops within the %s for which the port was closed: %s", words(closed), howItStopped(s))
	default:
		in.undecided(name, steps)
	}
}

func (in *inference) page() {
	const name = "html-page"
	steps := in.steps(HTMLPage, func(s Step) bool { return s.Kind == Page })
	switch {
	case len(steps) == 0 || in.returned(steps[0], 1) == unknown:
	case steps[0].Next.Came:
		in.Profile["on_wrong_type"] = "retry"
		in.note(name, "retries a 200 that is HTML")
	default:
		in.Profile["on_wrong_type"] = "stop"
		in.note(name, "stops on a 200 that is HTML")
	}
}

// obeyed says whether the client waited as Retry-After asked, and not just as long as it would have anyway.
func (in *inference) obeyed(s Step) finding {
	delay, asked := s.delay().Seconds(), s.RetryAfter.Seconds()
	early := 0.1
	if s.AsDate {
		early = 1.1 // a date has whole seconds
	}
	switch usual := in.usualUpTo(1); {
	case !s.Next.Came:
		return unknown
	case delay < asked-early:
		return no
	case delay > usual+in.blur, s.RetryAfter > 0 && !s.AsDate && delay < asked+in.blur && usual > 0 && in.blur/usual < 0.005:
		return yes
	}
	return unknown
}

func (in *inference) retryAfter() {
	const name = "retry-after"
	if in.carrier == TCP {
		return
	}
	if in.afterStatus(429) == no && in.afterStatus(503) == no {
		in.note(name, "has no use, since the client stops on 429 and 503")
		return
	}
	steps := in.steps(RetryAfter, func(s Step) bool { return s.RetryAfter > 0 })
	by := map[finding][]Step{}
	var forms [2]bool
	for _, s := range steps {
		found := in.obeyed(s)
		by[found] = append(by[found], s)
		if found == yes {
			forms[map[bool]int{true: 1}[s.AsDate]] = true
		}
	}
	form := func(s Step) string {
		return map[bool]string{false: "seconds on ", true: "a date on "}[s.AsDate] + strconv.Itoa(s.Status)
	}
	// The reference server and the tap send seconds.
	switch ignored := count(by[no], func(s Step) bool { return !s.AsDate }); {
	case forms[0] && ignored == 0:
		in.Profile["retry_after"] = "honour"
	case !forms[0] && ignored > 0:
		in.Profile["retry_after"] = "ignore"
	}
	switch {
	case len(by[no]) > 0 && len(by[yes]) > 0:
		in.fail(name, ignoresRetryAfter, "obeys %s; ignores %s", listed(by[yes], form, ", "), listed(by[no], form, ", "))
	case len(by[no]) > 0:
		s := by[no][0]
		in.fail(name, ignoresRetryAfter, "ignored: asked for %s, came back after %s", words(s.RetryAfter.Seconds()), words(s.delay().Seconds()))
	case forms[0] && forms[1]:
		in.pass(name, "obeyed, as seconds and as a date")
	case len(by[yes]) > 0:
		in.notLearned(name, " in full: obeys %s", listed(by[yes], form, ", "))
	case len(steps) > 0 && steps[0].Next.Came:
		in.notLearned(name, ": it might have waited as long anyway")
	default:
		in.undecided(name, steps)
	}
}
