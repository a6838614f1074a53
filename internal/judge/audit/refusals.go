package audit

import (
	"slices"
	"strconv"
)

// inBand stands for the protocol's own "busy" in a list of statuses.
const inBand = 0

var (
	// shedStatuses mean "later". A client may take the other tried ones either way.
	shedStatuses  = []int{429, 502, 503, 504, inBand}
	triedStatuses = []int{503, 502, 429, 504, 500, 401}
)

// retries says whether the client comes back after a refusal that it was given twice, and the step that shows it.
func (in *inference) retries(situation Situation, match func(Step) bool) (finding, Step) {
	series := in.series(situation, match)
	if len(series) == 0 {
		return unknown, Step{}
	}
	first, second := series[0][0], unknown
	if len(series[0]) > 1 {
		second = in.returned(series[0][1], 2)
	}
	switch limit, _ := in.limit(); {
	case !first.Next.Came:
		return in.returned(first, 1), first
	case second == no && limit != 2, second == unknown && in.twoLoops:
		return second, series[0][len(series[0])-1]
	}
	return yes, first
}

func (in *inference) afterStatus(status int) (finding, Step) {
	if status == inBand {
		return in.retries(BusyServer, func(s Step) bool { return s.Kind == InBand })
	}
	return in.retries(OneStatus, func(s Step) bool { return s.Status == status })
}

func statusName(status int) string {
	if status == inBand {
		return `the protocol's own "server busy"`
	}
	return strconv.Itoa(status)
}

func (in *inference) statuses() {
	const name = "statuses"
	var tried []int
	if in.traits.Carrier != TCP {
		tried = slices.Sorted(slices.Values(triedStatuses))
	}
	by := map[finding][]int{}
	try := func(status int, to string) finding {
		found, step := in.afterStatus(status)
		by[found] = append(by[found], status)
		in.reacted(to, found, step)
		return found
	}
	for _, status := range tried {
		try(status, "status "+statusName(status))
	}
	switch {
	case len(by[unknown]) > 0 || len(tried) == 0:
	case len(by[no]) == 0:
		in.Profile["retry_on"] = "any"
	case len(by[yes]) == 0:
		in.Profile["retry_on"] = "none"
	default:
		in.Profile["retry_on"] = listed(by[yes], strconv.Itoa, ",")
	}
	if in.traits.CanSayBusy {
		if found := try(inBand, "server busy"); found != unknown {
			in.Profile["on_connect_refusal"] = map[finding]string{yes: "retry", no: "stop"}[found]
		}
	}
	isShed := func(status int) bool { return slices.Contains(shedStatuses, status) }
	switch measured := sorted(by, statusName); {
	case len(by) == 0:
	case slices.Equal(by[no], []int{inBand}):
		in.fail(name, stopsOnBusy, "%s", measured)
	case slices.ContainsFunc(by[no], isShed):
		in.fail(name, stopsOnShed, "%s", measured)
	case len(by[yes])+len(by[no]) == 0:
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
	if len(steps) == 0 || in.Profile["stop_on_reset"] == "100%" { // it would stop whether the port was closed or not
		in.unseen(name)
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
	switch found, _ := in.retries(HTMLPage, func(s Step) bool { return s.Kind == Page }); found {
	case unknown:
	case yes:
		in.Profile["on_wrong_type"] = "retry"
		in.note(name, "retries a 200 that is HTML")
	case no:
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
	if in.traits.Carrier == TCP {
		return
	}
	on429, _ := in.afterStatus(429)
	if on503, _ := in.afterStatus(503); on429 == no && on503 == no {
		in.note(name, "has no use, since the client stops on 429 and 503")
		return
	}
	var steps []Step
	for _, series := range in.series(RetryAfter, func(s Step) bool { return s.RetryAfter > 0 }) {
		step := series[0]
		if in.twoLoops {
			step.Next = series[len(series)-1].Next // the first that can be a retry
		}
		steps = append(steps, step)
	}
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
