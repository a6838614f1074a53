package logs

import (
	"math"

	"stormwatch/model/observe"
)

// loss is the clients that one cause took in one stretch of time, and what has been heard of them since.
type loss struct {
	// from and to are its first and last pages, at their mean by clients, and span the time that they cover.
	from, to, at, span observe.Millis
	// ordinary is how many of the clients the baseline explains, and ages sums their streams' in seconds.
	clients, ordinary, ages float64
	// hungUp counts the streams that their own client ended.
	hungUp float64

	// back clients got a stream, and retried ones were refused, which moved them to another loss. Of the first,
	// sampled ones showed only because their new stream happened to end.
	back, retried, sampled float64
	// waits sums the seconds from the first page until each of those was heard of.
	waits       float64
	lastRefusal observe.Millis
	// answers counts, by status, the clients that got it once and have no later line.
	answers map[int]int64
}

func (l *loss) lost() float64 { return l.clients - l.ordinary }

func (l *loss) rate() float64 { return l.clients / max(l.span.Seconds(), 1) }

func (l *loss) hear(at observe.Millis) { l.waits += (at - l.from).Seconds() }

// answer counts a client's last status, unless the client has shown that it does not stop at that one.
func (l *loss) answer(a absence, clients int64) {
	if !a.persistent {
		l.addAnswers(int(a.status), clients)
	}
}

func (l *loss) addAnswers(status int, clients int64) {
	if l.answers == nil {
		l.answers = map[int]int64{}
	}
	l.answers[status] += clients
}

func (l *loss) join(next *loss) {
	l.at += observe.Millis(float64(next.at-l.at) * next.clients / max(l.clients+next.clients, 1))
	l.waits += next.waits + (next.back+next.retried)*(next.from-l.from).Seconds()
	l.to, l.span, l.lastRefusal = next.to, l.span+next.span, max(l.lastRefusal, next.lastRefusal)
	l.clients, l.ordinary, l.ages = l.clients+next.clients, l.ordinary+next.ordinary, l.ages+next.ages
	l.hungUp += next.hungUp
	l.back, l.retried, l.sampled = l.back+next.back, l.retried+next.retried, l.sampled+next.sampled
	for status, n := range next.answers {
		l.addAnswers(status, n)
	}
}

// outlook is what a loss is judged by.
type outlook struct {
	// A stream is in the log if it ended by the horizon.
	now, horizon observe.Millis
	// stream and visit are mean lengths in seconds. They differ when a visit takes several streams.
	stream, visit float64
}

// missing bounds how many of a loss's clients want a stream and have none. With w the mean wait of those that
// were heard of, and t the time since then:
//
//	waiting = lost * exp(-w / visit)          still there when the others came back
//	shown   = 1 - exp(-t' / stream)           chance that a return is in the log, t' running to the horizon
//	missing = (waiting - retried - back / shown) * exp(-t / visit)
//
// The last factor is the clients that would have left by now anyway. Each bound moves every count by chance.
func (l *loss) missing(o outlook) (low, likely, high float64) {
	heard := l.at
	if n := l.back + l.retried; n > 0 {
		heard = min(max(heard, l.from+observe.Millis(1000*l.waits/n)), o.now)
	}
	stayed, remain := math.Exp(-(heard-l.at).Seconds()/o.visit), math.Exp(-(o.now-heard).Seconds()/o.visit)
	// Where streams are renewed, some ordinary ends come back too.
	lost := max(0, l.lost()+l.ordinary*(1-o.stream/o.visit))
	waiting, chance := lost*stayed-l.retried, deviations*math.Sqrt(lost*stayed*(1-stayed)+l.ordinary)

	// A later cut brings every open stream into the log at once, so only a sample may be scaled up.
	fewest, _ := total(l.sampled, shown(o.horizon-heard, o.stream))
	high = min(waiting+chance, l.clients-l.retried) - max(l.back, fewest)
	// A client may have got in unseen as late as one backoff after the last refusal.
	_, most := total(l.back, shown(o.horizon-max(heard, l.lastRefusal)-LongestBackoff, o.visit))
	low = max(0, waiting-chance-most)
	leaving := deviations * math.Sqrt(low*remain*(1-remain))
	// With no evidence, the likely number that came back is half.
	likely = waiting - (l.back+1)/(shown(o.horizon-heard, o.stream)+2/max(waiting, 1))
	return max(0, low*remain-leaving), max(0, min(likely, high)) * remain, max(0, high)*remain + leaving
}

// shown is the chance that a stream of some mean life has ended after a time.
func shown(after observe.Millis, life float64) float64 {
	return max(1e-9, -math.Expm1(-after.Seconds()/life))
}

// total bounds how many there are, when each was seen with some chance.
func total(seen, chance float64) (fewest, most float64) {
	fewest, most = byChance(seen, chance)
	return fewest / chance, most / chance
}

// byChance bounds the mean of a count of events that each had some chance. It is Wilson's interval.
func byChance(seen, chance float64) (least, most float64) {
	spread := deviations * deviations * (1 - chance)
	middle, margin := seen+spread/2, math.Sqrt(spread*(seen+spread/4))
	return max(0, middle-margin), middle + margin
}
