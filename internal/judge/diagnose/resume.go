package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/view"
)

// minResumable is how many clients must have held a cursor to judge their resuming.
const minResumable = 10

func noResume(_ *facts, w *view.Wave) ruling {
	// Half, because a reset can swallow the last event on its way to a few clients that resume rightly.
	switch lost := w.Cursorless + w.Rewound; {
	case w.Resumable < minResumable:
		return ruling{}
	case lost*2 < w.Resumable:
		return allWell
	case w.Cursorless >= w.Rewound:
		return raise("no-resume", "%s of %s that had an event id came back without one", model.Count(w.Cursorless), clients(w.Resumable))
	}
	return raise("no-resume", "%s of %s came back with an older event id than they had got", model.Count(w.Rewound), clients(w.Resumable))
}

func resumeLoop(_ *facts, c *view.CohortEvidence) ruling {
	if c.ExpiredLoop < notable(c.Total) {
		return ruling{}
	}
	return raise("resume-loop", "%s sent the same expired cursor three times or more", clients(c.ExpiredLoop))
}

// published is false for a version that the user wants and nobody holds, which may not be out yet.
func published(f *facts) bool {
	reference := f.Clients.Reference
	return reference != nil && (reference.From != view.ReferenceWant || f.Clients.Converged > 0)
}

func splitBrain(f *facts, c *view.CohortEvidence) ruling {
	if c.Stale == c.StaleEmpty || !published(f) {
		return ruling{}
	}
	return raise("split-brain", "%s stayed connected for %s without the state of version %s", clients(c.Stale-c.StaleEmpty), c.StaleFor, f.Clients.Reference.Version)
}

func resyncStampede(f *facts) ruling {
	polls, reads := f.evidence.Polls, f.evidence.OriginReads
	if polls < 100 || reads*10 < polls*8 {
		return ruling{}
	}
	return raise("resync-stampede", "a burst of %s caused %s", model.CountOf(polls, "poll"), model.CountOf(reads, "origin read"))
}
