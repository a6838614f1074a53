// Package view holds what comes out of the fold: the snapshot, and the evidence for findings.
package view

import (
	"time"

	"stormwatch/model/observe"
)

// Schema is the version of the snapshot's JSON.
const Schema = 1

// Snapshot is everything known at one tick. It is never changed once handed out. A nil figure is
// unknown, which is not the same as zero.
type Snapshot struct {
	Schema int       `json:"schema"`
	Time   time.Time `json:"time"`
	Target string    `json:"target"`
	State  State     `json:"state"`
	// Reason says in a few words why the state holds, or what is wrong in spite of it. The most useful come first.
	Reason string `json:"reason"`
	// AllClear is set when the state is steady, few clients can be missing, and nothing else is wrong. Nothing else
	// may be shown as green.
	AllClear bool `json:"all_clear"`
	Past     Past `json:"past,omitempty"`
	// Simulated is set when the figures come from a simulation.
	Simulated bool `json:"simulated"`

	Streams  Streams `json:"streams"`
	Accepted Flow    `json:"accepted"`
	Shed     Flow    `json:"shed"`
	// Attempts counts every request for a stream, Abandoned those whose client left without one, and Ended
	// the streams that ended.
	Attempts  Flow     `json:"attempts"`
	Abandoned Flow     `json:"abandoned"`
	Ended     Flow     `json:"ended"`
	Arrivals  Arrivals `json:"arrivals"`
	Clients   Clients  `json:"clients"`
	// Logged is nil unless an access log is read.
	Logged *Logged `json:"logged,omitempty"`
	// Storm is the latest storm, over or not; nil before the first.
	Storm *Storm `json:"storm"`
	// Deploy is nil unless instances are being replaced.
	Deploy *Deploy `json:"deploy,omitempty"`
	// Groups has the rows of each label of the breakdown in turn, the worst first.
	Groups []Group  `json:"groups,omitempty"`
	Beside []Beside `json:"beside,omitempty"`

	Findings []Finding `json:"findings"`
	// Undecided lists findings for which there is a hint but too little evidence. Their Fix says how to get more.
	Undecided []Finding `json:"undecided"`
	// Doubts say why the run's figures cannot be trusted in full, such as a fleet that restarted.
	Doubts []string `json:"doubts"`
	// Warning is the latest trouble in Stormwatch itself, such as a recording that cannot be written.
	Warning string `json:"warning,omitempty"`

	Sources   []Source   `json:"sources"`
	Instances []Instance `json:"instances"`
	Faults    []Fault    `json:"faults"`
	// Health is nil when no health endpoint is read.
	Health  *HealthRecord    `json:"health,omitempty"`
	Drill   *observe.Drill   `json:"drill,omitempty"`
	Verdict *observe.Verdict `json:"verdict,omitempty"`

	// What follows is for screens and reports, and would swell every line of JSON.

	History History `json:"-"`
	// Log holds the newest entries, oldest first.
	Log []LogEntry `json:"-"`
	// EarlierArrivals is the histogram of the storm before the latest.
	EarlierArrivals Arrivals         `json:"-"`
	Settings        observe.Settings `json:"-"`
	// ShedByLayer has every layer's count, Shed's first. A proxy can refuse what its backend never hears of.
	ShedByLayer []Flow `json:"-"`
}

// State is the system's condition in one word.
type State string

// The states.
const (
	StateNoData     State = "no-data"
	StateSteady     State = "steady"
	StateStorm      State = "storm"
	StateRecovering State = "recovering"
	StateStuck      State = "stuck"
)

// Origin says where a figure comes from.
type Origin struct {
	// Layer is "server", a proxy's preset name, "tap" or "fleet". It is empty when nothing that has been
	// read exports the figure.
	Layer string `json:"layer"`
	// Partial is set when some instances did not answer, so that the figure is a lower bound.
	Partial bool `json:"partial"`
}

// Streams counts open streams.
type Streams struct {
	Active *int64 `json:"active"`
	// Expected is how many would be open if every client were connected: Active plus the estimate of Missing.
	Expected *int64 `json:"expected"`
	// Missing counts the clients that want a stream and have none. It is nil when nothing is known.
	Missing *Range `json:"missing"`
	// Margin is the largest high end of Missing that is still green.
	Margin int64 `json:"-"`
	// Suspect counts the open streams that may have no client. They are in Active, and in the high end of Missing.
	Suspect int64 `json:"-"`
	// Wanted estimates the clients that have a stream or want one. Unlike Expected, an access log alone can give it.
	Wanted int64 `json:"-"`
	// Pending counts the attempts that await an answer. They are not in Active.
	Pending *int64 `json:"pending"`
	// Route names the part of a proxy that is counted.
	Route string `json:"route,omitempty"`
	Peak  *int64 `json:"peak"`
	Cap   *int64 `json:"cap"`
	Origin
}

// Flow is a counter's total since the first reading, and its rate over the last second or reading.
type Flow struct {
	Total     *int64   `json:"total"`
	PerSecond *float64 `json:"per_second"`
	// PeakPerSecond is the highest rate since the latest storm's onset, or in the run before any storm.
	PeakPerSecond *float64 `json:"peak_per_second"`
	Origin
}

// Arrivals is the histogram of stream attempts from the latest storm's onset until it is over.
type Arrivals struct {
	// Source is empty when nothing can count arrivals.
	Source ArrivalSource  `json:"source"`
	Bin    observe.Millis `json:"bin_ms"`
	// First counts each client's first attempt after losing its stream, and Retries the later ones.
	// Metrics cannot tell them apart: there First counts every attempt, and Retries is empty.
	First   []int `json:"first"`
	Retries []int `json:"retries"`
	// PerSecond is the rate of attempts now, and PeakPerSecond the busiest second of the storm.
	PerSecond     *float64 `json:"per_second"`
	PeakPerSecond *float64 `json:"peak_per_second"`
}

