package logs

import (
	"math"
	"slices"
	"sort"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// deviations is how far from its mean a count must be to lie beyond chance.
	deviations = 2
	// The baseline is first taken from warmUp, and then follows the last baselineMemory seconds.
	warmUp         = 20 * timeline.Second
	baselineMemory = 300
	// Until a baseline of ordinary ends rests on this many seconds, only a sudden cut can be told from it.
	youth = 120
	// A level that takes longer than this to reach the limit is a drift of demand.
	slowestSurge = 2 * timeline.Minute
	// demandDrift is the share by which a rate may exceed its baseline for as long as it likes.
	demandDrift = 0.15
	// fewestLost is the smallest surge, where the baseline is zero, and fewestCut the smallest in one second.
	fewestLost, fewestCut = 5, 20
)

// surge tells the clients that one cause took beyond its baseline from those that it takes every day.
//
// It is a CUSUM: level' = max(0, level + count - allowed * seconds). The seconds since the level left zero
// are suspect. They become losses when it reaches the limit, and part of the baseline when it is zero again.
type surge struct {
	// The baseline is seen / seconds.
	seen, seconds float64
	// floor is the least that the baseline may fall to, while clients are missing.
	floor float64
	level float64
	// losses are in order of time. The first confirmed of them count, and the rest are suspect.
	losses    []loss
	confirmed int
	// judged is how many of the losses the level includes.
	judged int
	// total counts every client that was ever confirmed as lost.
	total float64
}

func (s *surge) learned() bool { return s.seconds > 0 }

// baseline is in clients a second, like allowed.
func (s *surge) baseline() float64 { return s.seen / max(s.seconds, 1) }

// allowed adds to the baseline a drift of demand or a minute's chance, and the error of the baseline itself.
func (s *surge) allowed() float64 {
	rate := s.baseline()
	return rate + max(demandDrift*rate, math.Sqrt(rate/60)) + math.Sqrt(s.seen+1)/max(s.seconds, 1)
}

// limit is met by chance about once in 100,000 times that the level leaves zero.
func (s *surge) limit() float64 { return fewestLost + 2*deviations*math.Sqrt(60*s.baseline()) }

// risesWith reports whether so many more clients would put the level over halfway to the limit.
func (s *surge) risesWith(clients float64) bool {
	if n := len(s.losses); n > s.judged {
		clients += s.losses[n-1].clients
	}
	return s.learned() && s.level+clients-s.allowed() > s.limit()/2
}

// begin makes room for the clients of a page. Pages of one second share a loss.
func (s *surge) begin(now, span observe.Millis) {
	s.judged = min(s.judged, len(s.losses))
	if n := len(s.losses); n == s.judged || s.losses[n-1].span >= timeline.Second && now > s.losses[n-1].to {
		s.losses = append(s.losses, loss{from: now})
	}
	l := &s.losses[len(s.losses)-1]
	l.to, l.at, l.span = now, now, l.span+span
}

// count adds a client to the present, with the age of the stream that it lost.
func (s *surge) count(age observe.Millis) *loss {
	l := &s.losses[len(s.losses)-1]
	l.clients, l.ages = l.clients+1, l.ages+age.Seconds()
	return l
}

// at returns the loss that a client of some time is in, or nil if that time was ordinary.
func (s *surge) at(t observe.Millis) *loss {
	if i := sort.Search(len(s.losses), func(i int) bool { return s.losses[i].to >= t }); i < len(s.losses) && s.losses[i].from <= t {
		return &s.losses[i]
	}
	return nil
}

// confirms reports whether a time is in a loss that counts.
func (s *surge) confirms(t observe.Millis) bool {
	return s.confirmed > 0 && t <= s.losses[s.confirmed-1].to && s.at(t) != nil
}

