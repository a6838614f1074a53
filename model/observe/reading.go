package observe

import "time"

// Reading is what one server or proxy instance exported at one moment.
type Reading struct {
	// Instance tells apart the instances behind one source, such as Prometheus. Empty means the source itself.
	Instance string `json:"instance,omitempty"`
	// Down says why the source could not read this instance, as when Prometheus has up == 0.
	Down string `json:"down,omitempty"`
	// Removed is set when the source no longer knows the instance.
	Removed bool `json:"removed,omitempty"`

	// Preset names the kind of server; it is empty for the user's own selectors.
	Preset string `json:"preset,omitempty"`
	// Proxy is set for an instance that carries streams which a server behind it counts too.
	Proxy bool `json:"proxy,omitempty"`
	// Every is the time between this instance's samples.
	Every Millis `json:"every_ms,omitempty"`

	// Route names the backends, handlers or services of a proxy that the figures are of.
	Route string `json:"route,omitempty"`
	// Unreadable says why figures that the instance does export are missing here, as when a gauge is NaN.
	Unreadable string `json:"unreadable,omitempty"`

	// Active counts the live streams, and Pending the attempts that await an answer. They and Cap are nil
	// when they are not exported.
	Pending *int64 `json:"pending,omitempty"`
	Active  *int64 `json:"active,omitempty"`
	Cap     *int64 `json:"cap,omitempty"`
	// ShortLived is how many of Active are usually connections that end too soon to be streams, where a source
	// cannot tell which they are.
	ShortLived int64 `json:"short_lived,omitempty"`

	Accepted Counters `json:"accepted,omitzero"`
	Shed     Counters `json:"shed,omitzero"`
	// Attempts counts every request for a stream, and Abandoned those whose client left before an answer.
	Attempts  Counters `json:"attempts,omitzero"`
	Abandoned Counters `json:"abandoned,omitzero"`
	// HungUp counts the requests that their client ended, answered or not, where a server cannot tell which.
	HungUp Counters `json:"hung_up,omitzero"`
	// Polls and OriginReads show whether a cache absorbs resyncs.
	Polls       Counters `json:"polls,omitzero"`
	OriginReads Counters `json:"origin_reads,omitzero"`

	// Started is when the process began, by its own clock. A change means a restart.
	Started time.Time `json:"started,omitzero"`
	Version string    `json:"version,omitempty"`
	Hash    string    `json:"hash,omitempty"`

	// Parts break the figures down by each label of [Settings.By]. A label's parts sum to the whole.
	Parts []Part `json:"parts,omitempty"`
	// Upstreams are the servers of a proxy's route.
	Upstreams []Upstream `json:"upstreams,omitempty"`
}

// Counters holds the raw, finite value of each matching series, by series name. Nil means that the
// signal is not exported. Empty means that it is, but that the server has yet to create a series.
type Counters map[string]float64

// Part is the share of an instance's figures that has one value of one label.
type Part struct {
	Label    string   `json:"label"`
	Value    string   `json:"value"`
	Active   *int64   `json:"active,omitempty"`
	Accepted Counters `json:"accepted,omitzero"`
	Shed     Counters `json:"shed,omitzero"`
}

// Upstream is a server behind a proxy, as the proxy sees it.
type Upstream struct {
	Name   string `json:"name"`
	Active int64  `json:"active"`
	// Out is set while the proxy sends it no new streams: it is down, draining or in maintenance.
	Out bool `json:"out,omitempty"`
	// Uncounted is set when the proxy does not say how many streams it holds.
	Uncounted bool `json:"uncounted,omitempty"`
}

// Beside is one value of a query that is drawn beside the storm.
type Beside struct {
	Name string `json:"name"`
	// Value is nil when the query had no answer, and Error then says why.
	Value *float64 `json:"value,omitempty"`
	Error string   `json:"error,omitempty"`
	// Every is the time between its values.
	Every Millis `json:"every_ms,omitempty"`
}
