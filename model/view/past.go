package view

// Past says why a snapshot may not know of a loss from before its run. It is empty when there is no such reason.
type Past string

// The ways to lack a past.
const (
	PastReading Past = "reading" // it is still being read
	PastNone    Past = "none"    // the watch began minutes ago, with nothing to read it from
)
