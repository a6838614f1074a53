package incident

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

const (
	// Past mostCohorts, the smaller kinds of client share one, as do those with under fewestInCohort clients.
	mostCohorts    = 8
	fewestInCohort = 5
	// A stream can stay open for about this many seconds after its client has left, until the next heartbeat fails.
	unnoticed = 10
	// clientsThatStop is the profile of clients that take a status as final. It is what they most often are.
	clientsThatStop = "eventsource"
)

// Cohort is clients that behaved alike.
type Cohort struct {
	Name string
	// Share is its part of all clients.
	Share float64
	// Profile names a built-in one, and Settings has the keys that were measured. Both are empty if nothing was.
	Profile  string
	Settings []Setting
	// Habits says in words what was measured, and Assumed what was not.
	Habits, Assumed []string
}

// Setting is one key of a profile.
type Setting struct{ Key, Value string }

func (c *Cohort) set(key, value string) { c.Settings = append(c.Settings, Setting{key, value}) }

// wait is the time that a client spent without a stream after one loss or refusal.
type wait struct {
	// after is the loss or the refusal, and from when the client knew of it.
	after *event
	from  float64
	// delay is its place in the client's backoff, from 0. refusals counts those that the client has had in a row.
	delay, refusals int
	// length is the time until the next attempt. It is negative if none was seen.
	length float64
	// previous is the client's wait before this one, if it had one.
	previous *wait
	// vanished is set if there was no next attempt, and none that a log could have missed.
	vanished bool
	// alive is set if the client polled meanwhile, or ended a stream whose start the log lacks.
	alive bool
}

// withShedsByRetry finds the sheds that a log shows as streams: each 200 that ended at once. The log lacks the
// retry: field, and the client's wait stands for it.
func withShedsByRetry(events []event) []event {
	const atOnce = 0.1
	opened := map[uint64]*event{}
	for i := range events {
		e := &events[i]
		before := opened[e.client]
		switch {
		case before != nil && e.kind == observe.EventEnd && e.at-before.at < atOnce:
			before.outcome, e.kind = observe.Shed, observe.EventForget
			continue
		case before != nil && before.outcome == observe.Shed && isAttempt(e):
			before.hint = e.at - before.at
		}
		if delete(opened, e.client); isAccepted(e) && e.status == http.StatusOK && e.at > 0 {
			opened[e.client] = e
		}
	}
	return slices.DeleteFunc(events, func(e event) bool { return e.kind == observe.EventForget })
}

// waits returns every one that began in the storm, in order of time. newcomers has the times of first attempts.
func (in *Incident) waits() (waits []*wait, newcomers []float64) {
	waiting := map[uint64]*wait{}
	for i := range in.events {
		e := &in.events[i]
		before := waiting[e.client]
		next := &wait{after: e, from: e.at + e.took, length: -1}
		switch {
		case before == nil && in.atOnset(e):
		case before != nil && !isAttempt(e):
			before.alive = true
			continue
		case !isAttempt(e) || (e.at < 0 && before == nil):
			continue
		case before == nil:
			newcomers, next.refusals = append(newcomers, e.at), 1
		default:
			before.length = max(e.at-before.from, 0)
			next.previous, next.delay, next.refusals = before, before.delay+1, before.refusals+1
		}
		if delete(waiting, e.client); !isAccepted(e) {
			waiting[e.client], waits = next, append(waits, next)
		}
	}
	return waits, newcomers
}

// longestWait is nearly the longest that any client waited, or 0 if no wait was seen.
func (in *Incident) longestWait() float64 {
	waits, _ := in.waits()
	return quantile(lengths(waits), 0.99)
}

// lengths returns those of the waits that ended, in order.
func lengths(waits []*wait) (sorted []float64) {
	for _, w := range waits {
		if w.length >= 0 {
			sorted = append(sorted, w.length)
		}
	}
	slices.Sort(sorted)
	return sorted
}

// measureClients sorts the clients into cohorts, by their kind and by whether they gave up.
func (in *Incident) measureClients(source observe.ProbeKind) {
	waits, newcomers := in.waits()
	waits = slices.DeleteFunc(waits, func(w *wait) bool { return w.from > in.over })
	kinds, cut := byKind(waits)
	if cut < fewestInCohort {
		return
	}
	in.markVanished(waits, newcomers, source)
	stranded := 0.0
	for _, k := range kinds {
		cohorts, gaveUp := in.cohortsOf(k, float64(k.cut)/float64(cut))
		in.Cohorts, stranded = append(in.Cohorts, cohorts...), stranded+gaveUp*in.weight
	}
	if !slices.ContainsFunc(in.Cohorts, func(c Cohort) bool { return len(c.Habits) > 0 }) { // as when a log has no times of arrival
		in.Cohorts = nil
		return
	}
	in.Cohorts = distinct(in.Cohorts)
	in.PolicySource = map[observe.ProbeKind]string{observe.ProbeLog: "the access log", observe.ProbeTap: "the tap", observe.ProbeFleet: "the fleet"}[source]
	// The clients are counted one by one here. Only a loss that the streams prove to be larger overrules that.
	if c := &in.Course; in.eventsCoverAll() && !in.countedExactly() {
		counted := max(int(math.Round(stranded)), in.surelyStranded)
		c.Stranded, c.Retrying = counted, max(c.Retrying+c.Stranded-counted, 0)
		if c.MaybeStranded = 0; c.Ended {
			c.Retrying = 0
		}
	}
}

