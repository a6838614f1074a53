package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/server"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Event is what happens to the tier.
type Event string

// The events.
const (
	Restart  Event = "restart"   // every instance at once
	Deploy   Event = "deploy"    // one after another
	ZoneLoss Event = "zone-loss" // the instances of one zone, for good
	// Drop cuts a share of the streams, while the instances run on. Only an incident can be one.
	Drop Event = "drop"
)

// Events lists those that can be asked for.
func Events() []string { return []string{string(Restart), string(Deploy), string(ZoneLoss)} }

// Past this floor no retry policy matters, and simulating one would take long.
const longestFloor = 2 * time.Hour

// Question is a system, and what happens to it.
type Question struct {
	Clients, Instances, Zones int
	Limits                    policy.Limits
	Pacing                    policy.Pacing
	NetworkDelay              input.Span
	WhileDown                 policy.WhileDown
	// Cohorts share the Clients between them.
	Cohorts []Cohort

	Event Event
	// Down is how long an instance takes to restart, and Drain how long it first takes to close its streams.
	Down, Drain time.Duration
	// Dropped is the share of the streams that a [Drop] cuts.
	Dropped observe.Share
	// Within is the limit on the time to recover, or 0.
	Within time.Duration
	Seed   uint64

	// fitted is set for a system from an incident, which may have shown no limit on admissions.
	fitted bool
	// followFor ends a run early, unless it is 0.
	followFor time.Duration
}

// Validate says which flag is out of range.
func (q *Question) Validate() error {
	switch {
	case q.Clients < 1 || q.Clients > simulator.MaxClients:
		return fmt.Errorf("--clients must be 1 to %s", model.Count(simulator.MaxClients))
	case q.Instances < 1 || q.Instances > simulator.MaxInstances:
		return fmt.Errorf("--instances must be 1 to %s", model.Count(simulator.MaxInstances))
	case q.Limits.AcceptRate == 0 && q.Limits.HandshakeTime == 0 && !q.fitted:
		return errors.New("say how fast an instance accepts streams: give --accept-rate, --handshake-time or both")
	case q.anyProfile(func(p *policy.Profile) bool { return p.Duplicates > 0 }):
		return errors.New("a client that opens two streams cannot be simulated: add --set duplicate=0")
	case q.Zones < 1 || q.Zones > 26:
		return errors.New("--zones must be 1 to 26")
	case q.Event == ZoneLoss && q.lost() == q.Instances:
		return errors.New("losing a zone would leave no instance: give at least 2 --instances and 2 --zones")
	case q.Event != Deploy && q.Drain > 0:
		return errors.New("only a deploy drains: use --event deploy, or leave out --drain")
	case q.Event == ZoneLoss && q.Down > 0:
		return errors.New("a lost zone does not come back: leave out --down")
	case q.NetworkDelay.Max > time.Minute:
		return errors.New("--network-delay must be a minute at most")
	case max(q.Down, q.Drain) > time.Hour || (q.Event == Deploy && time.Duration(q.Instances)*(q.Down+q.Drain) > horizon):
		return errors.New("--down and --drain may each be an hour at most, and a deploy 12 hours in all")
	case q.Limits.MaxStreams > 0 && q.Limits.MaxStreams < (q.Clients+q.Instances-1)/q.Instances:
		return errors.New("the clients do not fit even before the event: raise --max-streams or --instances")
	}
	if err := q.Limits.Validate(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	if seconds := q.admissionSeconds(); seconds > longestFloor.Seconds() {
		return fmt.Errorf("admitting the clients takes %.1f hours at this capacity, and plan goes up to 2: raise --accept-rate or --instances", seconds/3600)
	}
	return nil
}

// pace is the streams that one instance can admit in a second.
func (q *Question) pace() float64 {
	return min(cmp.Or(q.Limits.AcceptRate, math.Inf(1)), 1/q.Limits.HandshakeTime.Seconds())
}

// lost counts the instances that do not come back: those of the first zone, which is never the smallest.
func (q *Question) lost() int {
	if q.Event != ZoneLoss {
		return 0
	}
	return (q.Instances + q.Zones - 1) / q.Zones
}

// displaced counts the clients that lose their streams.
func (q *Question) displaced() float64 {
	switch q.Event {
	case ZoneLoss:
		return float64(q.Clients) * float64(q.lost()) / float64(q.Instances)
	case Drop:
		return float64(q.Dropped.Of(q.Clients))
	}
	return float64(q.Clients)
}

// unlimited reports whether an instance admits any number of streams at once.
func (q *Question) unlimited() bool { return math.IsInf(q.pace(), 1) }

func (q *Question) capacity() float64 { return float64(q.Instances-q.lost()) * q.pace() }

func (q *Question) admissionSeconds() float64 { return q.displaced() / q.capacity() }

func (q *Question) floor() time.Duration {
	return q.Down + time.Duration(q.admissionSeconds()*float64(time.Second))
}

func (q *Question) meets(o Outcome) bool { return o.Recovers && o.Recover.duration() <= q.Within }

func (q *Question) server() server.Config {
	config := server.DefaultConfig()
	config.Limits, config.Pacing.Pacing = q.Limits, q.Pacing
	return config
}
