package logs

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

var (
	seeds = flag.Uint64("seeds", 1, "how many logs to make of each kind")

	systems = map[string]world{
		"small":      {clients: 250, visit: 300},
		"heavy tail": {clients: 500, visit: 300, heavyTail: true},
		"capped":     {clients: 500, visit: 600, maxAge: 200},
	}
	incidents = map[string][]cut{
		"calm":           nil,
		"drop":           {{at: 900, share: 1}},
		"all gone":       {{at: 900, share: 1, giveUp: 1}},
		"long outage":    {{at: 900, share: 1, outage: 150}},
		"stranding":      {{at: 900, share: 1, outage: 10, giveUp: 0.4}},
		"slow stranding": {{at: 900, share: 1, over: 240, giveUp: 0.5}},
		"two outages":    {{at: 900, share: 1, outage: 5, giveUp: 0.5}, {at: 960, share: 1, outage: 15}},
		"good, then bad": {{at: 600, share: 1}, {at: 1000, share: 0.5, giveUp: 1}},
	}
	logKinds = map[string]func(*world){
		"past":          func(*world) {},
		"live":          func(w *world) { w.live = true },
		"past sideless": func(w *world) { w.sideless = true },
		"live sideless": func(w *world) { w.live, w.sideless = true, true },
		"untimed":       func(w *world) { w.live, w.sideless, w.untimed = true, true, true },
	}
)

// verdicts counts seconds.
type verdicts struct {
	// In a false green, the high end is under 5% while 15% have been out for half a minute. In a false alarm, the
	// low end is over 10% while under 5% have been.
	falseGreen, falseAlarm int
	// Of the seconds before any incident, and of those from four visits after, so many were green.
	calm, calmGreen, late, lateGreen int
}

func (v *verdicts) add(w world, seed uint64) {
	var out, well int
	w.play(seed, func(second, missing int, e *Estimator) {
		est, share := e.Estimate(), float64(missing)/float64(w.clients)
		green := est.Known && float64(est.Missing.High) <= 0.05*est.Clients
		out, well = when(share > 0.15, out+1), when(share < 0.05, well+1)
		v.falseGreen += when(green && out > 35, 1)
		v.falseAlarm += when(well > 35 && float64(est.Missing.Low) > 0.1*float64(w.clients), 1)
		switch {
		case second > 30 && (len(w.cuts) == 0 || second < 600):
			v.calm, v.calmGreen = v.calm+1, v.calmGreen+when(green, 1)
		case second > 2200 && !w.untimed && w.maxAge == 0:
			v.late, v.lateGreen = v.late+1, v.lateGreen+when(green, 1)
		}
	})
}

func when(is bool, n int) int {
	if is {
		return n
	}
	return 0
}

func TestTheRangeHoldsInEveryKindOfLog(t *testing.T) {
	for system, w := range systems {
		for kind, configure := range logKinds {
			t.Run(system+", "+kind, func(t *testing.T) {
				t.Parallel()
				w := w
				configure(&w)
				for incident, cuts := range incidents {
					// The documented limit: here the cuts add too few to the ends, which say nothing else of themselves.
					if w.untimed && w.maxAge > 0 && incident == "slow stranding" {
						continue
					}
					var v verdicts
					w.cuts = cuts
					for seed := range *seeds {
						v.add(w, seed*100+uint64(len(incident)))
					}
					if v.falseGreen+v.falseAlarm > 0 || v.calmGreen < v.calm*9/10 || v.lateGreen < v.late/2 {
						t.Errorf("%s: %+v", incident, v)
					}
				}
			})
		}
	}
}

func TestStrandedClientsRaiseTheLowEnd(t *testing.T) {
	for _, live := range []bool{false, true} {
		w := world{clients: 2000, visit: 300, live: live, cuts: []cut{{at: 900, share: 1, outage: 10, giveUp: 0.6}}}
		w.play(1, func(second, missing int, e *Estimator) {
			if m := e.Estimate().Missing; second == 1200 && (m.Low < int64(missing)/5 || m.Low > int64(missing) || m.High < int64(missing)) {
				t.Errorf("live %v: %d are missing, and the range is %+v", live, missing, m)
			}
		})
	}
}

// script feeds a live log by hand, after three quiet minutes.
type script struct {
	Estimator
	second float64
}

func quietLog() *script {
	s := &script{}
	s.pass(180)
	return s
}

func (s *script) pass(seconds int) {
	for range seconds {
		s.lines(0, 0, observe.ClientEvent{})
	}
}

// lines takes one second, with an event for each client in a range.
func (s *script) lines(from, to int, event observe.ClientEvent) {
	s.second++
	page := observe.ProbePage{Now: millis(s.second), ProbeState: observe.ProbeState{LateAccepts: true, LinesFrom: millis(0)}}
	for id := from; id < to; id++ {
		event.Client, event.At = strconv.Itoa(id), page.Now
		page.Events = append(page.Events, event)
	}
	s.Page(&page)
}

var cutOff = observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Reset, Lifetime: 150_000}

func refusal(status int) observe.ClientEvent {
	return observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Shed, Status: status}
}

func TestRefusalsAndLastAnswers(t *testing.T) {
	s := quietLog()
	s.lines(0, 240, cutOff)
	s.lines(0, 240, refusal(502))
	s.lines(90, 240, refusal(503))
	s.lines(100, 240, refusal(503))
	s.pass(20)
	s.lines(237, 240, observe.ClientEvent{Kind: observe.EventEnd, Outcome: observe.Left, Lifetime: 5000})
	d := s.Describe()
	if got, want := fmt.Sprint(d.Refusals, d.LastAnswers, d.Lost, d.Back, d.Retrying), "[{503 290} {502 240}] [{502 90} {503 10}] 240 3 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNobodyFadesWhileNobodyGetsIn(t *testing.T) {
	s := quietLog()
	s.lines(0, 400, cutOff)
	s.lines(0, 400, cutOff) // each has a second tab
	s.pass(3600)
	s.lines(0, 400, observe.ClientEvent{Kind: observe.EventForget})
	if got := s.Estimate().Missing; got != (view.Range{Low: 0, Estimate: 200, High: 400}) {
		t.Errorf("after an hour, the range is %+v", got)
	}
	s.Accept()
	if s.pass(1); s.Estimate().Missing.High != 0 || len(s.absent) != 0 {
		t.Errorf("once accepted, the range is %+v, and %d clients are kept", s.Estimate().Missing, len(s.absent))
	}
}

func TestStrangersWithABadTokenAreNotMissing(t *testing.T) {
	s := quietLog()
	s.lines(0, 500, observe.ClientEvent{Kind: observe.EventAttempt, Outcome: observe.Rejected, Status: 401})
	if d := s.Describe(); s.Estimate().Missing.High != 0 || !slices.Equal(d.Refusals, []view.StatusCount{{Status: 401, Count: 500}}) {
		t.Errorf("got %+v and %+v", s.Estimate(), d)
	}
}
