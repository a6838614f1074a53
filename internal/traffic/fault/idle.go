package fault

import "time"

// idleTimeout cuts streams that carry no byte for a while, as a load balancer does.
type idleTimeout struct{ noEffect }

func (i idleTimeout) begin(f *fault, streams []*Stream) int {
	for _, s := range streams {
		i.opened(f, s)
	}
	return len(streams)
}

func (idleTimeout) opened(f *fault, s *Stream) {
	left := func() time.Duration { return time.Duration(f.After) - s.silence() }
	var timer *time.Timer
	timer = f.after(left(), func() {
		if wait := left(); wait > 0 && s.open {
			timer.Reset(wait)
			return
		}
		s.cut(f.Mode)
	})
	s.timers = append(s.timers, timer)
}
