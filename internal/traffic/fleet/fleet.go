// Package fleet runs test clients on real sockets, and reports what each of them does and holds.
package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/journal"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Below this size, chance alone often makes full jitter look like lockstep.
const fewClients = 100

// parksStreams is false only in tests of the way that systems without pollers read.
var parksStreams = true

// Fleet is a set of clients. It is a control.Target and a control.Probe.
type Fleet struct {
	config Config
	began  time.Time
	// Only stream is never nil.
	stream, poll, login, negotiation *endpoint
	// These follow from the config.
	suspect      *protocol.Protocol
	protocolName string
	versionIs    observe.VersionKind
	secrets      []string

	dialer  *dialer
	pollers *pollers
	cohorts []*cohort
	journal *journal.Journal
	metrics *metrics
	states  stateCache
	counts  statusCounts

	// unanswered counts the clients whose first attempt has no outcome yet.
	unanswered atomic.Int64
	// busy counts the clients' goroutines.
	busy sync.WaitGroup

	// acting makes actions take turns, and guards rng.
	acting sync.Mutex
	rng    *rand.Rand
}

type cohort struct {
	Cohort
	members []*client
	// current is the profile in force, which an action can switch.
	current atomic.Pointer[policy.Profile]
}

// New checks the configuration and this machine's limits, and returns a fleet that has not started.
func New(config Config) (*Fleet, error) {
	config.completeForProtocol()
	if err := config.validate(); err != nil {
		return nil, err
	}
	if err := checkHeader(config.Header); err != nil {
		return nil, err
	}
	if err := checkLimits(config.sockets(), config.SourceAddresses); err != nil {
		return nil, err
	}
	seed := rand.Uint64()
	if config.Seed != nil {
		seed = *config.Seed
	}
	f := &Fleet{
		config: config, began: time.Now(), dialer: newDialer(config), metrics: newMetrics(config.Cohorts, config.Login != nil), rng: rand.New(rand.NewPCG(seed, 0)),
		// Room for a reader to miss a few whole rounds of attempts, within the size that it accepts.
		journal: journal.New(observe.ProbeFleet, min(max(8*config.size(), 1<<15), 400_000)),
		suspect: config.suspect(), protocolName: config.protocolName(), versionIs: config.versionIs(), secrets: config.secrets(),
	}
	f.makeEndpoints()
	f.journal.SetState(observe.ProbeState{Ramping: true})
	for _, spec := range config.Cohorts {
		group := &cohort{Cohort: spec}
		group.current.Store(&group.Profile)
		for i := range spec.Clients {
			number := int(f.unanswered.Add(1))
			id := fmt.Sprintf("%s%s-%d", config.IDPrefix, spec.Name, i+1)
			group.members = append(group.members, newClient(f, group, id, number, seed))
		}
		f.cohorts = append(f.cohorts, group)
	}
	return f, nil
}

// Warning says what limits the worth of this fleet's results, if anything does.
func (f *Fleet) Warning() string {
	switch p := f.config.Protocol; {
	case f.suspect != nil:
		return protocolAdvice(f.suspect)
	case p != nil && p.Name == "mqtt" && slices.ContainsFunc(f.config.Cohorts, func(c Cohort) bool { return c.Profile.Resumes }):
		return "to resume, each client leaves a session that an MQTT 3.1.1 broker may keep for ever: --set resume=false leaves none"
	}
	if n := f.config.size(); n < fewClients {
		return fmt.Sprintf("a fleet of %s proves little: a storm shows only at scale, and it takes about 300 to tell jitter from lockstep",
			model.CountOf(n, "client"))
	}
	return ""
}

// Run ramps the clients up and keeps them going until ctx ends. It returns once every socket is closed
// and every goroutine has ended. A fleet runs once.
func (f *Fleet) Run(ctx context.Context) {
	if parksStreams {
		f.pollers = startPollers()
		defer f.pollers.stop()
	}
	for _, group := range f.cohorts {
		f.start(group.members)
	}
	<-ctx.Done()
	for _, group := range f.cohorts {
		for _, c := range group.members {
			c.stop()
		}
	}
	f.dialer.abort()
	f.busy.Wait()
}

// start spreads the first attempts of clients over the ramp.
func (f *Fleet) start(clients []*client) {
	now, ramp := f.now(), f.config.ramp()
	for i, c := range clients {
		c.start(now + ramp/time.Duration(len(clients))*time.Duration(i))
	}
}

// now is the policy's clock.
func (f *Fleet) now() time.Duration { return time.Since(f.began) }

// offset puts a time of the policy's on the journal's clock.
func (f *Fleet) offset(at time.Duration) observe.Millis { return f.journal.Offset(f.began.Add(at)) }

// Clients is [Fleet.Page] with no limit.
func (f *Fleet) Clients(epoch, cursor string) observe.ProbePage { return f.journal.Read(epoch, cursor) }

// Page implements control.Probe.
func (f *Fleet) Page(epoch, cursor string, limit int) observe.ProbePage {
	return f.journal.Page(epoch, cursor, limit)
}

// Metrics implements control.Target.
func (f *Fleet) Metrics() http.Handler { return f.metrics.handler }

// Act implements control.Target.
func (f *Fleet) Act(action observe.Action) (affected int, err error) {
	f.acting.Lock()
	defer f.acting.Unlock()
	act := f.drop
	switch action.Kind {
	case observe.ActionDrop:
	case observe.ActionProfile:
		act = f.switchProfile
	case observe.ActionHeal:
		return 0, nil // no fault lasts here, and a client that gave up is a result, not a fault
	default:
		return 0, fmt.Errorf("%w: a fleet takes drop, profile and heal, not %s", observe.ErrUnsupported, action.Kind)
	}
	var chosen []*cohort
	var names []string
	for _, group := range f.cohorts {
		if names = append(names, group.Name); action.Cohort == "" || strings.EqualFold(action.Cohort, group.Name) {
			chosen = append(chosen, group)
		}
	}
	if chosen == nil {
		return 0, fmt.Errorf("this fleet has no cohort %q: it has %s", action.Cohort, strings.Join(names, ", "))
	}
	return act(action, chosen)
}

func (f *Fleet) drop(action observe.Action, cohorts []*cohort) (int, error) {
	var open []*client
	for _, group := range cohorts {
		for _, c := range group.members {
			if c.streaming() {
				open = append(open, c)
			}
		}
	}
	f.rng.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
	how := observe.Reset
	if action.Mode == observe.DropClose {
		how = observe.Closed
	}
	hit := open[:action.Share().Of(len(open))]
	// Closing is slow, and one goroutine would spread a large drop over time.
	var cutting sync.WaitGroup
	for part := range slices.Chunk(hit, len(hit)/runtime.GOMAXPROCS(0)+1) {
		cutting.Go(func() {
			for _, c := range part {
				c.drop(how)
			}
		})
	}
	cutting.Wait()
	return len(hit), nil
}

// switchProfile is like shipping a new SDK: open streams stay, and clients that gave up start again.
func (f *Fleet) switchProfile(action observe.Action, cohorts []*cohort) (switched int, err error) {
	profile, err := policy.LookupProfile(action.Profile)
	if err != nil {
		return 0, err
	}
	for _, group := range cohorts {
		if profile.Name() == group.Profile.Name() {
			group.current.Store(&group.Profile) // back to where it began, overrides and all
		} else {
			group.current.Store(&profile)
		}
		var gone []*client
		for _, c := range group.members {
			if c.gaveUp() {
				gone = append(gone, c)
			}
		}
		f.start(gone)
		switched += len(group.members)
	}
	return switched, nil
}