// warm takes the first baseline, of no more than a rate, from the seconds so far that are like the others.
func (s *surge) warm(most float64) {
	var span observe.Millis
	rates := make([]float64, len(s.losses))
	for i, l := range s.losses {
		span, rates[i] = span+l.span, l.rate()
	}
	if span < warmUp {
		s.losses = slices.DeleteFunc(s.losses, func(l loss) bool { return l.span == 0 && l.clients == 0 })
		return
	}
	slices.Sort(rates)
	median := rates[len(rates)/2]
	for _, l := range s.losses {
		if !sudden(l.rate(), median) {
			s.seen, s.seconds = s.seen+l.clients, s.seconds+max(l.span.Seconds(), 1)
		}
	}
	s.seen = min(s.seen, most*s.seconds)
}

// sudden reports whether one second's count is far beyond a baseline, even for ends that come in bursts.
func sudden(clients, baseline float64) bool { return clients > fewestCut+2*baseline }

// conditions are what a second is judged by, beside its own count.
type conditions struct {
	// young is set while the baseline is too new to show a slow surge.
	young bool
	// growth is how many times more streams are known to be open than the baseline was learned with.
	growth float64
	// missing is the share of the clients that have no stream, and measured is set if their number is more than a guess.
	missing  float64
	measured bool
}

// judge adds the new seconds to the level.
func (s *surge) judge(c conditions) {
	if c.missing < disturbedShare {
		s.floor = 0
	} else if s.floor == 0 {
		s.floor = s.baseline()
	}
	for s.judged < len(s.losses) {
		l := &s.losses[s.judged]
		allowed := s.allowed() * c.growth
		level := s.level + l.clients - allowed*l.span.Seconds()
		if c.young && s.seconds < youth && !sudden(l.rate(), s.baseline()) {
			level = 0
		}
		if s.judged == len(s.losses)-1 && l.span < timeline.Second && level < s.limit() {
			return // its second is not over
		}
		l.ordinary, s.level = s.baseline()*c.growth*l.span.Seconds(), level
		if c.measured {
			l.ordinary *= 1 - c.missing // they have no stream to end
		}
		s.judged++
		switch suspects := s.losses[s.confirmed:s.judged]; {
		case level >= s.limit():
			for _, suspect := range suspects {
				s.total += suspect.lost()
				s.learn(min(suspect.clients, allowed*suspect.span.Seconds()), suspect.span) // a rate that stays high slowly becomes normal
			}
			s.confirmed, s.level = s.judged, s.limit()/2 // the rest of a surge needs less proof than its start
		case level <= 0 || l.to-suspects[0].from > slowestSurge:
			for _, suspect := range suspects {
				s.learn(suspect.clients, suspect.span)
			}
			s.losses, s.judged, s.level = slices.Delete(s.losses, s.confirmed, s.judged), s.confirmed, 0
		}
	}
}

func (s *surge) learn(clients float64, span observe.Millis) {
	kept := math.Exp(-span.Seconds() / baselineMemory)
	s.seconds = s.seconds*kept + span.Seconds()
	s.seen = max(s.seen*kept+clients, s.floor*s.seconds)
}

// join makes one of the losses that are closer to each other than to the present, so that their evidence adds
// up and their number stays small.
func (s *surge) join(now observe.Millis) {
	s.keep(func(previous, l *loss) bool {
		near := previous != nil && l.from-previous.to <= sameMoment && l.to-previous.from < now-l.to
		if near {
			previous.join(l)
		}
		return !near
	})
}

// keep removes the confirmed losses that fail a test, which is also given the last one kept. It reports whether any did.
func (s *surge) keep(test func(previous, l *loss) bool) (removed bool) {
	var previous *loss
	kept := 0
	for i := range s.confirmed {
		if test(previous, &s.losses[i]) {
			s.losses[kept] = s.losses[i]
			previous, kept = &s.losses[kept], kept+1
		}
	}
	s.losses, removed = slices.Delete(s.losses, kept, s.confirmed), kept < s.confirmed
	s.confirmed, s.judged = kept, s.judged-(s.confirmed-kept)
	return removed
}
