package fault

// blackhole keeps streams open and lets nothing through. What was held back follows when it lifts.
type blackhole struct{ noEffect }

func (b blackhole) begin(f *fault, streams []*Stream) int {
	for _, s := range streams {
		b.opened(f, s)
	}
	return len(streams)
}

func (blackhole) opened(f *fault, s *Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = append(s.holds, f)
}
