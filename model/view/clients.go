package view

import (
	"time"

	"stormwatch/model/observe"
)

// Clients says who holds the current state.
type Clients struct {
	Tally
	// Retired counts clients that vanished and were forgotten. They are not in Total.
	Retired int `json:"retired"`
	// Left counts real clients that went away of their own accord. They are not in Total either.
	Left int `json:"left"`
	// Worst lists up to ten clients that are not converged, the furthest off first.
	Worst   []Client `json:"worst"`
	Cohorts []Cohort `json:"cohorts"`

	// Logins is nil unless a fleet has asked for tokens.
	Logins *Logins `json:"logins,omitempty"`

	// Reference is the version that clients should hold; nil when there is nothing to compare.
	Reference *Reference `json:"reference"`
	// Delivered is set when some versions come from a tap, which sees delivery and not whether it was applied.
	Delivered bool `json:"delivered"`
	// Ambiguous says why a tap cannot tell its clients apart. They are left out of every count here.
	Ambiguous string `json:"ambiguous,omitempty"`
	// Ramping is set while a fleet is still making its first connections.
	Ramping bool `json:"ramping"`
	// AsOf is the time of the oldest report that the counts rest on.
	AsOf time.Time `json:"as_of,omitzero"`
}

// Logins counts a fleet's requests to its token service. The rates are over the last two seconds.
type Logins struct {
	Total           int64   `json:"total"`
	Failed          int64   `json:"failed"`
	PerSecond       float64 `json:"per_second"`
	FailedPerSecond float64 `json:"failed_per_second"`
}

// Tally counts clients twice. The five statuses sum to Total. The transports count only clients with a
// fresh report from a probe.
type Tally struct {
	Total     int `json:"total"`
	Converged int `json:"converged"`
	Behind    int `json:"behind"`
	Diverged  int `json:"diverged"`
	Unknown   int `json:"unknown"`
	// Unversioned counts clients that report, and have no shared version to be compared by.
	Unversioned int `json:"unversioned"`

	Streaming int `json:"streaming"`
	Polling   int `json:"polling"`
	Waiting   int `json:"waiting"`
	Gone      int `json:"gone"`
	// Pending counts those among Waiting and Polling whose attempt has no answer yet.
	Pending int `json:"pending"`

	// Logged counts clients known only from an access log, which cannot say where they are now. They are in
	// no other count.
	Logged int `json:"logged,omitempty"`
}

// Cohort is the tally of clients that share a name, such as one SDK.
type Cohort struct {
	Name string `json:"name"`
	Tally
}

// Reference is the version that clients are compared with.
type Reference struct {
	Version string        `json:"version"`
	Hash    string        `json:"hash"`
	From    ReferenceFrom `json:"from"`
	// Since is when it took over from another; zero for the version that the run began with.
	Since time.Time `json:"since,omitzero"`
	// Milestones are the times from Since until 50, 95, 99 and 100% of clients held it, to the nearest tick.
	Milestones [4]Milestone `json:"milestones"`
}

// ReferenceFrom says who set the reference.
type ReferenceFrom string

// Where a reference comes from, in order of precedence.
const (
	ReferenceWant    ReferenceFrom = "want"
	ReferenceServer  ReferenceFrom = "server"
	ReferenceClients ReferenceFrom = "clients"
)

// Milestone is the time that a share of the clients took to converge; nil until they have.
type Milestone struct {
	Percent int             `json:"percent"`
	After   *observe.Millis `json:"after_ms"`
}

// Status is how a client's state compares with the reference.
type Status string

// The statuses.
const (
	Converged Status = "converged"
	Behind    Status = "behind"   // an older version, or none, or a client that is gone
	Diverged  Status = "diverged" // the reference version with another hash, or a version ahead of it
	Unknown   Status = "unknown"  // no fresh report, or a version that no server was read after
	// Unversioned is no fault: the client's event ids are its own, or it has none.
	Unversioned Status = "unversioned"
)

// Client is one row of the client table.
type Client struct {
	ID        string            `json:"id"`
	Cohort    string            `json:"cohort"`
	Transport observe.Transport `json:"transport"`
	Status    Status            `json:"status"`
	Version   string            `json:"version"`
	// Behind is how long it has been behind or diverged.
	Behind   observe.Millis `json:"behind_ms"`
	Attempts int            `json:"attempts"`
	// NextRetry is the time until its next planned attempt.
	NextRetry *observe.Millis `json:"next_retry_ms"`
	LastError string          `json:"last_error"`
	// Pending is how long its attempt has gone unanswered, and Silent how long its stream has carried nothing.
	Pending observe.Millis `json:"pending_ms,omitempty"`
	Silent  observe.Millis `json:"silent_ms,omitempty"`
	// Streams is set when it holds more than one.
	Streams int `json:"streams,omitempty"`
}

// ClientColumn is a column that the client table sorts by.
type ClientColumn int

// The sort orders. Each puts the most telling rows first: the worst status, the longest time behind,
// the most attempts, the soonest retry, rows with an error. Ties go by id.
const (
	ByStatus ClientColumn = iota
	ByID
	ByCohort
	ByTransport
	ByVersion
	ByBehind
	ByAttempts
	ByNextRetry
	ByLastError
)

// ClientQuery asks for the rows around one client, so that a selection can follow it while rows re-sort.
type ClientQuery struct {
	Sort    ClientColumn
	Reverse bool
	// Filter keeps rows in which every word is found, in any letter case, in the id, cohort, transport,
	// status, version or last error.
	Filter string
	// Around is a client's id. When it is empty or no longer matches, the page is the table's first, or
	// with Last set its last.
	Around string
	Last   bool
	// Reach is how many rows to return on each side of that client.
	Reach int
}

// ClientPage is a run of rows from the sorted, filtered table.
type ClientPage struct {
	Rows []Client
	// Offset is the place of the first row among the Matched rows.
	Offset, Matched int
}

// ClientDetail is one client with its latest events, oldest first.
type ClientDetail struct {
	Client
	Source  string
	Hash    string
	History []ClientMoment
}

// ClientMoment is one line of a client's history, such as "shed 503, Retry-After 4s".
type ClientMoment struct {
	At   time.Time
	Text string
}

// Followed counts the clients whose connection a probe reports on.
func (t Tally) Followed() int { return t.Streaming + t.Polling + t.Waiting + t.Gone }