// kind is the clients with one cohort name, such as a User-Agent's.
type kind struct {
	name  string
	waits []*wait
	// cut counts those that lost a stream at the onset.
	cut int
}

func byKind(waits []*wait) (kinds []*kind, cut int) {
	named := map[string]*kind{}
	for _, w := range waits {
		name := *w.after.cohort
		k := cmp.Or(named[name], &kind{name: cohortName(name)})
		if named[name], k.waits = k, append(k.waits, w); w.refusals == 0 {
			k.cut, cut = k.cut+1, cut+1
		}
	}
	other := &kind{name: "other"}
	for _, name := range slices.SortedFunc(maps.Keys(named), func(a, b string) int { return cmp.Or(named[b].cut-named[a].cut, strings.Compare(a, b)) }) {
		if k := named[name]; k.cut >= fewestInCohort && len(kinds) < mostCohorts-1 {
			kinds = append(kinds, k)
		} else {
			other.waits, other.cut = append(other.waits, k.waits...), other.cut+k.cut
		}
	}
	if other.cut > 0 {
		kinds = append(kinds, other)
	}
	return kinds, cut
}

// markVanished finds the waits after which a client never came again. A log has no line for a stream that was still
// open when it was read. So each stream that the servers admitted, and that the log lacks, accounts for the latest
// client to fall silent before it.
func (in *Incident) markVanished(waits []*wait, newcomers []float64, source observe.ProbeKind) {
	logged := in.open.count(in.events, in.weight, isAccepted)
	// New visitors are admitted unlogged too. While the servers were down, the log showed how fast they were coming.
	arriving := in.leaving(float64(in.Clients))
	if down := in.Down.Seconds(); down > 0 {
		seen, _ := slices.BinarySearch(newcomers, down)
		arriving = min(arriving, float64(seen)*in.weight/down)
	}
	unlogged := func(from float64) float64 {
		if source != observe.ProbeLog {
			return 0
		}
		from, to := max(from-in.every, 0), min(in.over+in.every, in.end)
		admitting := max(from, in.Down.Seconds())
		first, _ := slices.BinarySearch(newcomers, admitting)
		last, _ := slices.BinarySearch(newcomers, to)
		unseenNewcomers := max(arriving*(to-admitting)-float64(last-first)*in.weight, 0)
		return (in.accepted.rise(from, to) - logged.rise(from, to) - unseenNewcomers) / in.weight
	}
	stillWaiting := in.end
	if !in.Course.Ended {
		stillWaiting -= 2 * quantile(lengths(waits), 0.99)
	}
	silent := slices.DeleteFunc(slices.Clone(waits), func(w *wait) bool { return w.length >= 0 })
	most := len(silent)
	if in.countedExactly() {
		most = int(math.Ceil(float64(in.Course.Stranded) / in.weight))
	}
	accounted := 0
	for _, w := range slices.Backward(silent) {
		if w.alive || len(silent)-accounted > most || float64(accounted)+0.5 < unlogged(w.from) {
			accounted++
		} else {
			w.vanished = w.from < stillWaiting
		}
	}
}

// countedExactly reports whether the open streams alone say how many clients gave up.
func (in *Incident) countedExactly() bool { return in.Visit == 0 && in.Course.Ended }

// cohortsOf returns a cohort for each way in which clients of one kind gave up, and one for those who did not. It
// also counts those who gave up.
func (in *Incident) cohortsOf(k *kind, share float64) (cohorts []Cohort, gaveUp float64) {
	base := Cohort{Name: k.name, Profile: policy.BareProfile}
	waits := k.waits
	final, retried := finalStatuses(waits)
	if len(final) > 0 && len(retried) == 0 {
		base.Profile = clientsThatStop
	}
	in.measureRetries(&base, waits)
	if len(final) > 0 {
		base.stopAt(final, retried)
		waits = slices.DeleteFunc(slices.Clone(waits), func(w *wait) bool {
			isFinal := slices.Contains(final, w.after.status) && w.refusals > 0
			if isFinal && w.vanished {
				gaveUp++
			}
			return isFinal
		})
	} else {
		base.set("retry_on", "any")
	}
	for _, q := range in.quittings(waits) {
		quitters := base.quitting(q)
		quitters.Share, share, gaveUp = share*q.share, share*(1-q.share), gaveUp+q.clients
		cohorts = append(cohorts, quitters)
	}
	if base.Share = share; share > 0 {
		cohorts = slices.Insert(cohorts, 0, base)
	} else if len(cohorts) == 1 {
		cohorts[0].Name = k.name
	}
	return cohorts, gaveUp
}

