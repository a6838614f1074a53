package recording

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"stormwatch/model/observe"
)

const (
	// memoryBudget is how many compressed bytes a [Memory] keeps, unless two segments alone take more.
	memoryBudget = 8 << 20
	// memorySegments is how many parts the budget is dropped in.
	memorySegments = 8
)

// Memory keeps the latest part of a run, for whoever did not think of recording it. It is safe for
// concurrent use.
type Memory struct {
	mu     sync.Mutex
	budget int
	// segmentSpan, if set, makes it forget on purpose what is older than two or three times as long.
	segmentSpan time.Duration
	// kept, if set, is a time that the age is counted from instead.
	kept   time.Time
	packer packer
	// segments are oldest first. The last one is still growing, partly inside the packer.
	segments []segment
	state    runState
	began    time.Time
}

// segment is a part of the run that a recording can begin with.
type segment struct {
	// opening restates what held when the segment began, and is saved only for the first one.
	opening, body []byte
	began         time.Time
}

// NewMemory returns an empty memory.
func NewMemory() *Memory { return &Memory{budget: memoryBudget, segments: []segment{{}}} }

// Append adds an observation, and forgets the oldest ones when there are too many.
func (m *Memory) Append(o observe.Observation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.began = cmp.Or(m.began, o.At)
	m.packer.observation(o)
	m.state.apply(o)
	// A large fleet makes for large openings, which must not crowd out what happened.
	last := m.segments[len(m.segments)-1]
	full := len(last.body)+m.packer.packed.Len() >= max(m.budget/memorySegments, 2*len(last.opening))
	if o.Tick && (full || (m.segmentSpan > 0 && o.At.Sub(cmp.Or(last.began, m.began)) >= m.segmentSpan)) {
		m.beginSegment(o.At)
	}
}

func (m *Memory) beginSegment(at time.Time) {
	m.settle()
	// This comes first, so that the fold's clock starts here and what follows keeps its true age.
	first := observe.Observation{At: at, Settings: m.state.settings.Settings}
	if m.segmentSpan == 0 {
		first = observe.Observation{At: at, Warning: fmt.Sprintf(
			"the first %s of this run were no longer in memory: totals start here, and a storm already under way may not show as one",
			observe.ToMillis(at.Sub(m.began)))}
	}
	m.packer.drill = nil
	m.packer.observation(first)
	for _, o := range m.state.restate(at) {
		m.packer.observation(o)
	}
	m.segments = append(m.segments, segment{opening: m.packer.take(), began: at})
	for len(m.segments) > 2 && (m.size() > m.budget-m.budget/memorySegments || (m.segmentSpan > 0 && cmp.Or(m.kept, at).Sub(m.segments[1].began) >= 2*m.segmentSpan)) {
		m.segments = slices.Delete(m.segments, 0, 1)
	}
}

// settle moves what the packer holds into the last segment.
func (m *Memory) settle() {
	last := &m.segments[len(m.segments)-1]
	last.body = slices.Concat(last.body, m.packer.take())
}

func (m *Memory) size() (bytes int) {
	for _, s := range m.segments {
		bytes += len(s.opening) + len(s.body)
	}
	return bytes
}

// Save writes what is in memory as a recording, to a file that must not exist yet. Append does not wait
// for it. If it fails, it leaves no file.
func (m *Memory) Save(path string) error {
	file, err := createNew(path)
	if err != nil {
		return err
	}
	_, err = file.Write(m.contents())
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(path) // it is ours, and everything in it is still in memory
	}
	return err
}

func (m *Memory) contents() []byte {
	var p packer
	return slices.Concat(p.member(plainHeader), m.members(time.Time{}), p.member(trailer{End: true}))
}

// keepBefore keeps what is now in memory of the minutes before a time, as far as the budget allows. The zero time ends that.
func (m *Memory) keepBefore(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kept = at
}

// members returns the observations that are in memory, packed, from the segment that holds a time.
func (m *Memory) members(from time.Time) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle()
	segments := m.segments
	for len(segments) > 1 && !segments[1].began.After(from) {
		segments = segments[1:]
	}
	members := [][]byte{segments[0].opening}
	for _, s := range segments {
		members = append(members, s.body)
	}
	return slices.Concat(members...)
}
