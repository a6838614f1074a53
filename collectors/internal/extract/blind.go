package extract

import (
	"fmt"
	"slices"

	"stormwatch/collectors/internal/series"
)

// The traffic is elsewhere when there is this many times more of it than the preset sees, and this much more.
const unseenTimes, unseenRequests = 2, 20

// blindSpot says why a count of open streams that the series do give would be wrong. It is empty when it would not.
func (s *scoped) blindSpot(active series.Selector) string {
	if s.Name == "" || s.isReplaced(signalActive) {
		return "" // the user's selector stands as it was written
	}
	if ends := active.Subtracted(); len(ends) > 0 && !s.countsEnds(ends) && sum(active.Pick(s.whole)) > 0 {
		return fmt.Sprintf("%s has no series, so streams that have ended cannot be told from open ones", ends[0].Family)
	}
	if len(s.Traffic) == 0 {
		return ""
	}
	open := sum(active.Pick(s.whole))
	// Without a count of what was accepted, only streams themselves show that the preset looks in the right place.
	if s.history.held = s.history.held || open > 0; s.history.held && !s.Accepted.Named(s.whole) {
		return ""
	}
	if sum(s.Traffic.Pick(s.whole)) > unseenTimes*(open+sum(s.Accepted.Pick(s.whole)))+unseenRequests {
		return fmt.Sprintf("most of its traffic is not in %s: name the gauge that has it with --active", active[0].Family)
	}
	return ""
}

// countsEnds reports whether any instance has had a series of a subtracted counter. Such a counter may be created
// on first use, so a new instance can lack it.
func (s *scoped) countsEnds(ends series.Selector) bool {
	return slices.ContainsFunc(ends, func(t series.Term) bool {
		if (series.Selector{t}).Named(s.whole) {
			s.seenFamilies.Store(t.Family, true)
		}
		_, seen := s.seenFamilies.Load(t.Family)
		return seen
	})
}

// ownStreams is how many of the open streams are the server's own.
func (s *scoped) ownStreams() int64 {
	if !s.Active.Any(s.whole) {
		return s.OwnStreams
	}
	return s.OwnStreams + int64(len(s.OwnStreamEach.Pick(s.whole)))
}
