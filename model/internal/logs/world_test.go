package logs

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"stormwatch/model/observe"
)

// world is a system whose every client is known, and the log that its proxy would write. Times are in seconds.
type world struct {
	clients int
	visit   float64
	// heavyTail makes visits lognormal, and maxAge makes the server end streams that are that old.
	heavyTail bool
	maxAge    float64
	cuts      []cut
	// A live log tells of a stream at its end. With untimed it has no start, and with sideless no word on who ended it.
	live, untimed, sideless bool
}

// cut ends a share of the streams, evenly over a time, and refuses everyone for another. Some of its victims give up.
type cut struct{ at, share, over, outage, giveUp float64 }

const (
	logLength = 2400
	epoch     = 1_800_000_000_000
)

func millis(t float64) observe.Millis { return epoch + observe.Millis(t*1000) }

type told struct {
	at float64
	observe.ClientEvent
}

// run is what happened in a world: the log's events, and for each second the change in who is missing.
type run struct {
	world
	random  *rand.Rand
	events  []*told
	changes [logLength + 1]int
}

// play yields the true number of missing clients and the estimate, for each second.
func (w world) play(seed uint64, yield func(second, missing int, e *Estimator)) {
	r := &run{world: w, random: rand.New(rand.NewPCG(seed, 25))}
	for t, id := -10*w.visit, 0; t < logLength; id++ {
		t += r.random.ExpFloat64() * w.visit / float64(w.clients)
		length := r.random.ExpFloat64() * w.visit
		if w.heavyTail {
			length = math.Exp(r.random.NormFloat64()-0.5) * w.visit
		}
		r.client(strconv.Itoa(id), t, t+length)
	}
	slices.SortStableFunc(r.events, func(a, b *told) int { return cmp.Compare(a.at, b.at) })
	state := observe.ProbeState{LateAccepts: w.live || w.untimed, LinesFrom: millis(0)}
	if !w.live {
		state.LinesUntil = millis(logLength)
	}
	var e Estimator
	for second, missing := 0, 0; second < logLength; second++ {
		page := observe.ProbePage{Kind: observe.ProbeLog, Now: millis(float64(second)), ProbeState: state}
		for ; len(r.events) > 0 && r.events[0].at <= float64(second); r.events = r.events[1:] {
			page.Events = append(page.Events, r.events[0].ClientEvent)
		}
		e.Page(&page)
		missing += r.changes[second]
		yield(second, missing, &e)
	}
}

func (r *run) client(id string, t, leaves float64) {
	for tries := 0; t < leaves; tries++ {
		if slices.ContainsFunc(r.cuts, func(c cut) bool { return t >= c.at && t < c.at+c.outage }) {
			r.events = append(r.events, &told{t, observe.ClientEvent{Kind: observe.EventAttempt, Client: id, At: millis(t), Outcome: observe.Shed, Status: 503}})
			t = r.wait(t, t+r.random.Float64()*min(30, math.Exp2(float64(tries+1))), leaves)
			continue
		}
		end, how, back := leaves, observe.Left, 0.0
		if age := r.maxAge * (0.9 + r.random.Float64()/5); r.maxAge > 0 && t+age < end {
			end, how = t+age, observe.Closed
		}
		for _, c := range r.cuts {
			if at := c.at + r.random.Float64()*c.over; at > t && at < end && r.random.Float64() < c.share {
				if end, how, back = at, observe.Reset, 0; r.random.Float64() < c.giveUp {
					back = math.Inf(1)
				}
			}
		}
		r.stream(id, t, end, how)
		t, tries = r.wait(end, end+back+2*r.random.Float64(), leaves), 0
	}
}

// wait counts a client as missing until it tries again or leaves, and returns when it would try.
func (r *run) wait(from, until, leaves float64) float64 {
	second := func(t float64) int { return int(min(max(math.Ceil(t), 0), logLength)) }
	r.changes[second(from)]++
	r.changes[second(min(until, leaves))]--
	return until
}

func (r *run) stream(id string, start, end float64, how observe.Outcome) {
	if end < 0 || end > logLength {
		return
	}
	if r.sideless {
		how = observe.Ended
	}
	last := observe.ClientEvent{Kind: observe.EventEnd, Client: id, At: millis(end), Outcome: how}
	if !r.untimed {
		last.Lifetime = max(1, millis(end)-millis(start))
		first := &told{start, observe.ClientEvent{Kind: observe.EventAttempt, Client: id, At: millis(start), Outcome: observe.Accepted}}
		if r.live {
			first.at = end
		}
		r.events = append(r.events, first)
	}
	r.events = append(r.events, &told{end, last})
}
