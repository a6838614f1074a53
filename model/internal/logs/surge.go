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
	// demandDrift is the share by which a rate may exceed its baseline for as long as it likes.
	demandDrift = 0.25
	// fewestLost is the smallest surge, where the baseline is zero.
	fewestLost = 5
)

// surge tells the clients that one cause took beyond its baseline from those that it takes every day.
//
// It is a CUSUM: level' = max(0, level + count - allowed * seconds). The seconds since the level left zero
// are suspect. They become losses when it reaches the limit, and part of the baseline when it is zero again.
type surge struct {
	// The baseline is seen / seconds.
	seen, seconds float64
	level         float64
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
	l.clients, l.ages = l.clients+1, l.ages+seconds(age)
	return l
}

// at returns the loss that a client of some time is in, or nil if that time was ordinary.
func (s *surge) at(t observe.Millis) *loss {
	if i := sort.Search(len(s.losses), func(i int) bool { return s.losses[i].to >= t }); i < len(s.losses) && s.losses[i].from <= t {
		return &s.losses[i]
	}
	return nil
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
		if l.rate() <= median+fewestLost+2*deviations*math.Sqrt(median) {
			s.seen, s.seconds = s.seen+l.clients, s.seconds+max(seconds(l.span), 1)
		}
	}
	s.seen = min(s.seen, most*s.seconds)
}

// judge adds the new seconds to the level. With disturbed set, clients are missing, and so a calm second
// says nothing about the baseline.
func (s *surge) judge(disturbed bool) {
	for s.judged < len(s.losses) {
		l := &s.losses[s.judged]
		level := s.level + l.clients - s.allowed()*seconds(l.span)
		if s.judged == len(s.losses)-1 && l.span < timeline.Second && level < s.limit() {
			return // its second is not over
		}
		l.ordinary, s.level = s.baseline()*seconds(l.span), level
		s.judged++
		switch suspects := s.losses[s.confirmed:s.judged]; {
		case level >= s.limit():
			for _, suspect := range suspects {
				// A rate that stays high is slowly taken to be normal.
				s.learn(min(suspect.clients, s.allowed()*seconds(suspect.span)), suspect.span)
				s.total += suspect.lost()
			}
			s.confirmed, s.level = s.judged, s.limit()/2 // the rest of a surge needs less proof than its start
		case level <= 0:
			for _, suspect := range suspects {
				if !disturbed {
					s.learn(suspect.clients, suspect.span)
				}
			}
			s.losses, s.judged, s.level = slices.Delete(s.losses, s.confirmed, s.judged), s.confirmed, 0
		}
	}
}

func (s *surge) learn(clients float64, span observe.Millis) {
	kept := math.Exp(-seconds(span) / baselineMemory)
	s.seen, s.seconds = s.seen*kept+clients, s.seconds*kept+seconds(span)
}

// tidy joins the losses that are closer to each other than to the present, so that their evidence adds up and
// their number stays small. It drops those that are settled, and reports whether there were any.
func (s *surge) tidy(now observe.Millis, settled func(*loss) bool) (dropped bool) {
	kept := 0
	for i := range s.confirmed {
		switch l := &s.losses[i]; {
		case settled(l):
			dropped = true
		case kept > 0 && l.from-s.losses[kept-1].to <= sameMoment && l.to-s.losses[kept-1].from < now-l.to:
			s.losses[kept-1].join(l)
		default:
			s.losses[kept] = *l
			kept++
		}
	}
	s.losses = slices.Delete(s.losses, kept, s.confirmed)
	s.confirmed, s.judged = kept, s.judged-(s.confirmed-kept)
	return dropped
}

func seconds(span observe.Millis) float64 { return float64(span) / 1000 }
