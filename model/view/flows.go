package view

import "stormwatch/model/observe"

// Flows is what the servers' counters showed of a storm. A part is nil when there was nothing to see.
type Flows struct {
	Absence  *Absence
	Surplus  *Surplus
	Overload *Overload
	Churn    *Churn
}

// Absence is clients that are missing, or may be, although none has been cut or refused for a while.
type Absence struct {
	// Group names the group of the breakdown that they belong to, if they are its own loss.
	Group    string
	Missing  Range
	Expected int64
	// Quiet is the time since a stream was last cut, refused or seen to come back.
	Quiet observe.Millis
	// Doubt is what else could explain it; 0 when nothing could.
	Doubt Doubt
}

// Doubt is another explanation for missing streams than clients who gave up.
type Doubt int

// The explanations.
const (
	MayBeDemand   Doubt = iota + 1 // demand fell
	MayBeReload                    // a proxy's old process still holds them
	MayBeWaiting                   // the clients are in a long backoff
	MayBeUnread                    // an instance that cannot be read holds them
	MayBeBack                      // as many have arrived since, who may be new clients
	MayBeChance                    // visitors came and went meanwhile, so the count is not exact
	MayBeChurn                     // the open ones are attempts that fail at once, which a bare gauge cannot show
	MayBeUnlogged                  // they have streams that are still open, and so in no access log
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