// ArrivalSource is what a histogram was made from.
type ArrivalSource string

// The sources of arrivals.
const (
	FromClients ArrivalSource = "clients" // exact times
	FromMetrics ArrivalSource = "metrics" // scrape resolution
)

// Storm describes one storm.
type Storm struct {
	// Number counts the run's storms from 1.
	Number int       `json:"number"`
	Onset  time.Time `json:"onset"`
	// Precision is how much later than Onset it may have begun; 0 when the onset is exact.
	Precision observe.Millis `json:"-"`
	// Cause is the action that started it, or the evidence on which it was detected.
	Cause string `json:"cause"`
	// Baseline is the open streams before the onset, and Low the fewest seen since.
	Baseline *int64 `json:"baseline"`
	Low      *int64 `json:"low"`
	// Shed counts refusals since the onset.
	Shed *int64 `json:"shed"`
	// Recovered is the time from onset until streams were back, shedding had ended and no client was
	// behind. It is nil while the storm lasts.
	Recovered *observe.Millis `json:"recovered_ms"`
	// ETA is the time until it is over, if the present trend holds; nil without one. Outlook says it in
	// words, with what limits the recovery.
	ETA     *observe.Millis `json:"eta_ms"`
	Outlook string          `json:"outlook,omitempty"`
}

// Deploy is a run of instances that gave up their streams in turn, with nobody refused or queued.
type Deploy struct {
	Began time.Time `json:"began"`
	// Done counts the instances that have been restarted or replaced, of the Total that there were.
	Done  int `json:"done"`
	Total int `json:"total"`
}

// Group is the share of the figures that has one value of one label.
type Group struct {
	Label string `json:"label"`
	Value string `json:"value"`
	// Rest is set on the one row that sums the values past the limit.
	Rest          bool     `json:"rest,omitempty"`
	Active        *int64   `json:"active"`
	Expected      *int64   `json:"expected"`
	Missing       *Range   `json:"missing"`
	ShedPerSecond *float64 `json:"shed_per_second"`
	// Clients counts those that report a version, and Converged those that hold the right one.
	Clients   int `json:"clients"`
	Converged int `json:"converged"`
}

// Beside is a query that is drawn on the storm's time axis.
type Beside struct {
	Name  string   `json:"name"`
	Value *float64 `json:"value"`
	Error string   `json:"error,omitempty"`
	// History has its extremes in ActiveLow and ActiveHigh.
	History History `json:"-"`
}

// Finding names a cause, what was seen, and what to change.
type Finding struct {
	ID       string `json:"id"`
	Cohort   string `json:"cohort"`
	Evidence string `json:"evidence"`
	Fix      string `json:"fix"`
	// Group is set when it is about one group of the breakdown, as in "transport sse".
	Group string `json:"-"`
}

// Title is the finding's id, with its cohort if it has one.
func (f Finding) Title() string {
	if f.Cohort == "" {
		return f.ID
	}
	return f.ID + " (" + f.Cohort + ")"
}

// Source is the health of one thing that is read.
type Source struct {
	Name string `json:"name"`
	Up   bool   `json:"up"`
	// Age is the time since its last answer; nil when there has been none.
	Age     *observe.Millis `json:"age_ms"`
	Error   string          `json:"error"`
	Warning string          `json:"warning,omitempty"`
	// Advice is set when Warning is no reason to doubt the source.
	Advice bool `json:"advice,omitempty"`
}

// Instance is one server or proxy process. Its live figures are nil while it is not up.
type Instance struct {
	Name   string `json:"name"`
	Layer  string `json:"layer"`
	Preset string `json:"preset"`
	Up     bool   `json:"up"`
	// Age is that of its newest sample.
	Age           observe.Millis  `json:"age_ms"`
	Error         string          `json:"error"`
	Active        *int64          `json:"active"`
	Cap           *int64          `json:"cap"`
	ShedPerSecond *float64        `json:"shed_per_second"`
	Version       string          `json:"version"`
	Uptime        *observe.Millis `json:"uptime_ms"`
	Restarts      int             `json:"restarts"`
}

// Fault is an action that is still in force.
type Fault struct {
	Action observe.Action `json:"action"`
	Left   observe.Millis `json:"left_ms"`
}

// HealthRecord counts the answers of health endpoints over the run.
type HealthRecord struct {
	Checks int `json:"checks"`
	// Failed counts every check without a 2xx answer, and Refused those among them answered 429 or 503.
	Failed  int `json:"failed"`
	Refused int `json:"refused"`
}

// LogEntry is one line of the event log.
type LogEntry struct {
	At   time.Time
	Kind LogKind
	Text string
}

// LogKind tells which entries a chart marks, and how.
type LogKind string

// The kinds of log entry.
const (
	LogStorm     LogKind = "storm" // an onset, caused or detected
	LogRecovered LogKind = "recovered"
	LogAction    LogKind = "action"
	LogPublish   LogKind = "publish" // the reference version changed
	LogRestart   LogKind = "restart"
	LogDeploy    LogKind = "deploy"
	LogFinding   LogKind = "finding" // raised or withdrawn
	LogMark      LogKind = "mark"
	LogInfo      LogKind = "info"
	LogWarning   LogKind = "warning"
)
