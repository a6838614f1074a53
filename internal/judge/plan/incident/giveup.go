package incident

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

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
		quitters := base.thatQuit(q)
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

// thatQuit returns the cohort with one more habit.
func (c Cohort) thatQuit(q quitting) Cohort {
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
