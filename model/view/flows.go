package view

import "stormwatch/model/observe"

// Flows is what the servers' counters showed of a storm. A part is nil when there was nothing to see.
type Flows struct {
	Shortfall *Shortfall
	Surplus   *Surplus
	Overload  *Overload
	Churn     *Churn
}

// Shortfall is streams that ended and have not come back, although the flows are ordinary again.
type Shortfall struct {
	Missing, Expected int64
	// Quiet is the time since streams last came back, or ended.
	Quiet observe.Millis
	// Doubt is what else could explain it; 0 when nothing could.
	Doubt Doubt
}

// Doubt is another explanation for missing streams than clients who gave up.
type Doubt int

// The explanations.
const (
	MayBeEbb          Doubt = iota + 1 // demand fell
	MayBeReload                        // a proxy's old process still holds them
	MayBeWaiting                       // the clients are in a long backoff
	MayBeUnread                        // an instance that does not answer holds them
	MayBeBack                          // as many have arrived since, too slowly to tell from newcomers
	ArrivalsUncounted                  // only the open streams are known
)

// Surplus is streams that came back from a loss on top of those that were lost.
type Surplus struct {
	// Levels are the open streams before the first such loss, and after each.
	Levels []int64
	// Lost is the size of the latest loss, and For how long its surplus has stood.
	Lost int64
	For  observe.Millis
}

// Overload is the flows, per second, while clients give up on their attempts.
type Overload struct {
	Attempts, Abandoned, Admitted, Refused float64
	Pending                                int64
	// For is how long it has lasted, and Every the time between readings.
	For, Every observe.Millis
}

// Churn is streams that end soon after they are admitted, again and again.
type Churn struct {
	// Life is their mean life, and UsualLife that before the storm, or 0 if none ended then.
	Life, UsualLife, For observe.Millis
	EndedPerSecond       float64
	// AllOpen is set when nearly all of the expected streams were open all the same.
	AllOpen bool
	// Queued is set when attempts have queued in this storm.
	Queued bool
}
