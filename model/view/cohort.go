package view

import (
	"time"

	"stormwatch/model/observe"
)

// CohortEvidence is how one cohort has behaved.
type CohortEvidence struct {
	Cohort
	// Waves are the latest times that the cohort lost streams, oldest first.
	Waves []*Wave
	// Stale counts clients that have been connected and not converged for longer than delivery can
	// take, and StaleFor the longest such time.
	Stale    int
	StaleFor observe.Millis
}

// Wave is a run of stream losses in one cohort, and what its clients did next. Counts are of losses,
// which are clients unless a client lost its stream more than once.
type Wave struct {
	// Planned is set when delays are those that a fleet meant, free of queueing.
	Planned bool
	// Unseen is set when the port was closed, so that a tap missed the first attempts.
	Unseen bool
	// Switches counts the changes of profile before it. Waves that differ in it ran on different policies.
	Switches int
	// LastLoss and LastSign are the times of the latest loss, and of the latest event of any kind.
	FirstLoss, LastLoss, LastSign time.Time

	// Lost counts the losses, and Away the clients that have had no stream since.
	Lost, Away int
	// FirstDelay runs from a loss to the next attempt. Hinted counts those that the server's retry: set.
	FirstDelay Spread
	Hinted     int
	// LongestGap is the longest wait between a client's attempts, and MostRefusals the longest run of refusals.
	LongestGap   observe.Millis
	MostRefusals int
	// LastStatus is that of the latest refusal, and Closed counts the streams that ended cleanly.
	LastStatus int
	Closed     int

	// Refused counts clients that were refused three times and chose their own waits. NoGrowth counts
	// those among them whose third wait was at most 1.25 times their first. ThirdGap lacks those still waiting.
	Refused, NoGrowth  int
	FirstGap, ThirdGap Spread

	// RetryAfter holds every value given. Told counts the clients given one, Early those that came back
	// before 0.9 of it, and Punctual the attempts made just as it ran out.
	RetryAfter            Spread
	Told, Early, Punctual int
	EarlyGap              Spread

	// Lifetime is that of every lost stream. The next three leave out streams that an action cut:
	// Unprompted holds their lifetimes, Recurring counts those whose client had lost one before, and
	// Repeated those among them that lasted as long as that one.
	Lifetime            Spread
	Unprompted          Spread
	Recurring, Repeated int

	// Resumable counts first attempts by clients that held a cursor, and Cursorless and Rewound those
	// that sent none, or an older one.
	Resumable, Cursorless, Rewound int
	// Looping counts clients that are sending an expired cursor for the third time or more.
	Looping int

	// Late is how long after its plan each attempt was made, and Local counts those never made for want of files or ports.
	Late  Spread
	Local int
}
