package model

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// noPastFor is how long a watch says that it has no past.
const noPastFor = 5 * timeline.Minute

// AwaitPast marks a fold that only stands in while another reads the past. It is never green.
func (f *Fold) AwaitPast() { f.awaitsPast = true }

// describePast says how far a snapshot falls short of knowing the time before the run.
func (f *Fold) describePast(s *view.Snapshot) {
	switch l := f.streams.Primary(); {
	case f.awaitsPast:
		s.Past = view.PastReading
		if s.Storm == nil {
			s.Streams.Missing, s.Streams.Expected = nil, nil
		}
	case f.settings.Watching && l != nil && !l.IsProbe() && f.run.Now.Since(f.firstReading) < noPastFor:
		s.Past = view.PastNone
	}
}

// acceptWhenDue accepts the level at the first tick that has a count, from the time that the settings give.
func (f *Fold) acceptWhenDue(latest *view.Snapshot) {
	due := timeline.InstantOf(f.settings.AcceptAt)
	if f.settings.AcceptAt.IsZero() || f.accepted || due < f.run.Start || latest.Time.Before(f.settings.AcceptAt) || latest.State == view.StateNoData {
		return
	}
	f.accepted = true
	f.accept(f.run.Now)
}

func (f *Fold) accept(at timeline.Instant) {
	f.log.Accept()
	f.streams.Accept()
	f.storms.Accept(at)
}