// finalStatuses splits the statuses that clients were refused with into those that nearly all gave up at, and the others.
func finalStatuses(waits []*wait) (final, retried []int) {
	got, stopped := map[int]int{}, map[int]int{}
	for _, w := range waits {
		if status := w.after.status; w.refusals > 0 && status >= http.StatusBadRequest && (w.length >= 0 || w.vanished) {
			if got[status]++; w.vanished {
				stopped[status]++
			}
		}
	}
	for _, status := range slices.Sorted(maps.Keys(got)) {
		if stopped[status] >= 3 && 10*stopped[status] >= 9*got[status] {
			final = append(final, status)
		} else {
			retried = append(retried, status)
		}
	}
	return final, retried
}

func statusList(statuses []int, separator string) string {
	texts := make([]string, len(statuses))
	for i, status := range statuses {
		texts[i] = strconv.Itoa(status)
	}
	return strings.Join(texts, separator)
}

const likeEventSource = "they retry a refused connection and follow retry:, as EventSource does"

func (c *Cohort) stopAt(final, retried []int) {
	c.Habits = append(c.Habits, "they give up at a "+statusList(final, " or "))
	if len(retried) == 0 {
		c.set("retry_on", "none")
		c.Assumed = []string{likeEventSource}
		return
	}
	if !slices.Contains(final, http.StatusServiceUnavailable) && !slices.Contains(retried, http.StatusServiceUnavailable) {
		retried = append(retried, http.StatusServiceUnavailable) // which is how the simulated server sheds
	}
	c.set("retry_on", statusList(retried, ","))
}

// quitting is clients that gave up after so many refusals.
type quitting struct {
	refusals int
	// statuses are those of the last refusal.
	statuses []int
	// share is of those that got so far.
	share, clients float64
}

// quittings finds the numbers of refusals after which more clients vanished than the ends of their visits explain.
func (in *Incident) quittings(waits []*wait) (found []quitting) {
	byRefusals := map[int][]*wait{}
	for _, w := range waits {
		byRefusals[w.refusals] = append(byRefusals[w.refusals], w)
	}
	usualWait := 0.0
	for _, n := range slices.Sorted(maps.Keys(byRefusals)) {
		row, q := byRefusals[n], quitting{refusals: n}
		usualWait = cmp.Or(mean(lengths(row)), usualWait)
		exposed := usualWait
		if n == 0 {
			exposed += unnoticed
		}
		leaving := float64(len(row)) * (1 - math.Exp(-in.leaving(exposed)))
		for _, w := range row {
			if !w.vanished {
				continue
			}
			if q.clients++; w.after.status >= http.StatusBadRequest && !slices.Contains(q.statuses, w.after.status) {
				q.statuses = append(q.statuses, w.after.status)
			}
		}
		// A visit may be half as long as the mean makes it, as new visitors leave sooner than the rest.
		if q.clients <= 2*leaving+3*math.Sqrt(2*leaving)+2 {
			continue
		}
		q.clients -= leaving
		if q.share = q.clients / (float64(len(row)) - leaving); q.share > 0.95 {
			q.share = 1
		}
		slices.Sort(q.statuses)
		if found = append(found, q); q.share == 1 || len(found) == mostCohorts {
			break
		}
	}
	return found
}

// quitting returns the cohort with one more habit.
func (c Cohort) quitting(q quitting) Cohort {
	c.Settings, c.Habits = slices.Clone(c.Settings), slices.Clip(c.Habits)
	c.Name += "-giving-up"
	switch {
	case q.refusals == 0:
		c.Settings, c.Habits, c.Assumed = []Setting{{"stop_on_reset", "100%"}, {"on_close", "stop"}}, []string{"they never reconnect"}, nil
	case q.refusals == 1 && len(q.statuses) > 0:
		c.Profile, c.Settings = clientsThatStop, slices.DeleteFunc(c.Settings, func(s Setting) bool { return s.Key == "retry_on" })
		c.stopAt(q.statuses, nil)
	default:
		c.set("max_attempts", strconv.Itoa(q.refusals))
		c.Habits = append(c.Habits, fmt.Sprintf("they give up after attempt %d", q.refusals))
	}
	return c
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// cohortName makes a name that a drill file takes.
func cohortName(text string) string {
	const longest = 40
	name := strings.Trim(notInName.ReplaceAllString(text, "-"), "-")
	if name == "" || name == "unknown" {
		return "unnamed"
	}
	return name[:min(len(name), longest)]
}

// distinct numbers the cohorts whose name is taken.
func distinct(cohorts []Cohort) []Cohort {
	for i := range cohorts {
		name := cohorts[i].Name
		for n := 2; slices.ContainsFunc(cohorts[:i], func(c Cohort) bool { return strings.EqualFold(c.Name, cohorts[i].Name) }); n++ {
			cohorts[i].Name = name + "-" + strconv.Itoa(n)
		}
	}
	return cohorts
}
