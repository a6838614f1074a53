package simulator

import (
	"slices"
	"strconv"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// Instance is one place behind the balancer. It keeps its name across restarts.
type Instance struct {
	world *World
	index int16
	state instanceState
	process
}

type instanceState uint8

const (
	running instanceState = iota
	draining
	stopped
	removed
)

// process is what an instance loses when it restarts.
type process struct {
	started   time.Duration
	admission policy.Admission
	// busyUntil is when the handshakes in its queue will be done.
	busyUntil time.Duration
	faults    []*fault
	// held counts the slots taken, and streams those of them that have been answered.
	held, streams int
	// slotless counts the requests that wait without a slot.
	slotless int
	cached   uint32
	cachedAt time.Duration

	attempts, accepted, shed, abandoned, polls, originReads int64
}

// AddInstance starts one more.
func (w *World) AddInstance() *Instance {
	in := &Instance{world: w, index: int16(len(w.instances))}
	w.instances = append(w.instances, in)
	in.start(w.config.Server.Limits)
	return in
}

// Instances lists every one that there has been, oldest first.
func (w *World) Instances() []*Instance { return w.instances }

// Backlog is the longest queue of handshakes.
func (w *World) Backlog() (longest time.Duration) {
	for _, in := range w.rotation {
		longest = max(longest, in.busyUntil-w.now)
	}
	return longest
}

// Number counts every instance that there has been, from 1.
func (in *Instance) Number() int { return int(in.index) + 1 }

func (in *Instance) source() string { return "instance-" + strconv.Itoa(in.Number()) }

// Streams returns how many are open.
func (in *Instance) Streams() int { return in.streams }

// Restart runs a stopped instance, which begins with the warm-up if there is one.
func (in *Instance) Restart() {
	limits := in.world.config.Server.Limits
	limits.Warmup.AtStart = true
	in.start(limits)
}

func (in *Instance) start(limits policy.Limits) {
	w := in.world
	in.state, in.process = running, process{started: w.now, admission: policy.NewAdmission(limits, w.now)}
	w.rotate()
}

// Drain takes the instance out of rotation, and closes its streams evenly over a window. Stop it afterwards.
func (in *Instance) Drain(window time.Duration) {
	in.state = draining
	in.world.rotate()
	streams := slices.DeleteFunc(in.holders(), func(i int) bool { return in.world.clients[i].phase != streaming })
	in.world.shuffle(streams)
	in.world.drain(streams, window)
}

// Stop ends what is left: cleanly after a drain, and otherwise as a crash would.
func (in *Instance) Stop() {
	w, mode := in.world, observe.DropReset
	if in.state == draining {
		mode = observe.DropClose
	}
	in.state = stopped
	w.rotate()
	w.each(in.holders(), func(i int) { w.cut(i, mode) })
}

// Remove takes a stopped instance out of discovery.
func (in *Instance) Remove() {
	in.state = removed
	in.world.reporter.removed(in)
}

func (in *Instance) holders() (clients []int) {
	for i, server := range in.world.serverOf {
		if server == in.index {
			clients = append(clients, i)
		}
	}
	return clients
}

func (in *Instance) slots(now time.Duration) int {
	free, _ := in.admission.Slots(in.held, now)
	return free
}

// rotate lists the instances whose port is open.
func (w *World) rotate() {
	w.rotation = w.rotation[:0]
	for _, in := range w.instances {
		if in.state == running && !slices.ContainsFunc(in.faults, (*fault).closesPort) {
			w.rotation = append(w.rotation, in)
		}
	}
}

// pick is the balancer: round robin, and nil when no port is open.
func (w *World) pick() *Instance {
	if len(w.rotation) == 0 {
		return nil
	}
	if w.turn++; w.turn >= len(w.rotation) {
		w.turn = 0
	}
	return w.rotation[w.turn]
}
