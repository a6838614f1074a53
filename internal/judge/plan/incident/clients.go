package incident

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
