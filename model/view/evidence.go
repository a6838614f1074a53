package view

import (
	"time"

	"stormwatch/model/observe"
)

// Evidence is what findings rest on, beyond the snapshot. It holds counts and distributions, and no
// judgement. It is valid until the fold's next observation.
type Evidence struct {
	Cohorts []CohortEvidence
	// Onsets are those of the latest storms, oldest first.
	Onsets []time.Time
	// CrashLoop is nil unless an instance keeps restarting.
	CrashLoop *CrashLoop
	// Raised holds the findings of the tick before.
	Raised []Finding
	Pressure
	Flows Flows
}

// Pressure is what the servers' own figures showed under load.
type Pressure struct {
	// Overrun is the worst excess over a cap, unless a later storm held at the cap.
	Overrun *Overrun
	// Full is how long the streams have stood at a cap that has not moved, and ShedWhileFull the refusals
	// in that time. CapLowered is set when the cap is below its highest, as in a warm-up.
	Full          observe.Millis
	ShedWhileFull int64
	CapLowered    bool
	// Shedding is how long refusals have gone on with no long pause.
	Shedding observe.Millis

	// Polls and OriginReads are counted over the latest burst of polls.
	Polls, OriginReads int64
	// HealthWhileFull counts the health checks made in the latest spell at the cap.
	HealthWhileFull HealthRecord
	// Departures are the latest instances to leave, oldest first.
	Departures []Departure
}

// CrashLoop is an instance that has restarted several times over a span, with no drain before.
type CrashLoop struct {
	Instance string
	Restarts int
	Over     observe.Millis
}

// Overrun is an instance with more streams open than its cap.
type Overrun struct {
	Instance    string
	Active, Cap int64
}

// Departure is an instance that discovery no longer lists.
type Departure struct {
	Instance     string
	Joined, Left time.Time
	// Streams is the most that it held.
	Streams int64
	// Replaced is set when another instance joined in the later half of its life, as in a deploy.
	Replaced bool
}
