// Package model turns observations into snapshots.
//
// Everything that Stormwatch learns is an [observe.Observation]. A [Fold] applies them in order, and its
// [view.Snapshot] feeds the screen, the JSON, verdicts and reports. The package does no I/O and reads
// no clock, so a recording of the observations replays to exactly the same snapshots.
package model
