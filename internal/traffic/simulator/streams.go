package simulator

import (
	"cmp"
	"math"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/server"
	"stormwatch/model/observe"
)

const (
	never = time.Duration(math.MaxInt64)
	// goingAway is the code with which the reference server closes a WebSocket.
	goingAway = 1001
)

func (w *World) hold(i int, in *Instance) {
	w.serverOf[i], w.clients[i].phase = in.index, toBeAnswered
	in.held++
}

// holdWithoutSlot keeps a request at an instance that has not admitted it.
func (w *World) holdWithoutSlot(i int, in *Instance) {
	w.serverOf[i], w.clients[i].slotless = in.index, true
	in.slotless++
}

func (w *World) release(i int) {
	in := w.instances[w.serverOf[i]]
	w.serverOf[i] = noInstance
	switch c := &w.clients[i]; {
	case c.slotless:
		c.slotless = false
		in.slotless--
	case c.phase == streaming:
		w.totals.Streams--
		in.streams--
		in.held--
	default:
		in.held--
	}
}

// open turns the slot that a client holds into a stream.
func (w *World) open(i int) {
	c, in := &w.clients[i], w.instances[w.serverOf[i]]
	c.phase, c.since, c.closeAt = streaming, w.now, 0
	in.streams++
	w.totals.Streams++
	w.totals.LastOpened = w.now
	if pacing := &w.config.Server.Pacing.Pacing; pacing.RetryHint.Max > 0 && !w.config.WebSocket {
		c.retry.SetHint(pacing.OpeningHint(w.rng.Float64()))
	}
	if f := w.faultOn(i, in, observe.ActionAcceptClose); f != nil {
		w.cut(i, cmp.Or(f.Mode, observe.DropClose))
		return
	}
	skipsReplay := w.broken(server.DefenceReplay) && w.presented(c) != 0 && !w.expired(c)
	if w.faultOn(i, in, observe.ActionBlackhole) == nil && !skipsReplay {
		w.catchUp(c)
	}
	w.watchStream(i)
}

// cut ends a stream, or a request that has had no answer, from the server's side.
func (w *World) cut(i int, mode observe.DropMode) {
	switch {
	case w.clients[i].phase != streaming:
		w.release(i)
		w.refused(i, connectionReset)
	case mode == observe.DropClose:
		w.end(i, observe.Closed)
	default:
		w.end(i, observe.Reset)
	}
}

func (w *World) end(i int, how observe.Outcome) {
	c := &w.clients[i]
	w.reporter.ended(i, how)
	w.release(i)
	e := policy.Event{Kind: policy.Ended, Outcome: how, Lifetime: w.now - c.since, SinceEvent: w.now - max(c.since, w.published)}
	if w.config.WebSocket && how == observe.Closed {
		e.CloseCode = goingAway
	}
	w.decide(i, e)
}

// watchStream ends a stream whose time has come, or else sets a timer for the first that could end it.
// Heartbeats are worked out and not played, so a healthy stream costs nothing.
func (w *World) watchStream(i int) {
	c, in := &w.clients[i], w.instances[w.serverOf[i]]
	drained, silent, idle := cmp.Or(c.closeAt, never), w.silentAt(i, w.profile(c).ReadTimeout), never
	idleTimeout := w.faultOn(i, in, observe.ActionIdleTimeout)
	if idleTimeout != nil {
		idle = w.silentAt(i, time.Duration(idleTimeout.After))
	}
	switch next := min(drained, silent, idle); {
	case next == never:
	case next > w.now:
		w.wakeAt(i, next, streaming)
	case next == drained:
		w.end(i, observe.Closed)
	case next == idle:
		w.cut(i, idleTimeout.Mode)
	default:
		w.end(i, observe.Silent)
	}
}

// silentAt is when a stream will have carried no byte for this long, as things stand.
func (w *World) silentAt(i int, limit time.Duration) time.Duration {
	heartbeat := w.config.Server.Heartbeat
	blackhole := w.faultOn(i, w.instances[w.serverOf[i]], observe.ActionBlackhole)
	if limit == 0 || (blackhole == nil && heartbeat > 0 && heartbeat < limit) {
		return never
	}
	published, until := w.published, w.now-time.Millisecond // a heartbeat that is due just now comes too late
	if blackhole != nil {
		published, until = blackhole.published, blackhole.began
	}
	last := max(w.clients[i].since, published)
	if heartbeat > 0 && until > last {
		last += (until - last).Truncate(heartbeat)
	}
	return last + limit
}
