// Package observe holds what goes into the fold: observations, actions and their units.
package observe

import "time"

// Observation is one raw fact. Exactly one of the fields after Source is set; an observation with
// none, such as a kind from a newer release, is skipped. Its JSON form is the recording format.
type Observation struct {
	// At is when the fact was true: for a stored sample its own time, not the time of the query.
	At time.Time `json:"at"`
	// Source names what was read. It never holds a credential.
	Source string `json:"source,omitempty"`

	// Tick advances the fold's clock. Snapshots describe the latest tick.
	Tick     bool      `json:"tick,omitempty"`
	Settings *Settings `json:"settings,omitempty"`

	Contact *Contact   `json:"contact,omitempty"`
	Reading *Reading   `json:"reading,omitempty"`
	Probe   *ProbePage `json:"probe,omitempty"`
	Census  *Census    `json:"census,omitempty"`
	Health  *Health    `json:"health,omitempty"`
	Beside  *Beside    `json:"beside,omitempty"`

	Acted *Acted `json:"acted,omitempty"`
	// Mark is a label that a person put on the timeline.
	Mark string `json:"mark,omitempty"`
	// AcceptLevel is a person's word that the present number of streams is normal.
	AcceptLevel bool `json:"accept_level,omitempty"`
	// Warning is trouble in Stormwatch itself, such as a recording that cannot be written.
	Warning string   `json:"warning,omitempty"`
	Drill   *Drill   `json:"drill,omitempty"`
	Verdict *Verdict `json:"verdict,omitempty"`
}

// Settings are the choices that a run was started with.
type Settings struct {
	// Target names the system for the screen's first row.
	Target string `json:"target"`
	// Want is the reference version, when the user gave one.
	Want string `json:"want,omitempty"`
	// WantSame compares the clients with each other, whatever version a server holds.
	WantSame bool `json:"want_same,omitempty"`
	// FromNow leaves out what a probe saw before the run, and the clients that a tap had already lost.
	FromNow bool `json:"from_now,omitempty"`
	// Watching is set for a watch, which is trusted to know the time before it began, or to say that it does not.
	Watching bool `json:"watching,omitempty"`
	// AcceptAt is when the number of streams is to be accepted as normal, as by [Observation.AcceptLevel].
	AcceptAt time.Time `json:"accept_at,omitzero"`
	// ForgetAfter is how long a vanished client stays unknown before it is retired; 0 means a minute.
	ForgetAfter Millis `json:"forget_after_ms,omitempty"`
	// By lists the labels that figures are broken down by.
	By []string `json:"by,omitempty"`
	// Simulated is set when the observations come from a simulation.
	Simulated bool `json:"simulated,omitempty"`
	// Shown lists further settings for a report. It never holds a credential.
	Shown map[string]string `json:"shown,omitempty"`
}

// Contact is the state of a source. A collector sends one before its first read, and one after every
// read, following whatever that read found.
type Contact struct {
	State ContactState `json:"state"`
	// Every is the time between reads. A source is stale after three of them without an answer.
	Every Millis `json:"every_ms,omitempty"`
	// Error says why the source is down.
	Error string `json:"error,omitempty"`
	// Refused is set when the source is down because nothing listens on its port.
	Refused bool `json:"refused,omitempty"`
	// Warning qualifies an answer, such as one that Prometheus called partial.
	Warning string `json:"warning,omitempty"`
	// Advice is set when Warning only says how the source could tell more, and is no reason to doubt it.
	Advice bool `json:"advice,omitempty"`
}

// ContactState is how the latest read of a source went.
type ContactState string

// The states of a source.
const (
	ContactPending ContactState = "pending" // not read yet
	ContactUp      ContactState = "up"
	ContactDown    ContactState = "down"
	ContactRemoved ContactState = "removed" // discovery no longer lists it
)

// Census lists the version of every application that a source knows. A client that an earlier census
// from the same source listed, and this one does not, has vanished.
type Census struct {
	Clients []Holding `json:"clients"`
	// Labels holds each client's values for the labels of [Settings.By], by its id.
	Labels map[string]map[string]string `json:"labels,omitempty"`
	// Uncounted names the targets that are read beside the clients, and give no version.
	Uncounted []string `json:"uncounted,omitempty"`
}

// Holding is what one application says it holds.
type Holding struct {
	ID      string `json:"id"`
	Cohort  string `json:"cohort,omitempty"`
	Version string `json:"version,omitempty"`
	Hash    string `json:"hash,omitempty"`
	// Age is how much older than the observation this report is, as with a stored sample.
	Age Millis `json:"age_ms,omitempty"`
	// Error says why a client that should be there could not be read. It is unknown, and is not retired.
	Error string `json:"error,omitempty"`
}

// Health is one answer from a health endpoint.
type Health struct {
	// Status is the HTTP status, or 0 when there was no answer.
	Status int    `json:"status"`
	Error  string `json:"error,omitempty"`
}

// Acted is an action that was sent, and what came of it. Its observation's time is when it was sent.
type Acted struct {
	Action   Action `json:"action"`
	Target   string `json:"target"`
	Affected int    `json:"affected"`
	Error    string `json:"error,omitempty"`
}
